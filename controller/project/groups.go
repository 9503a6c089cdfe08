package project

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
)

// applyGroup writes the level's OpenShift Group, where there are Groups. Bound
// are the subjects that the level's binding has now.
func (p *pass) applyGroup(ctx context.Context, l level, bound []subject, mayAdd bool) (groupUse, error) {
	use := groupUse{name: accessName(p.name, l.name)}
	if p.groups == nil {
		return use, nil
	}
	live, err := p.reader.Get(ctx, p.groups, "", use.name, childFields...)
	switch {
	case watch.StateOf(err) == watch.Absent && p.Groups == GroupsAuto:
		use.known = true // to hold nobody
		return use, nil
	case err != nil:
		return p.unknownGroup(l, use, bound, err)
	}

	use.held, use.known = usersOf(live), true
	if live != nil && !p.mayWriteGroup(live) {
		if !l.wantsGroup() || p.listsGroup(use.name) {
			return use, nil
		}
		return use, controller.Problemf(reasonGroupConflict,
			"Group %s exists and is not this project's, so its users are bound directly; to hand it over, run: kubectl annotate group %[1]s %s=%s",
			use.name, wellknown.AdoptAnnotation, p.name)
	}

	var users []any
	for _, user := range l.users {
		if mayAdd && FitsGroup(user) || !mayAdd && slices.Contains(use.held, user) {
			users = append(users, user)
		}
	}
	if len(users) == 0 {
		return use, p.writer.Delete(ctx, p.groups, live)
	}
	group := p.child(GroupKind.Group+"/"+GroupKind.Version, GroupKind.Name, "", use.name)
	group.Object["users"] = users
	group, err = p.writer.Apply(ctx, p.groups, live, p.asAccess(group))
	// While a repair waits, the Group may hold anybody, so the users are bound directly.
	use.usable = err == nil
	return use, p.tolerateContest(group, err)
}

func (p *pass) mayWriteGroup(group *unstructured.Unstructured) bool {
	return p.hasLabelled(group) || p.ours && !p.listsGroup(group.GetName()) && p.consents(group)
}

// listsGroup reports whether the definition names an existing group, which is bound and never written.
func (p *pass) listsGroup(name string) bool {
	return slices.ContainsFunc(p.spec.levels, func(l level) bool { return slices.Contains(l.groups, name) })
}

// unknownGroup changes nothing while Groups cannot be read, unless somebody in
// the Group is to lose access: then the binding must stop naming it.
func (p *pass) unknownGroup(l level, use groupUse, bound []subject, cause error) (groupUse, error) {
	if !slices.Contains(bound, groupSubject(use.name)) {
		if !l.wantsGroup() {
			return use, nil
		}
		use.withheld = !slices.ContainsFunc(bound, func(s subject) bool { return s.kind == "User" && FitsGroup(s.name) })
		return use, cause
	}
	last, known := p.groups.LastKnown("", use.name)
	use.held, use.known = usersOf(last), known
	if known {
		use.usable = !slices.ContainsFunc(use.held, func(user string) bool { return !slices.Contains(l.users, user) })
	} else {
		use.usable = p.revokedThisGeneration()
	}
	use.usable = use.usable && l.wantsGroup()
	return use, cause
}

// revokedThisGeneration reports whether an earlier pass got through the access of the spec as it is now.
func (p *pass) revokedThisGeneration() bool {
	ready := write.ConditionOf(p.definition, write.Ready)
	return ready.ObservedGeneration == p.definition.GetGeneration() && ready.Reason != controller.ReasonApplyFailed
}

func usersOf(group *unstructured.Unstructured) []string {
	if group == nil {
		return nil
	}
	users, _, _ := unstructured.NestedStringSlice(group.Object, "users")
	return users
}
