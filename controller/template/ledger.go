package template

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// An owner's ledger is an annotation that lists the kinds of which it may have children.
// A kind that has left the templates has no informer, so nothing else would lead to its
// children. Where a kind is watched only in the namespaces that templates name, an item
// is KIND@NAMESPACE, as those can change too.

// RecordedKinds returns the kinds of children that the named install has noted on obj.
func RecordedKinds(install string, obj *unstructured.Unstructured) []schema.KindRef {
	var kinds []schema.KindRef
	annotations := obj.GetAnnotations()
	for text := range strings.SplitSeq(annotations[wellknown.ChildKindsAnnotation(install)]+","+annotations[wellknown.OwnChildKindsAnnotation(install)], ",") {
		text, _, _ = strings.Cut(text, "@")
		if kind, err := schema.ParseKind(text); err == nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (r *Rendering) ledgerKey() string {
	if r.owner.besideProject {
		return wellknown.OwnChildKindsAnnotation(r.set.engine.Name)
	}
	return wellknown.ChildKindsAnnotation(r.set.engine.Name)
}

func (r *Rendering) recordedText() string {
	text, _, _ := unstructured.NestedString(r.owner.Ledger.Object, "metadata", "annotations", r.ledgerKey())
	return text
}

func (r *Rendering) recordedKinds() sets.Set[string] {
	return sets.New(strings.Split(r.recordedText(), ",")...).Delete("")
}

func (r *Rendering) renderedKinds() sets.Set[string] {
	kinds := sets.New[string]()
	for _, c := range r.children {
		kinds.Insert(r.ledgerItem(c.watch, c.desired.GroupVersionKind().GroupKind().String(), c.desired.GetNamespace()))
	}
	return kinds
}

func (r *Rendering) ledgerItem(w *watch.Watch, kind, namespace string) string {
	if r.seesAll(w) {
		return kind
	}
	return kind + "@" + namespace
}

// seesAll reports whether w reaches wherever the owner can have children of its kind.
func (r *Rendering) seesAll(w *watch.Watch) bool {
	resource, _ := w.Resource()
	watched := w.Spec().Namespaces
	if r.owner.Home != "" || watched == nil || !resource.Namespaced {
		return true
	}
	return slices.Equal(watched, r.set.engine.Namespaces)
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
	patch := map[string]any{"metadata": map[string]any{"annotations": map[string]any{r.ledgerKey(): value}}}
	ledger, err := r.set.engine.Writer.Patch(ctx, r.owner.LedgerWatch, r.owner.Ledger, patch)
	if err == nil {
		r.owner.Ledger = ledger
	}
	return r.tolerateContest(err)
}
