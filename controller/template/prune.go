package template

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/schema"
)

// Prune deletes the owner's children that were not rendered.
func (r *Rendering) Prune(ctx context.Context) error {
	remaining := r.renderedKinds()
	var errs []error
	for _, kind := range sets.List(r.recordedKinds().Union(r.set.watchedKinds())) {
		if err := r.pruneKind(ctx, kind); err != nil {
			remaining.Insert(kind)
			errs = append(errs, pruneFailed(kind, err))
		}
	}
	return controller.Gravest(append(errs, r.recordKinds(ctx, remaining))...)
}

// watchedKinds are searched whether recorded or not, for `kubectl replace` wipes
// the record in the same write that changes the spec.
func (s *Set) watchedKinds() sets.Set[string] {
	kinds := sets.New[string]()
	for _, w := range s.children {
		if resource, err := w.Resource(); err == nil {
			kinds.Insert(resource.String())
		}
	}
	return kinds
}

func pruneFailed(kind string, err error) error {
	if controller.Transient(err) {
		return err
	}
	message := fmt.Sprintf("pruning children of kind %s: %v", kind, err)
	if watch.StateOf(err) == watch.Forbidden || apierrors.IsForbidden(err) {
		message += "; `knockon manifests --prune-kind " + kind + "` prints the rights that it takes"
	}
	return &controller.Problem{Reason: reasonPruneFailed, Retry: true, Message: message}
}

func (r *Rendering) pruneKind(ctx context.Context, recorded string) error {
	kind, err := schema.ParseKind(recorded)
	if err != nil {
		return nil //nolint:nilerr // Not a kind, so not written by us: dropping it is the repair.
	}
	ours := labels.SelectorFromValidatedSet(labels.Set{installLabel: r.set.engine.Name, ownerLabel: r.owner.ID})
	w := r.watchOf(ctx, kind, ours)
	found, err := r.reader.List(ctx, w, r.owner.Home, ours, controller.Existence)
	if watch.StateOf(err) == watch.Absent {
		return nil // its objects went with it
	} else if err != nil {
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

// isLeftOver does not go by labels alone: people copy them along with a child,
// and so do controllers, as from a Service to its Endpoints.
func (r *Rendering) isLeftOver(obj *unstructured.Unstructured) bool {
	return r.byID[idOf(obj)] == nil && obj.GetDeletionTimestamp() == nil && r.mayWrite(obj) && write.AppliedBy(r.set.engine.Name, obj)
}

// watchOf returns the watch of a kind of children. It returns one list instead
// if the kind has left the templates, or the server has dropped their version of it.
func (r *Rendering) watchOf(ctx context.Context, kind schema.KindRef, ours labels.Selector) *watch.Watch {
	for _, w := range r.set.children {
		if _, err := w.Resource(); w.Spec().Kind.SameKind(kind) && watch.StateOf(err) != watch.Absent {
			return w
		}
	}
	spec := watch.Spec{Kind: kind, Namespaces: r.set.engine.Namespaces, Labels: ours.String(), Manager: r.set.engine.Name, Verbs: []string{"delete"}}
	if r.owner.Home != "" {
		spec.Namespaces = []string{r.owner.Home}
	}
	return r.set.engine.Watches.Glimpse(ctx, spec)
}
