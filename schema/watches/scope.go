package watches

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The variables that every expression has, and the one that for-each adds.
const (
	metadataVar = "metadata"
	specVar     = "spec"
	selfVar     = "self"
	varsVar     = "vars"
	itemVar     = "item"
)

// Scope holds the variables of one entry for one object. It is not safe for concurrent use.
type Scope struct {
	vars   map[string]any
	home   string
	tenant bool // the object is namespaced, so its text may choose nothing outside home
	// unknown names the dependencies that could not be read.
	unknown []string
}

// Scope returns the variables for obj, which it never changes. home is the object's namespace,
// a project's own namespace, or "" for another cluster-scoped object.
func (e *Entry) Scope(obj *unstructured.Unstructured, home string) *Scope {
	self := visible(e.Kind.IsSecret(), obj)
	spec := withDefaults(self["spec"], e.defaults)
	if len(e.defaults) > 0 {
		self = maps.Clone(self)
		self["spec"] = spec
	}
	s := &Scope{
		vars:   map[string]any{metadataVar: self["metadata"], specVar: spec, selfVar: self, varsVar: e.vars},
		home:   cmp.Or(home, obj.GetNamespace()),
		tenant: obj.GetNamespace() != "",
	}
	for _, d := range e.DependsOn {
		s.Bind(d, nil)
	}
	return s
}

// withDefaults lays defaults under v, map by map. It shares with both and changes neither.
func withDefaults(v, defaults any) any {
	if v == nil {
		return defaults
	}
	fields, _ := v.(map[string]any)
	defaultFields, _ := defaults.(map[string]any)
	if fields == nil || len(defaultFields) == 0 {
		return v
	}
	fields = maps.Clone(fields)
	for key, d := range defaultFields {
		fields[key] = withDefaults(fields[key], d)
	}
	return fields
}

// Bind gives expressions what was found for d, under d.As. A single name gives the object or null.
// Anything else gives a list, sorted by namespace and name.
func (s *Scope) Bind(d *Dependency, found []*unstructured.Unstructured) {
	if d.As == "" {
		return
	}
	objects := make([]any, len(found))
	for i, obj := range slices.SortedFunc(slices.Values(found), byNamespaceAndName) {
		objects[i] = visible(d.Kind.IsSecret(), obj)
	}
	switch {
	case d.givesList(s):
		s.vars[d.As] = objects
	case len(objects) > 0:
		s.vars[d.As] = objects[0]
	default:
		s.vars[d.As] = nil
	}
}

// MarkUnknown says that d could not be read, so [Entry.Grants] must conclude nothing from it.
func (s *Scope) MarkUnknown(d *Dependency) { s.unknown = append(s.unknown, d.As) }

// CanResolve reports whether r reads no dependency that is marked unknown.
func (s *Scope) CanResolve(r *Reference) bool {
	return s.knows(r.namespace) && s.knows(r.name) && s.knows(r.selector)
}

func (s *Scope) knows(v *value) bool {
	return !slices.ContainsFunc(v.reads(), func(r read) bool { return slices.Contains(s.unknown, r.Variable) })
}

func byNamespaceAndName(a, b *unstructured.Unstructured) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// visible returns obj as expressions see it. They may put a Secret's metadata anywhere,
// so the copy of its data that kubectl keeps there is taken out.
func visible(isSecret bool, obj *unstructured.Unstructured) map[string]any {
	if !isSecret || obj.GetAnnotations()[lastApplied] == "" {
		return obj.Object
	}
	clean := obj.DeepCopy()
	unstructured.RemoveNestedField(clean.Object, "metadata", "annotations", lastApplied)
	return clean.Object
}
