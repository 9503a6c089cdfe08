package project

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// Extras are the children that templates add to a project. Bindings among them
// are access; the rest come before access, and outlive the definition.

func isBinding(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "RoleBinding" && obj.GroupVersionKind().Group == rbacGroup
}

func isNoBinding(obj *unstructured.Unstructured) bool { return !isBinding(obj) }

// ReservedIn picks the objects that the named project writes by itself, which no template may render.
func ReservedIn(project string) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool {
		if isBinding(obj) {
			return slices.Contains(bindingNames(project), obj.GetName())
		}
		return obj.GetAPIVersion() == "v1" && obj.GetName() == limitsName && (obj.GetKind() == "ResourceQuota" || obj.GetKind() == "LimitRange")
	}
}

func (p *pass) extrasOwner() templates.Owner {
	return templates.Owner{
		Watch: p.definitions, Object: p.definition, Home: p.name,
		// Not the UID: a definition that is created again takes its children back.
		ID:          "project",
		Labels:      map[string]string{wellknown.ProjectLabel: p.name},
		Outlives:    isNoBinding,
		Reserved:    ReservedIn(p.name),
		RecordWatch: p.namespaces, Record: p.namespace,
	}
}

// applyExtras writes the extras that are no bindings, and waits until the ResourceQuotas among them are enforced.
func (p *pass) applyExtras(after *decide.Step) []*decide.Step {
	var err error
	if p.rendering, err = p.extras.Render(p.reader, p.extrasOwner()); err != nil {
		return []*decide.Step{p.Fail(err, decide.Done(after))}
	}
	if p.AgainWithin(p.rendering.Period); p.rendering.Status != nil && !after.Doomed() {
		p.Report.Fields = p.rendering.Status
	}
	steps := p.rendering.Apply(p.Decision, isNoBinding, after)
	for _, child := range p.rendering.Children() {
		if step := p.rendering.StepOf(child); step != nil && child.GetKind() == "ResourceQuota" && child.GetAPIVersion() == "v1" {
			steps = append(steps, p.awaitEnforcement(step))
		}
	}
	return steps
}

// applyExtraBindings, given all bindings in the namespace, writes those that come from templates.
func (p *pass) applyExtraBindings(bindings listed, ready *decide.Step, blockers []*decide.Step) []*decide.Step {
	applied := p.rendering.Apply(p.Decision, isBinding, ready)
	revocation := templates.Revocation{Watch: p.roleBindings, Blockers: blockers, Unreadable: len(p.lostFields()) > 0}
	owner := p.extrasOwner()
	for _, live := range bindings.objects {
		if p.hasLabelled(live) && p.extras.Made(owner, live) {
			revocation.Bindings = append(revocation.Bindings, live)
		}
	}
	var leaving []subject
	if len(p.Templates) > 0 && (len(revocation.Bindings) > 0 || bindings.err != nil) {
		leaving = p.leaving(bindings)
	}
	revocation.Leaving = func(s rbacv1.Subject) bool { return slices.Contains(leaving, subject{s.Kind, s.Namespace, s.Name}) }
	revoked := p.rendering.Revoke(p.Decision, revocation)
	p.storeLeaving(leaving, revoked, bindings.err == nil)
	return append(applied, revoked...)
}
