package project

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const rbacGroup = "rbac.authorization.k8s.io"

// A subject is one entry of a binding.
type subject struct {
	kind, namespace, name string
}

func userSubject(name string) subject  { return subject{kind: "User", name: name} }
func groupSubject(name string) subject { return subject{kind: "Group", name: name} }

// user returns the user name that the subject stands for, or "" for a group.
func (s subject) user() string {
	switch s.kind {
	case "User":
		return s.name
	case "ServiceAccount":
		return "system:serviceaccount:" + s.namespace + ":" + s.name
	}
	return ""
}

// A groupUse is how a level's own Group stands, once it has been written if it could be.
type groupUse struct {
	name string
	// usable says that the Group holds nobody who should be out, and may be bound.
	usable bool
	// withheld says that users are not to be bound directly in its stead.
	withheld bool
	// held are the users that it had before, if known.
	held  []string
	known bool
}

// FitsGroup is false for the names that OpenShift refuses in a Group, such as a
// ServiceAccount's. Those users are always bound directly.
func FitsGroup(user string) bool { return !strings.ContainsAny(user, ":/%") }

// wantsGroup reports whether the level has anybody to put in a Group.
func (l level) wantsGroup() bool { return slices.ContainsFunc(l.users, FitsGroup) }

// granted returns the subjects of the level's binding.
func (l level) granted(group groupUse) []subject {
	var subjects []subject
	if group.usable {
		subjects = append(subjects, groupSubject(group.name))
	}
	for _, user := range l.users {
		if !FitsGroup(user) || !group.usable && !group.withheld {
			subjects = append(subjects, userSubject(user))
		}
	}
	for _, name := range l.groups {
		if name != group.name || !group.usable {
			subjects = append(subjects, groupSubject(name))
		}
	}
	return subjects
}

// remaining returns the subjects that leave out whoever was revoked, and add nobody.
func (l level) remaining(group groupUse, current []subject) []subject {
	own := groupSubject(group.name)
	subjects := slices.DeleteFunc(slices.Clone(current), func(s subject) bool {
		if s.kind == "Group" {
			return !slices.Contains(l.groups, s.name) && (s != own || !group.usable)
		}
		return !slices.Contains(l.users, s.user())
	})
	if slices.Contains(current, own) && !slices.Contains(subjects, own) {
		for _, user := range l.users {
			wasIn := slices.Contains(group.held, user) || !group.known && FitsGroup(user)
			if wasIn && !slices.Contains(subjects, userSubject(user)) {
				subjects = append(subjects, userSubject(user))
			}
		}
	}
	return subjects
}

// subjectsOf returns nil for a nil binding.
func subjectsOf(binding *unstructured.Unstructured) []subject {
	if binding == nil {
		return nil
	}
	items, _ := binding.Object["subjects"].([]any)
	subjects := make([]subject, len(items))
	for i, item := range items {
		fields, _ := item.(map[string]any)
		s := &subjects[i]
		s.kind, _ = fields["kind"].(string)
		s.name, _ = fields["name"].(string)
		s.namespace, _ = fields["namespace"].(string)
	}
	return subjects
}

// subjectList spells subjects as the server stores them.
func subjectList(subjects []subject) []any {
	items := make([]any, len(subjects))
	for i, s := range subjects {
		item := map[string]any{"kind": s.kind, "name": s.name}
		if s.kind != "ServiceAccount" {
			item["apiGroup"] = rbacGroup
		}
		if s.namespace != "" {
			item["namespace"] = s.namespace
		}
		items[i] = item
	}
	return items
}
