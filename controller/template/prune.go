package template

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// kindsAnnotation, followed by the install's name, lists the kinds of which an
// owner may have children. A kind that has left the templates has no informer,
// so nothing else would lead to its children.
const kindsAnnotation = "knockon.dev/child-kinds."

// RecordedKinds returns the kinds of children that the named install has noted on obj.
func RecordedKinds(install string, obj *unstructured.Unstructured) []schema.KindRef {
	var kinds []schema.KindRef
	for text := range strings.SplitSeq(obj.GetAnnotations()[kindsAnnotation+install], ",") {
		if kind, err := schema.ParseKind(text); err == nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (r *Rendering) recordedText() string {
	text, _, _ := unstructured.NestedString(r.owner.Ledger.Object, "metadata", "annotations", kindsAnnotation+r.set.engine.Name)
	return text
}

func (r *Rendering) recordedKinds() sets.Set[string] {
	return sets.New(strings.Split(r.recordedText(), ",")...).Delete("")
}

func (r *Rendering) renderedKinds() sets.Set[string] {
	kinds := sets.New[string]()
	for id := range r.byID {
		kinds.Insert(id.kind.String())
	}
	return kinds
}

func (r *Rendering) recordKinds(ctx context.Context, kinds sets.Set[string]) error {
	text := strings.Join(sets.List(kinds), ",")
	if text == r.recordedText() {
		return nil
	}
	var value any
	if text != "" {
		value = text
	}
	patch := map[string]any{"metadata": map[string]any{"annotations": map[string]any{kindsAnnotation + r.set.engine.Name: value}}}
	ledger, err := r.set.engine.Writer.Patch(ctx, r.owner.LedgerWatch, r.owner.Ledger, patch)
	if err == nil {
		r.owner.Ledger = ledger
	}
	return err
}

// Prune deletes the owner's children that were not rendered.
func (r *Rendering) Prune(ctx context.Context) error {
	kinds := r.renderedKinds()
	var errs []error
	for _, kind := range sets.List(r.recordedKinds()) {
		err := r.pruneKind(ctx, kind)
		if err == nil {
			continue
		}
		kinds.Insert(kind)
		if !controller.Transient(err) {
			err = &controller.Problem{Reason: ReasonPruneFailed, Retry: true, Message: fmt.Sprintf("pruning children of kind %s: %v", kind, err)}
		}
		errs = append(errs, err)
	}
	return controller.Gravest(append(errs, r.recordKinds(ctx, kinds))...)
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

	found = slices.DeleteFunc(found, func(obj *unstructured.Unstructured) bool {
		return r.byID[idOf(obj)] != nil || obj.GetDeletionTimestamp() != nil || !r.mayWrite(obj)
	})
	if len(found) == 0 {
		return nil
	}
	for _, input := range r.inputs {
		if err := input.Confirm(ctx); err != nil {
			return err
		}
	}
	for _, obj := range found {
		if err := r.set.engine.Writer.Delete(ctx, w, obj); err != nil {
			return err
		}
	}
	return nil
}

// watchOf returns the watch of a kind of children, or one list if it has left the templates.
func (r *Rendering) watchOf(ctx context.Context, kind schema.KindRef, ours labels.Selector) *watch.Watch {
	for _, w := range r.set.children {
		if w.Spec().Kind.SameKind(kind) {
			return w
		}
	}
	spec := watch.Spec{Kind: kind, Namespaces: r.set.engine.Namespaces, Labels: ours.String(), Content: watch.Metadata, Verbs: []string{"delete"}}
	if r.owner.Home != "" {
		spec.Namespaces = []string{r.owner.Home}
	}
	return r.set.engine.Watches.Glimpse(ctx, spec)
}
