package project

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
)

// accessSteps are the steps for a project's Groups and bindings.
type accessSteps struct {
	steps []*decide.Step
	// binds are those that leave a level with a binding. If keepsOne is set, some level has one whatever happens.
	binds    []*decide.Step
	keepsOne bool
}

// applyAccess writes the Groups and bindings. Unless ready is done, its steps only take access away. Blockers are what ready waits for.
func (p *pass) applyAccess(ready *decide.Step, blockers []*decide.Step) accessSteps {
	unseen := p.Fail(p.liveBindings.err)
	access := accessSteps{steps: []*decide.Step{unseen}, keepsOne: unseen != nil}
	if decide.Transient(p.liveBindings.err) {
		return access
	}
	ready = p.Add(nil, decide.Done(ready, unseen))
	bindings := p.liveBindings
	if !p.ours {
		bindings.objects = slices.DeleteFunc(slices.Clone(bindings.objects), func(b *unstructured.Unstructured) bool { return !p.hasLabelled(b) })
	}
	// Before ours, which are the only evidence of who is being revoked.
	access.steps = append(access.steps, p.applyExtraBindings(bindings, ready, blockers)...)

	// A level that has no case keeps the binding that it has.
	cases, lost := map[string][]groupCase{}, p.lostFields()
	for _, l := range p.spec.levels {
		if l.isKnown(lost) {
			cases[l.name] = p.applyGroup(l, subjectsOf(bindings.named(accessName(p.name, l.name))), ready, &access)
		}
	}
	if unseen != nil {
		return access
	}
	for _, l := range p.spec.levels {
		live := bindings.named(accessName(p.name, l.name))
		kept := live != nil
		for _, c := range cases[l.name] {
			kept = p.applyBinding(l, c, live, &access) && kept
		}
		access.keepsOne = access.keepsOne || kept
	}
	return access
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

// applyBinding decides a level's binding for one case, and reports whether somebody stays in it then.
func (p *pass) applyBinding(l level, c groupCase, live *unstructured.Unstructured, access *accessSteps) bool {
	name, role, when := accessName(p.name, l.name), clusterRole(p.Roles[l.name]), c.when
	if c.mayAdd {
		subjects := l.granted(c.group)
		grant := p.setSubjects(name, live, role, subjects, when...)
		if access.steps = append(access.steps, grant...); len(subjects) > 0 {
			access.binds = append(access.binds, grant...)
		}
		// Whatever kept somebody from being added, nobody stays because of it.
		when = []decide.Need{decide.Failed(func(err error) bool { return !write.IsContested(err) }, grant...)}
	}
	if live == nil || p.isAnotherOwners(live) {
		return false
	}
	current := subjectsOf(live)
	remaining := l.remaining(c.group, current)
	if len(current) > 0 && slices.Equal(remaining, current) && (c.mayAdd || p.isMarked(live)) {
		return true
	}
	revoke := p.setSubjects(name, live, live.Object["roleRef"], remaining, when...)
	access.steps = append(access.steps, revoke...)
	if was, _ := live.Object["roleRef"].(map[string]any); !c.mayAdd && was["name"] != role["name"] {
		// We may not touch a binding to a role that we could not bind.
		mayNotBind := func(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }
		access.steps = append(access.steps, p.setSubjects(name, live, role, remaining, decide.Failed(mayNotBind, revoke...))...)
	}
	return len(remaining) > 0
}

// setSubjects deletes the binding if there are none.
func (p *pass) setSubjects(name string, live *unstructured.Unstructured, roleRef any, subjects []subject, when ...decide.Need) []*decide.Step {
	remove := decide.Delete{Watch: p.roleBindings, Live: live}
	switch {
	case len(subjects) > 0:
		return []*decide.Step{p.Add(p.binding(name, live, roleRef, subjects), when...)}
	case live == nil, p.isAnotherOwners(live):
		return nil
	case p.awaitsVerdict():
		return []*decide.Step{p.Add(p.binding(name, live, live.Object["roleRef"], nil), when...)}
	case len(live.GetFinalizers()) > 0:
		// A binding grants for as long as a finalizer holds it.
		emptied := p.Add(p.binding(name, live, live.Object["roleRef"], nil), when...)
		return []*decide.Step{emptied, p.Add(remove, decide.Done(emptied))}
	}
	return []*decide.Step{p.Add(remove, when...)}
}

func (p *pass) binding(name string, live *unstructured.Unstructured, roleRef any, subjects []subject) decide.Apply {
	binding := p.child(rbacGroup+"/v1", "RoleBinding", p.name, name)
	binding.Object["roleRef"], binding.Object["subjects"] = roleRef, subjectList(subjects)
	return decide.Apply{Watch: p.roleBindings, Live: live, Desired: p.takeOver(live, p.asAccess(binding))}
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

// isMarked reports whether live has the label and the owner reference that asAccess would give it.
func (p *pass) isMarked(live *unstructured.Unstructured) bool {
	return p.hasLabelled(live) && slices.ContainsFunc(live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.UID == p.definition.GetUID() && owner.APIVersion == p.definitions.PreferredAPIVersion()
	})
}

func clusterRole(name string) map[string]any {
	return map[string]any{"apiGroup": rbacGroup, "kind": "ClusterRole", "name": name}
}
