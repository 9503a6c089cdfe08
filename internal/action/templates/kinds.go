package templates

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// An annotation on the owner records the kinds of which it may have children.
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

func (r *Rendering) recordKey() string {
	if r.owner.besideProject {
		return wellknown.OwnChildKindsAnnotation(r.set.engine.Name)
	}
	return wellknown.ChildKindsAnnotation(r.set.engine.Name)
}

func (r *Rendering) recordedText() string {
	text, _, _ := unstructured.NestedString(r.owner.Record.Object, "metadata", "annotations", r.recordKey())
	return text
}

func (r *Rendering) recordedKinds() sets.Set[string] {
	return sets.New(strings.Split(r.recordedText(), ",")...).Delete("")
}

func (r *Rendering) renderedKinds() sets.Set[string] {
	kinds := sets.New[string]()
	for _, c := range r.children {
		kinds.Insert(r.recordItem(c.watch, c.desired.GroupVersionKind().GroupKind().String(), c.desired.GetNamespace()))
	}
	return kinds
}

func (r *Rendering) recordItem(w *watch.Watch, kind, namespace string) string {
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

func (r *Rendering) recordKinds(kinds sets.Set[string]) decide.Patch {
	return decide.Patch{Watch: r.owner.RecordWatch, Live: r.owner.Record, Patch: decide.SetAnnotation(r.recordKey(), strings.Join(sets.List(kinds), ","))}
}
