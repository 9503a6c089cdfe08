package project

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
)

// applyAccess writes the Groups and bindings. Unless mayAdd, it only takes access away.
func (p *pass) applyAccess(ctx context.Context, mayAdd bool) error {
	bindings, unseen := p.inNamespace(ctx, p.roleBindings)
	if controller.Transient(unseen) {
		return unseen
	}
	mayAdd = mayAdd && unseen == nil
	if !p.ours {
		bindings = slices.DeleteFunc(bindings, func(b *unstructured.Unstructured) bool { return !p.hasLabelled(b) })
	}
	// Before ours, which are the only evidence of who is being revoked.
	errs := []error{unseen, p.applyExtraBindings(ctx, bindings, unseen == nil, mayAdd)}

	// A level that is missing here keeps the binding that it has.
	groups, lost := map[string]groupUse{}, p.lostFields()
	for _, l := range p.spec.levels {
		if l.unreadable || slices.Contains(lost, l.usersField()) || slices.Contains(lost, l.groupsField()) {
			continue
		}
		group, err := p.applyGroup(ctx, l, subjectsOf(named(bindings, accessName(p.name, l.name))), mayAdd)
		if errs = append(errs, err); !controller.Transient(err) {
			groups[l.name] = group
		}
	}
	if unseen != nil {
		return controller.Gravest(errs...)
	}

	hasBinding := false
	for _, l := range p.spec.levels {
		binding := named(bindings, accessName(p.name, l.name))
		exists := binding != nil
		if group, decided := groups[l.name]; decided {
			var err error
			exists, err = p.applyBinding(ctx, l, group, binding, mayAdd)
			errs = append(errs, err)
		}
		hasBinding = hasBinding || exists
	}
	return controller.Gravest(append(errs, p.applyWitness(ctx, hasBinding, named(bindings, witnessName)))...)
}

// accessName names both the Group and the binding of a level.
func accessName(project, level string) string { return project + "-" + level }

func bindingNames(project string) []string {
	names := []string{witnessName}
	for _, level := range Levels {
		names = append(names, accessName(project, level))
	}
	return names
}

// applyBinding reports whether the level has a binding afterwards.
func (p *pass) applyBinding(ctx context.Context, l level, group groupUse, live *unstructured.Unstructured, mayAdd bool) (bool, error) {
	name, role := accessName(p.name, l.name), clusterRole(p.Roles[l.name])
	var grantErr error
	if mayAdd {
		subjects := l.granted(group)
		if grantErr = p.setSubjects(ctx, name, live, role, subjects); grantErr == nil || write.IsContested(grantErr) {
			return len(subjects) > 0, grantErr
		}
	}
	if live == nil || p.isAnotherOwners(live) {
		return false, grantErr
	}
	// Whatever kept somebody from being added, nobody stays because of it.
	current := subjectsOf(live)
	remaining := l.remaining(group, current)
	if mayAdd && slices.Equal(remaining, current) {
		return true, grantErr
	}
	revokeErr := p.setSubjects(ctx, name, live, live.Object["roleRef"], remaining)
	if (apierrors.IsForbidden(revokeErr) || apierrors.IsNotFound(revokeErr)) && !mayAdd {
		// We may not touch a binding to a role that we could not bind.
		revokeErr = p.setSubjects(ctx, name, live, role, remaining)
	}
	return len(remaining) > 0, controller.Gravest(grantErr, revokeErr)
}

// setSubjects deletes the binding if there are none.
func (p *pass) setSubjects(ctx context.Context, name string, live *unstructured.Unstructured, roleRef any, subjects []subject) error {
	switch {
	case len(subjects) > 0:
		return p.writeBinding(ctx, name, live, roleRef, subjects)
	case live == nil, p.isAnotherOwners(live):
		return nil
	case p.awaitsVerdict():
		return p.writeBinding(ctx, name, live, live.Object["roleRef"], nil)
	case len(live.GetFinalizers()) > 0:
		// A binding grants for as long as a finalizer holds it.
		if err := p.writeBinding(ctx, name, live, live.Object["roleRef"], nil); err != nil {
			return err
		}
	}
	return p.tolerateContest(live, p.writer.Delete(ctx, p.roleBindings, live))
}

func (p *pass) writeBinding(ctx context.Context, name string, live *unstructured.Unstructured, roleRef any, subjects []subject) error {
	binding := p.child(rbacGroup+"/v1", "RoleBinding", p.name, name)
	binding.Object["roleRef"], binding.Object["subjects"] = roleRef, subjectList(subjects)
	return p.tolerateContest(p.writer.Apply(ctx, p.roleBindings, live, p.takeOver(live, p.asAccess(binding))))
}

// asAccess makes obj go with the definition, and with no other definition of its name.
func (p *pass) asAccess(obj *unstructured.Unstructured) write.Desired {
	desired := write.Desired{Object: obj, Exact: true, Disown: func(owner metav1.OwnerReference) bool {
		return owner.UID != p.definition.GetUID() && p.namesDefinition(owner)
	}}
	if p.definition.GetDeletionTimestamp() == nil {
		desired.Owner = &write.Owner{Watch: p.definitions, Object: p.definition}
	}
	return desired
}

func clusterRole(name string) map[string]any {
	return map[string]any{"apiGroup": rbacGroup, "kind": "ClusterRole", "name": name}
}
