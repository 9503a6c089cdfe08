package project

import (
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// Where a template's subjects cannot be evaluated, whoever leaves the project's lists leaves that
// binding too. Our own bindings are the only evidence of who that is, and are about to lose it.

// leaving returns the users and groups who have a level of access and are no longer listed for it,
// and those whom an earlier pass found so and could not take out. While bindings are unknown, only the Groups tell.
func (p *pass) leaving(bindings listed) []subject {
	leaving, lost := p.storedLeaving(), p.lostFields()
	for _, l := range p.spec.levels {
		if !l.isKnown(lost) {
			continue
		}
		own := groupSubject(accessName(p.name, l.name))
		holders := subjectsOf(bindings.named(own.name))
		if p.groups != nil && (bindings.err != nil || slices.Contains(holders, own)) {
			group, _ := p.groups.LastKnown("", own.name)
			holders = slices.DeleteFunc(holders, func(s subject) bool { return s == own })
			for _, user := range usersOf(group) {
				holders = append(holders, userSubject(user))
			}
		}
		for _, s := range holders {
			if !slices.Contains(leaving, s) && !slices.Contains(l.users, s.user()) && (s.kind != "Group" || !slices.Contains(l.groups, s.name)) {
				leaving = append(leaving, s)
			}
		}
	}
	return leaving
}

func (p *pass) storedLeaving() []subject {
	leaving := slices.Clone(p.states.leaving(p.name))
	var stored []rbacv1.Subject
	if p.namespace != nil && json.Unmarshal([]byte(annotationOf(p.namespace, wellknown.RevokingAnnotation)), &stored) == nil {
		for _, s := range stored {
			if owed := (subject{s.Kind, s.Namespace, s.Name}); !slices.Contains(leaving, owed) {
				leaving = append(leaving, owed)
			}
		}
	}
	return leaving
}

// storeLeaving keeps who is leaving until the revoking steps succeed, on bindings that are known. It goes
// on the namespace, for the next process, and into memory, in case that write fails too.
func (p *pass) storeLeaving(leaving []subject, revoking []*decide.Step, known bool) {
	var done *decide.Step
	if known {
		done = p.Add(nil, decide.NotFailed(revoking...))
	}
	p.Remember(func(o *decide.Outcome) {
		if o.Of(done).Done() {
			leaving = nil
		}
		p.states.setLeaving(p.name, leaving)
	})
	if !p.ours {
		return
	}
	store := func(text string, when decide.Need) {
		if text != annotationOf(p.namespace, wellknown.RevokingAnnotation) {
			p.Add(decide.Patch{Watch: p.namespaces, Live: p.namespace, Patch: decide.SetAnnotation(wellknown.RevokingAnnotation, text)}, when)
		}
	}
	if known {
		store("", decide.Done(done))
	}
	if len(leaving) > 0 {
		encoded, _ := json.Marshal(subjectList(leaving)) //nolint:errchkjson // Nothing but text.
		store(string(encoded), decide.NotDone(done))
	}
}
