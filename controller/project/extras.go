package project

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/template"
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
	p.repeatWithin(rendering.Period)
	err = rendering.Apply(ctx, isNoBinding)
	for _, child := range rendering.Applied() {
		if child.GetKind() == "ResourceQuota" && child.GetAPIVersion() == "v1" && !p.isEnforced(child) {
			p.awaitEnforcement(child)
			p.withheld = true
		}
	}
	return err
}

// applyExtraBindings writes the bindings that come from templates. If seen, bindings are all those in the namespace.
func (p *pass) applyExtraBindings(ctx context.Context, bindings []*unstructured.Unstructured, seen, mayAdd bool) error {
	var applyErr error
	var applied []*unstructured.Unstructured
	if mayAdd {
		applyErr = p.rendering.Apply(ctx, isBinding)
		applied = slices.DeleteFunc(p.rendering.Applied(), isNoBinding)
	}
	revocation := template.Revocation{Owner: p.extrasOwner(), Watch: p.roleBindings, Blocked: p.blocked}
	for _, live := range bindings {
		if p.hasLabelled(live) && p.extras.Made(revocation.Owner, live) && named(applied, live.GetName()) == nil {
			revocation.Bindings = append(revocation.Bindings, live)
		}
	}
	var leaving []subject
	if len(p.Templates) > 0 && (len(revocation.Bindings) > 0 || !seen) {
		leaving = p.leaving(bindings, seen)
	}
	revocation.Leaving = func(s rbacv1.Subject) bool { return slices.Contains(leaving, subject{s.Kind, s.Namespace, s.Name}) }
	revocation.Unreadable = len(p.lostFields()) > 0
	revokeErr := p.extras.Revoke(ctx, p.reader, revocation)
	if revokeErr == nil && seen {
		leaving = nil
	}
	return controller.Gravest(applyErr, p.tolerateContest(p.namespace, revokeErr), p.storeLeaving(ctx, leaving))
}
