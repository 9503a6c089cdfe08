package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	operator "knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/wellknown"
)

type level struct{ name, usualRole string }

var levels = [...]level{{"admin", "admin"}, {"member", "edit"}, {"reader", "view"}}

// people are those who have one level, and the bindings that gave it to them.
type people struct {
	users, groups, bindings sets.Set[string]
}

// takeBindings carries each RoleBinding whole or not at all. Half of one would
// have to stay, and taking its users off the definition would then revoke nothing.
func (p *project) takeBindings(c *cluster, roles map[string]string) error {
	for i := range p.access {
		p.access[i] = people{sets.New[string](), sets.New[string](), sets.New[string]()}
	}
	for _, b := range c.roleBindings[p.name] {
		if len(b.Subjects) == 0 && p.hasOurName(b.object) && p.available(b.object) == nil {
			p.take(b.object) // it grants nothing, whatever its role
			continue
		}
		if why := p.takeBinding(c, b, roles); why != nil {
			if err := p.leave(b.object, why); err != nil {
				return err
			}
		}
	}
	if c.hasGroups {
		for i := range levels {
			if err := p.checkGroup(c, i); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeBinding adds a binding's subjects to its level, or says why it cannot.
func (p *project) takeBinding(c *cluster, b binding, roles map[string]string) error {
	if err := p.available(b.object); err != nil {
		return err
	}
	i := p.levelOf(b, roles)
	if i < 0 {
		return fmt.Errorf("its %s %q is not the role of a level (--role)", b.RoleRef.Kind, b.RoleRef.Name)
	}
	if len(b.Subjects) == 0 {
		return errors.New("it has no subjects")
	}

	var users, groups []string
	for _, s := range b.Subjects {
		switch g, exists := c.groups[s.Name]; {
		case s.Kind == "ServiceAccount" && !p.hasOurName(b.object):
			return fmt.Errorf("it binds the ServiceAccount %q", s.Name)
		case s.Kind == "ServiceAccount":
			users = append(users, "system:serviceaccount:"+cmp.Or(s.Namespace, p.name)+":"+s.Name)
		case s.Kind == "User":
			users = append(users, s.Name)
		case exists && s.Name == p.nameFor(levels[i]) && p.marked(g.object):
			if at := slices.IndexFunc(g.Users, isBoundDirectly); at >= 0 {
				return fmt.Errorf("the operator would bind %q directly, who may have no access as a member of %s", g.Users[at], g)
			}
			users = append(users, g.Users...) // the operator will write this Group from the list
		default:
			groups = append(groups, s.Name)
		}
	}
	if err := checkNames(slices.Concat(users, groups)); err != nil {
		return err
	}

	p.access[i].users.Insert(users...)
	p.access[i].groups.Insert(groups...)
	p.access[i].bindings.Insert(b.Name)
	p.take(b.object)
	return nil
}

// levelOf returns the index of the level that has the binding's role, or -1.
// Where levels share a role, the binding's name decides.
func (p *project) levelOf(b binding, roles map[string]string) int {
	found := -1
	for i, l := range levels {
		hasRole := b.RoleRef.Kind == "ClusterRole" && b.RoleRef.Name == cmp.Or(roles[l.name], l.usualRole)
		if hasRole && (found < 0 || b.Name == p.nameFor(l)) {
			found = i
		}
	}
	return found
}

func checkNames(names []string) error {
	for _, name := range names {
		if name == "" || name != strings.TrimSpace(name) || strings.Contains(name, "\n") {
			return fmt.Errorf("a definition cannot hold the name %q", name)
		}
	}
	return nil
}

func isBoundDirectly(user string) bool { return !operator.FitsGroup(user) }

// checkGroup looks at the OpenShift Group that the operator keeps for a level.
// Its members also get whatever else that Group is bound to, so they may change
// only if there is nothing else.
func (p *project) checkGroup(c *cluster, i int) error {
	name, level := p.nameFor(levels[i]), p.access[i]
	members := sets.New(slices.DeleteFunc(level.users.UnsortedList(), isBoundDirectly)...)
	g, exists := c.groups[name]
	if exists && !p.marked(g.object) {
		p.warnOfForeignGroup(g, members)
		return nil
	}
	if members.Equal(sets.New(g.Users...)) {
		return nil
	}
	for _, b := range c.groupBindings[name] {
		if b.Namespace != p.name || !level.bindings.Has(b.Name) {
			where := ""
			if b.Namespace != "" {
				where = " in the namespace " + b.Namespace
			}
			return fmt.Errorf("the operator would change who is in the Group %q, which %s%s also binds", name, b, where)
		}
	}
	return nil
}

func (p *project) warnOfForeignGroup(g group, members sets.Set[string]) {
	if members.Len() > 0 {
		p.notef("warning: %s is somebody else's, so users will be bound directly and the project will report GroupConflict", g)
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		if g.Labels[key] == p.name {
			p.notef("warning: an operator with --adopt-label=%s would rewrite %s; to import its users, first annotate it with %s=%s",
				key, g, wellknown.AdoptAnnotation, p.name)
		}
	}
}
