package template

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// maxPruneFailures ends a search early, as each kind that has left the templates costs requests.
const maxPruneFailures = 3

// Prune deletes the owner's children that were not rendered.
func (r *Rendering) Prune(ctx context.Context) error {
	places, err := r.places(ctx, func(apischema.GroupKind) bool { return true })
	if err != nil {
		return err
	}
	remaining := r.renderedKinds()
	var errs []error
	for _, at := range places {
		if at.watch == nil && len(errs) >= maxPruneFailures {
			remaining.Insert(at.String())
		} else if err := r.pruneIn(ctx, at); err != nil {
			remaining.Insert(at.String())
			errs = append(errs, pruneFailed(at.kind.GroupKind(), err))
		}
	}
	return controller.Gravest(append(errs, r.recordKinds(ctx, remaining))...)
}

func pruneFailed(kind apischema.GroupKind, err error) error {
	if controller.Transient(err) || write.IsContested(err) {
		return err
	}
	message := fmt.Sprintf("pruning children of kind %s: %v", kind, err)
	if watch.StateOf(err) == watch.Forbidden || apierrors.IsForbidden(err) {
		message += "; `knockon manifests --prune-kind " + kind.String() + "` prints the rights that it takes"
	}
	return &controller.Problem{Reason: reasonPruneFailed, Retry: true, Message: message}
}

func (r *Rendering) pruneIn(ctx context.Context, at place) error {
	w, found, err := r.childrenIn(ctx, at)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(obj *unstructured.Unstructured) bool { return !r.isLeftOver(obj) })
	if len(found) == 0 {
		return nil
	}
	for _, input := range r.inputs {
		if err := input.Confirm(ctx); err != nil {
			return err
		}
	}
	var errs []error
	for _, obj := range found {
		errs = append(errs, r.set.engine.Writer.Delete(ctx, w, obj))
	}
	return controller.Gravest(errs...)
}

func (r *Rendering) isLeftOver(obj *unstructured.Unstructured) bool {
	return r.byID[controller.IDOf(obj)] == nil && obj.GetDeletionTimestamp() == nil && r.made(obj)
}

// made does not go by labels alone: people copy them along with a child,
// and so do controllers, as from a Service to its Endpoints.
func (r *Rendering) made(obj *unstructured.Unstructured) bool {
	return r.mayWrite(obj) && write.AppliedBy(r.set.engine.Name, obj)
}
