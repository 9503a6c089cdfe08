package project

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// A groupCase is one way in which the steps before a level's binding can end.
type groupCase struct {
	when   []decide.Need
	mayAdd bool
	group  groupUse
}

// applyGroup writes the level's OpenShift Group, where there are Groups, and returns the cases
// that its binding must meet. Bound are the subjects that the binding has now.
func (p *pass) applyGroup(l level, bound []subject, ready *decide.Step, access *accessSteps) []groupCase {
	use, live, writable, err := p.readGroup(l, bound)
	// Beside a foreign Group the users are bound directly, so access is complete.
	if failed := p.Fail(err); err != nil && decide.NotReady(err).Reason != reasonGroupConflict {
		access.steps = append(access.steps, failed)
	}
	if decide.Transient(err) {
		return nil
	}

	var cases []groupCase
	for _, c := range []groupCase{{[]decide.Need{decide.Done(ready)}, true, use}, {[]decide.Need{decide.NotDone(ready)}, false, use}} {
		if c.mayAdd && ready.Doomed() {
			continue
		}
		users := slices.DeleteFunc(slices.Clone(l.users), func(user string) bool {
			return c.mayAdd && !FitsGroup(user) || !c.mayAdd && !slices.Contains(use.held, user)
		})
		switch {
		case !writable || !c.mayAdd && !p.ours && !p.hasLabelled(live):
		case len(users) == 0 && live != nil:
			access.steps = append(access.steps, p.Add(decide.Delete{Watch: p.groups, Live: live}, c.when...))
		case len(users) == 0:
		case !c.mayAdd && slices.Equal(users, use.held) && p.isMarked(live):
			c.group.usable = true
		default:
			written := p.Add(p.group(use.name, live, users), c.when...)
			access.steps = append(access.steps, written)
			// A Group that could not be written may hold anybody, so the users are then bound directly.
			cases = append(cases, groupCase{[]decide.Need{decide.Failed(decide.Lasting, written)}, c.mayAdd, use})
			c.when, c.group.usable = []decide.Need{decide.Uncontested(written)}, true
		}
		cases = append(cases, c)
	}
	return cases
}

// readGroup says how the level's Group stands before any write to it.
func (p *pass) readGroup(l level, bound []subject) (use groupUse, live *unstructured.Unstructured, writable bool, err error) {
	if use.name = accessName(p.name, l.name); p.groups == nil {
		return use, nil, false, nil
	}
	live, err = p.reader.Get(p.groups, "", use.name, asChild)
	switch {
	case watch.StateOf(err) == watch.Absent && p.Groups == GroupsAuto:
		use.known = true // to hold nobody
		return use, nil, false, nil
	case err != nil:
		use, err = p.unknownGroup(l, use, bound, err)
		return use, nil, false, err
	}
	use.held, use.known = usersOf(live), true
	writable = live == nil || p.hasLabelled(live) || (p.ours || p.creates) && !p.listsGroup(use.name) && p.consents(live)
	if !writable && l.wantsGroup() && !p.listsGroup(use.name) {
		err = decide.Problemf(reasonGroupConflict,
			"Group %s exists and is not this project's, so its users are bound directly; to hand it over, run: kubectl annotate group %[1]s %s=%s",
			use.name, wellknown.AdoptAnnotation, p.name)
	}
	return use, live, writable, err
}

func (p *pass) group(name string, live *unstructured.Unstructured, users []string) decide.Apply {
	group := p.child(GroupKind.Group+"/"+GroupKind.Version, GroupKind.Name, "", name)
	_ = unstructured.SetNestedStringSlice(group.Object, users, "users") // a top-level field can always be set
	return decide.Apply{Watch: p.groups, Live: live, Desired: p.asAccess(group)}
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
	return ready.ObservedGeneration == p.definition.GetGeneration() && ready.Reason != decide.ReasonApplyFailed
}

func usersOf(group *unstructured.Unstructured) []string {
	if group == nil {
		return nil
	}
	users, _, _ := unstructured.NestedStringSlice(group.Object, "users")
	return users
}
