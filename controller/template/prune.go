package template

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// Prune deletes the owner's children that were not rendered.
func (r *Rendering) Prune(ctx context.Context) error {
	remaining := r.renderedKinds()
	var errs []error
	for _, kind := range sets.List(r.recordedKinds().Union(r.watchedKinds())) {
		if err := r.pruneKind(ctx, kind); err != nil {
			remaining.Insert(kind)
			errs = append(errs, pruneFailed(kind, err))
		}
	}
	return controller.Gravest(append(errs, r.recordKinds(ctx, remaining))...)
}

// watchedKinds are searched whether recorded or not, for `kubectl replace` wipes
// the record in the same write that changes the spec.
func (r *Rendering) watchedKinds() sets.Set[string] {
	kinds := sets.New[string]()
	for _, w := range r.set.children {
		resource, err := w.Resource()
		if err != nil {
			continue
		}
		if r.seesAll(w) {
			kinds.Insert(resource.String())
		}
		for _, namespace := range w.Spec().Namespaces {
			kinds.Insert(r.ledgerItem(w, resource.String(), namespace))
		}
	}
	return kinds
}

func pruneFailed(recorded string, err error) error {
	if controller.Transient(err) {
		return err
	}
	kind, _, _ := strings.Cut(recorded, "@")
	message := fmt.Sprintf("pruning children of kind %s: %v", kind, err)
	if watch.StateOf(err) == watch.Forbidden || apierrors.IsForbidden(err) {
		message += "; `knockon manifests --prune-kind " + kind + "` prints the rights that it takes"
	}
	return &controller.Problem{Reason: reasonPruneFailed, Retry: true, Message: message}
}

func (r *Rendering) pruneKind(ctx context.Context, recorded string) error {
	name, namespace, _ := strings.Cut(recorded, "@")
	namespace = cmp.Or(r.owner.Home, namespace)
	kind, err := schema.ParseKind(name)
	if err != nil {
		return nil //nolint:nilerr // Not a kind, so not written by us: dropping it is the repair.
	}
	ours := labels.SelectorFromValidatedSet(labels.Set{wellknown.InstallLabel: r.set.engine.Name, wellknown.OwnerLabel: r.owner.ID})
	w := r.watchOf(ctx, kind, namespace, ours)
	found, err := r.reader.List(ctx, w, namespace, ours, controller.Existence)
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
	return r.byID[controller.IDOf(obj)] == nil && obj.GetDeletionTimestamp() == nil && r.mayWrite(obj) && write.AppliedBy(r.set.engine.Name, obj)
}

// watchOf returns the watch of a kind of children in a namespace, or in all. It returns one
// list instead if the kind or the namespace has left the templates, or the server has dropped their version.
func (r *Rendering) watchOf(ctx context.Context, kind schema.KindRef, namespace string, ours labels.Selector) *watch.Watch {
	for _, w := range r.set.children {
		reaches := r.seesAll(w) || slices.Contains(w.Spec().Namespaces, namespace)
		if _, err := w.Resource(); w.Spec().Kind.SameKind(kind) && reaches && watch.StateOf(err) != watch.Absent {
			return w
		}
	}
	spec := watch.Spec{Kind: kind, Namespaces: r.set.engine.Namespaces, Labels: ours.String(), Manager: r.set.engine.Name, Verbs: []string{"delete"}}
	if namespace != "" {
		spec.Namespaces = []string{namespace}
	}
	return r.set.engine.Watches.ListOnce(ctx, spec)
}
