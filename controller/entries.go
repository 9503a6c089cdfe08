package controller

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// ByKind groups entries by their kind, in order of first appearance. One
// reconciler serves each group, so two never write the same record.
func ByKind(entries []*watches.Entry) [][]*watches.Entry {
	var groups [][]*watches.Entry
	for _, entry := range entries {
		i := slices.IndexFunc(groups, func(group []*watches.Entry) bool { return group[0].Kind.SameKind(entry.Kind) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], entry)
	}
	return groups
}

// SubjectSpec declares the narrowest watch that holds the objects of entries,
// which are all of one kind.
func (e *Engine) SubjectSpec(entries ...*watches.Entry) watch.Spec {
	first := entries[0]
	spec := watch.Spec{Kind: first.Kind, Namespaces: e.Namespaces, Labels: first.Selector.String()}
	var reads []schema.Path
	var names, namespaces []string
	for _, entry := range entries {
		spec.Kind.Version = cmp.Or(spec.Kind.Version, entry.Kind.Version)
		reads = append(reads, entry.Reads...)
		names, namespaces = append(names, entry.Name), append(namespaces, entry.Namespace)
		if entry.Selector.String() != spec.Labels {
			spec.Labels = ""
		}
	}
	if !slices.Contains(names, "") {
		spec.Names = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	if !slices.Contains(namespaces, "") {
		spec.Namespaces = e.Confine(namespaces...)
	}
	spec.Reads, spec.Content = watch.FixedFields(nil, reads), ContentFor(spec.Kind, reads, nil)
	return spec
}

// Covers reports whether obj is within the engine's namespaces and the entry's own bounds.
func (e *Engine) Covers(entry *watches.Entry, obj *unstructured.Unstructured) bool {
	home := e.HomeOf(entry, obj)
	return entry.Selects(obj) && (home == "" || e.Namespaces == nil || slices.Contains(e.Namespaces, home))
}

// HomeOf returns the namespace that an object of the entry's kind calls its own, if any.
func (e *Engine) HomeOf(entry *watches.Entry, obj *unstructured.Unstructured) string {
	if obj.GetNamespace() == "" && entry.Kind.SameKind(e.Definition) {
		return obj.GetName()
	}
	return obj.GetNamespace()
}

// Confine returns those of namespaces in which the engine may act. It is never nil.
func (e *Engine) Confine(namespaces ...string) []string {
	allowed := []string{}
	for _, namespace := range slices.Sorted(slices.Values(namespaces)) {
		if e.Namespaces == nil || slices.Contains(e.Namespaces, namespace) {
			allowed = append(allowed, namespace)
		}
	}
	return slices.Compact(allowed)
}

// ReferenceSpec declares the narrowest watch that holds whatever ref can lead
// to, from objects that live in homes (nil: anywhere).
func (e *Engine) ReferenceSpec(ref *watches.Reference, homes []string) watch.Spec {
	spec := watch.Spec{Kind: ref.Kind, Namespaces: homes, Names: ref.FixedNames}
	if ref.FixedNamespace != "" {
		spec.Namespaces = []string{ref.FixedNamespace}
	} else if ref.HasNamespace {
		spec.Namespaces = e.Namespaces
	}
	return spec
}

// ContentFor keeps the values of Secrets and ConfigMaps out of memory unless
// an expression reads them. To compare them, digests are enough.
func ContentFor(kind schema.KindRef, read, compared []schema.Path) watch.Content {
	inBody := func(p schema.Path) bool { return p.Root() != "metadata" }
	switch {
	case !kind.IsSecret() && !kind.IsConfigMap():
		return watch.Whole
	case slices.ContainsFunc(read, inBody):
		return watch.Bodies
	case slices.ContainsFunc(compared, inBody):
		return watch.Digests
	}
	return watch.Metadata
}

// Union joins two lists of namespaces, in which nil means all.
func Union(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	return sets.List(sets.New(a...).Insert(b...))
}
