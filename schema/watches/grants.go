package watches

import (
	"cmp"
	"maps"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema/internal/expr"
)

// IsBinding reports whether kind is RoleBinding or ClusterRoleBinding.
func IsBinding(kind apischema.GroupKind) bool {
	return kind.Group == rbacv1.GroupName && (kind.Kind == "RoleBinding" || kind.Kind == "ClusterRoleBinding")
}

// A Grant is as much as can be told of a binding that a template renders. Each part
// is evaluated alone, so a failure elsewhere does not hide who is to lose access.
type Grant struct {
	// Name is empty if it could not be evaluated, and so are the parts of Role.
	Name string
	Role rbacv1.RoleRef
	// Subjects holds only if SubjectsKnown. A template that is switched off has none.
	Subjects      []rbacv1.Subject
	SubjectsKnown bool
	// Off is set if the template's `when` is false.
	Off bool

	template       *Template
	namespace      string
	namespaceKnown bool
}

// MayBe reports whether binding may have come from g, as far as its kind, namespace and name tell.
func (g Grant) MayBe(binding *unstructured.Unstructured) bool {
	if g.template.Kind.Name != binding.GetKind() || g.namespaceKnown && g.namespace != binding.GetNamespace() {
		return false
	}
	if g.Name != "" {
		return g.Name == binding.GetName()
	}
	name := g.template.body.get("metadata").get("name")
	return name.text == nil || name.text.MayGive(binding.GetName())
}

// Grants returns a Grant for each binding that the entry renders or may render.
func (e *Entry) Grants(s *Scope) []Grant {
	var grants []Grant
	for _, t := range e.Templates {
		if IsBinding(t.Kind.GroupKind()) {
			grants = append(grants, t.grants(s)...)
		}
	}
	return grants
}

func (t *Template) grants(s *Scope) []Grant {
	p := partial{scope: s, vars: maps.Clone(s.vars)}
	if t.forEach == nil {
		return []Grant{p.grant(t)}
	}
	result, known := p.eval(t.forEach)
	items, isList := result.([]any)
	if !known || !isList && result != nil {
		return []Grant{p.grant(t)} // without an item, whatever reads it fails
	}
	grants := make([]Grant, len(items))
	for i, item := range items {
		p.vars[itemVar] = item
		grants[i] = p.grant(t)
	}
	return grants
}

// partial evaluates the parts of one template.
type partial struct {
	scope  *Scope
	vars   map[string]any
	budget expr.Budget
}

// eval returns nil, and true, for a part that is left out.
func (p *partial) eval(v *value) (result any, known bool) {
	if !p.scope.knows(v) {
		return nil, false
	}
	result, _, err := v.eval(p.vars, &p.budget)
	return result, err == nil
}

// decode reads the part under key into the field of a binding that has that name.
func (p *partial) decode(t *Template, key string, into *rbacv1.RoleBinding) (known bool) {
	result, known := p.eval(t.body.get(key))
	return known && runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{key: result}, into) == nil
}

func (p *partial) grant(t *Template) Grant {
	g, metadata := Grant{template: t}, t.body.get("metadata")
	name, _ := p.eval(metadata.get("name"))
	g.Name, _ = name.(string)
	if namespace, known := p.eval(metadata.get("namespace")); t.Kind.Name == "RoleBinding" {
		text, isText := namespace.(string)
		g.namespace = cmp.Or(text, p.scope.home)
		g.namespaceKnown = known && (isText || namespace == nil) && g.namespace != ""
	}
	if wanted, known := p.eval(t.when); t.when != nil && known && (wanted == false || wanted == nil) {
		g.Off, g.SubjectsKnown = true, true
		return g
	}
	var role, subjects rbacv1.RoleBinding
	if p.decode(t, "roleRef", &role) {
		g.Role = role.RoleRef
	}
	// A template that leaves the field out leaves it to others.
	g.SubjectsKnown = t.body.get("subjects") != nil && p.decode(t, "subjects", &subjects)
	g.Subjects = subjects.Subjects
	return g
}
