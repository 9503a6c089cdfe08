package project

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/template"
	"knockon.dev/knockon/controller/write"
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

func (p *pass) extrasOwner() template.Owner {
	return template.Owner{
		Watch: p.definitions, Object: p.definition, Home: p.name,
		// Not the UID: a definition that is created again takes its children back.
		ID:          "project",
		Labels:      map[string]string{wellknown.ProjectLabel: p.name},
		Outlives:    isNoBinding,
		Reserved:    ReservedIn(p.name),
		LedgerWatch: p.namespaces, Ledger: p.namespace,
	}
}

func (p *pass) applyExtras(ctx context.Context) error {
	rendering, err := p.extras.Render(ctx, p.reader, p.extrasOwner())
	if err != nil {
		return err
	}
	p.rendering = rendering
	if rendering.Period > 0 {
		p.again = rendering.Period
	}
	return rendering.Apply(ctx, isNoBinding)
}

// applyExtraBindings, given all bindings in the namespace, writes those that come from templates.
func (p *pass) applyExtraBindings(ctx context.Context, bindings []*unstructured.Unstructured, mayAdd bool) error {
	var errs []error
	if mayAdd {
		err := p.rendering.Apply(ctx, isBinding)
		if err == nil {
			bindings = slices.DeleteFunc(slices.Clone(bindings), func(b *unstructured.Unstructured) bool { return p.renderedBinding(b.GetName()) != nil })
		}
		errs = append(errs, err)
	}
	var leaving []subject
	if p.rendering == nil && len(p.Templates) > 0 {
		leaving = p.leaving(bindings)
	}
	for _, live := range bindings {
		if p.hasLabelled(live) && p.extras.Made(p.extrasOwner(), live) {
			errs = append(errs, p.narrowExtraBinding(ctx, live, leaving))
		}
	}
	err := controller.Gravest(errs...)
	if err == nil {
		leaving = nil
	}
	p.ledger.setLeaving(p.name, leaving) // our own bindings are about to lose the evidence
	return err
}

func (p *pass) renderedBinding(name string) *unstructured.Unstructured {
	return named(slices.DeleteFunc(p.rendering.Children(), isNoBinding), name)
}

// narrowExtraBinding takes out the subjects that are no longer rendered or, if
// nothing could be rendered, the users who are leaving the project's lists.
func (p *pass) narrowExtraBinding(ctx context.Context, live *unstructured.Unstructured, leaving []subject) error {
	gone := func(s subject) bool { return slices.Contains(leaving, s) }
	if p.rendering != nil {
		rendered := subjectsOf(p.renderedBinding(live.GetName()))
		gone = func(s subject) bool { return !slices.Contains(rendered, s) }
	}
	current := subjectsOf(live)
	remaining := slices.DeleteFunc(slices.Clone(current), gone)
	if len(remaining) == len(current) {
		return nil
	}
	// Emptied before it is deleted: a binding grants for as long as a finalizer holds it.
	binding := p.child(live.GetAPIVersion(), live.GetKind(), p.name, live.GetName())
	binding.Object["subjects"] = subjectList(remaining)
	narrowed, err := p.writer.Apply(ctx, p.roleBindings, live, write.Desired{Object: binding, Exact: true})
	if err != nil || len(remaining) > 0 {
		return err
	}
	return p.writer.Delete(ctx, p.roleBindings, narrowed)
}

// leaving returns the users and groups who have a level of access and are no longer listed for it,
// and those whom an earlier pass found so and could not take out.
func (p *pass) leaving(bindings []*unstructured.Unstructured) []subject {
	leaving := slices.Clone(p.ledger.leaving(p.name))
	for _, l := range p.spec.levels {
		name := accessName(p.name, l.name)
		holders := subjectsOf(named(bindings, name))
		if i := slices.Index(holders, groupSubject(name)); i >= 0 && p.groups != nil {
			group, _ := p.groups.LastKnown("", name)
			holders = slices.Delete(holders, i, i+1)
			for _, user := range usersOf(group) {
				holders = append(holders, userSubject(user))
			}
		}
		for _, s := range holders {
			if !l.unreadable && !slices.Contains(leaving, s) && !slices.Contains(l.users, s.user()) && (s.kind != "Group" || !slices.Contains(l.groups, s.name)) {
				leaving = append(leaving, s)
			}
		}
	}
	return leaving
}
