// Package templates is the action that turns the templates of a watches file into children
// of the objects that it names. Its reconciler serves any kind; the project reconciler
// uses a [Set] directly, to order a project's children around its access.
package templates

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Reasons of an owner's Ready condition, beside those of package decide.
const (
	// reasonApplied means that every child is as rendered, and healthy.
	reasonApplied = "Applied"
	// ReasonProgressing means that every child is as rendered, and one is not healthy yet.
	ReasonProgressing = "Progressing"
	// reasonConflict means that somebody else's object has a child's name.
	reasonConflict = "Conflict"
	// reasonPruneFailed means that a child that is no longer rendered could not be found or deleted.
	reasonPruneFailed = "PruneFailed"
	// reasonRecursionLimit means that a child would lead to more owners than one root may have.
	reasonRecursionLimit = "RecursionLimit"
)

// A Set is the templates for one kind of owner, with the watches that they need.
type Set struct {
	engine   *controller.Engine
	entries  []entry
	children []*watch.Watch
	// lineage is nil for the templates of projects, whose children stay in one namespace and so cannot lead back to a definition.
	lineage *lineage
}

type entry struct {
	*watches.Entry
	inputs []controller.Input
}

// An Owner is an object that has children.
type Owner struct {
	Watch  *watch.Watch
	Object *unstructured.Unstructured
	// Home is the only namespace in which it may have children; "" is no limit.
	Home string
	// ID tells its children from other owners', within Home.
	ID string
	// Labels go on every child.
	Labels map[string]string
	// Outlives picks the children that stay when the owner goes. It may be nil.
	Outlives func(child *unstructured.Unstructured) bool
	// Reserved picks objects that the owner's reconciler writes by itself. It may be nil.
	Reserved func(child *unstructured.Unstructured) bool

	// Record, an object of RecordWatch, keeps the list of the children's kinds.
	RecordWatch *watch.Watch
	Record      *unstructured.Unstructured
	// besideProject is set for a Namespace whose project keeps a list on it too.
	besideProject bool
}

// NewSet opens the watches for entries, which are of one kind whose objects are
// at home in homes (nil: anywhere).
func NewSet(engine *controller.Engine, entries []*watches.Entry, homes []string) *Set {
	s := &Set{engine: engine}
	var specs []watch.Spec
	for _, e := range entries {
		s.entries = append(s.entries, entry{Entry: e, inputs: engine.OpenInputs(e, homes, fieldsRead)})
		for _, t := range e.Templates {
			place := watches.Reference{Kind: t.Kind, HasNamespace: t.HasNamespace, FixedNamespace: t.FixedNamespace}
			specs = widen(specs, engine.ReferenceSpec(&place, homes))
		}
	}
	for _, spec := range specs {
		spec.Labels, spec.IndexLabel, spec.Manager = ChildSelector(engine.Name), wellknown.OwnerLabel, engine.Name
		spec.Verbs = []string{"get", "create", "patch", "delete"}
		s.children = append(s.children, engine.Watches.Open(spec))
	}
	return s
}

// fieldsRead makes what the expressions read the dependency's field filter.
func fieldsRead(d *watches.Dependency) []schema.Path {
	if len(d.Fields) > 0 {
		return d.Fields
	}
	return d.Reads
}

// widen keeps one spec for each kind, over all the namespaces asked for.
func widen(specs []watch.Spec, more watch.Spec) []watch.Spec {
	i := slices.IndexFunc(specs, func(s watch.Spec) bool { return s.Kind == more.Kind })
	if i < 0 {
		return append(specs, more)
	}
	specs[i].Namespaces = controller.Union(specs[i].Namespaces, more.Namespaces)
	return specs
}

// Made reports whether obj is a child of owner.
func (s *Set) Made(owner Owner, obj *unstructured.Unstructured) bool {
	labels := obj.GetLabels()
	return labels[wellknown.InstallLabel] == s.engine.Name && labels[wellknown.OwnerLabel] == owner.ID
}

// ChildSelector is the label selector of all children that the named install has made.
func ChildSelector(install string) string { return wellknown.InstallLabel + "=" + install }
