package project

import (
	"context"
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/wellknown"
)

// Where a template's subjects cannot be evaluated, whoever leaves the project's lists leaves that
// binding too. Our own bindings are the only evidence of who that is, and are about to lose it.

// leaving returns the users and groups who have a level of access and are no longer listed for it,
// and those whom an earlier pass found so and could not take out. Unless seen, only the Groups tell.
func (p *pass) leaving(bindings []*unstructured.Unstructured, seen bool) []subject {
	leaving, lost := p.storedLeaving(), p.lostFields()
	for _, l := range p.spec.levels {
		if l.unreadable || slices.Contains(lost, l.usersField()) || slices.Contains(lost, l.groupsField()) {
			continue
		}
		own := groupSubject(accessName(p.name, l.name))
		holders := subjectsOf(named(bindings, own.name))
		if p.groups != nil && (!seen || slices.Contains(holders, own)) {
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
	leaving := slices.Clone(p.ledger.leaving(p.name))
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

// storeLeaving keeps what is owed on the namespace, for the next process, and in memory, in case that write fails too.
func (p *pass) storeLeaving(ctx context.Context, leaving []subject) error {
	p.ledger.setLeaving(p.name, leaving)
	if !p.ours {
		return nil
	}
	var value any
	text := ""
	if len(leaving) > 0 {
		encoded, err := json.Marshal(subjectList(leaving))
		if err != nil {
			return err
		}
		text, value = string(encoded), string(encoded)
	}
	if text == annotationOf(p.namespace, wellknown.RevokingAnnotation) {
		return nil
	}
	// From the cache, which shows what this pass has written to it.
	namespace, err := p.namespaces.Get(ctx, "", p.name)
	if namespace != nil {
		_, err = p.writer.Patch(ctx, p.namespaces, namespace, map[string]any{"metadata": map[string]any{"annotations": map[string]any{wellknown.RevokingAnnotation: value}}})
	}
	return p.tolerateContest(namespace, err)
}
