// Package mapping answers one question: an object changed, so who must follow?
//
// A reconciler reads other objects through a [Reader]. Every read, a miss too,
// enters an [Index] as a [Dependency]. When an object changes, [Index.Affected]
// returns the dependents that read it, and of those only the ones whose fields
// moved. Nobody writes a mapping function, so none can be forgotten.
//
// The package does no I/O and knows nothing of informers or queues.
package mapping

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"knockon.dev/knockon/schema"
)

// A Dependency is one read: which objects were asked for, and which of their
// fields matter. It has no version, so it outlives a change of version.
type Dependency struct {
	Kind apischema.GroupKind
	// Namespace is empty for every namespace, and for a cluster-scoped kind.
	Namespace string
	// Name is empty for every name.
	Name string
	// Selector is nil for any labels.
	Selector labels.Selector
	// Fields is empty when every update counts. An object that appears,
	// disappears or is replaced always counts.
	Fields []schema.Path
}

// Covers reports whether obj, which must be of d's kind, is among the objects
// that d asks for. It does not cover nil.
func (d Dependency) Covers(obj *unstructured.Unstructured) bool {
	return obj != nil &&
		(d.Name == "" || d.Name == obj.GetName()) &&
		(d.Namespace == "" || d.Namespace == obj.GetNamespace()) &&
		(d.Selector == nil || d.Selector.Matches(labels.Set(obj.GetLabels())))
}

func (d Dependency) equal(o Dependency) bool {
	return d.Name == o.Name && d.Kind == o.Kind && d.Namespace == o.Namespace &&
		sameSelector(d.Selector, o.Selector) &&
		slices.EqualFunc(d.Fields, o.Fields, schema.Path.Equal)
}

func sameSelector(a, b labels.Selector) bool {
	if a == nil || b == nil {
		return a == b
	}
	// Everything and Nothing print alike.
	return a.Empty() == b.Empty() && a.String() == b.String()
}

// An address is where a dependency is filed: the most specific thing that every
// object it covers must have. An event visits only its object's own addresses.
type address struct {
	kind      apischema.GroupKind
	namespace string
	// At most one of name and label is set.
	name, label string
}

func (d Dependency) address() address {
	at := address{kind: d.Kind, namespace: d.Namespace, name: d.Name}
	if d.Name != "" || d.Selector == nil {
		return at
	}
	requirements, _ := d.Selector.Requirements()
	for _, r := range requirements {
		op, values := r.Operator(), r.ValuesUnsorted()
		if len(values) == 1 && (op == selection.Equals || op == selection.DoubleEquals || op == selection.In) {
			at.label = r.Key() + "=" + values[0]
			break
		}
	}
	return at
}
