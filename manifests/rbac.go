package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Rule is a right that the operator needs: verbs on a resource, or on a
// NonResourceURL.
type Rule struct {
	Namespace       string // empty means cluster-wide
	Group, Resource string
	Names, Verbs    []string // no names means every object
	NonResourceURL  string
}

// role is a Role, or with no namespace a ClusterRole.
type role struct {
	Kind, Namespace string
	Rules           []policyRule
}

// policyRule is one entry in the rules of a role.
type policyRule struct {
	Group                         string
	Resources, Names, URLs, Verbs []string
}

// target is what a verb is allowed on. An empty namespace or name means all.
type target struct{ namespace, url, group, resource, name string }

func (t target) compare(other target) int {
	return cmp.Or(
		cmp.Compare(t.namespace, other.namespace),
		cmp.Compare(t.url, other.url),
		cmp.Compare(t.group, other.group),
		cmp.Compare(t.resource, other.resource),
		cmp.Compare(t.name, other.name),
	)
}

// grants holds the verbs that are allowed on each target.
type grants map[target][]string

// mergeRules returns roles that allow exactly what the rules allow, with
// nothing said twice. The ClusterRole comes first.
func mergeRules(rules []Rule) ([]role, error) {
	all := grants{}
	for _, rule := range rules {
		if err := all.add(rule); err != nil {
			return nil, err
		}
	}

	var roles []role
	for _, t := range slices.SortedFunc(maps.Keys(all), target.compare) {
		verbs := all.onlyOn(t)
		if len(verbs) == 0 {
			continue
		}
		if len(roles) == 0 || roles[len(roles)-1].Namespace != t.namespace {
			roles = append(roles, newRole(t.namespace))
		}
		roles[len(roles)-1].allow(t, verbs)
	}
	for i := range roles {
		roles[i].joinResources()
	}
	return roles, nil
}

func (g grants) add(rule Rule) error {
	var targets []target
	switch {
	case (rule.Resource == "") == (rule.NonResourceURL == ""):
		return fmt.Errorf("RBAC rule %+v needs either a resource or a URL", rule)
	case slices.Contains(rule.Names, ""):
		return fmt.Errorf("RBAC rule for %s has an empty name", rule.Resource)
	case rule.NonResourceURL != "":
		targets = []target{{url: rule.NonResourceURL}}
	case len(rule.Names) == 0:
		targets = []target{{namespace: rule.Namespace, group: rule.Group, resource: rule.Resource}}
	default:
		for _, name := range rule.Names {
			targets = append(targets, target{namespace: rule.Namespace, group: rule.Group, resource: rule.Resource, name: name})
		}
	}
	for _, t := range targets {
		g[t] = append(g[t], rule.Verbs...)
	}
	return nil
}

// onlyOn returns the verbs of t that no wider target has, in reading order.
func (g grants) onlyOn(t target) []string {
	anyName, anyNamespace, anyObject := t, t, t
	anyName.name = ""
	anyNamespace.namespace = ""
	anyObject.name, anyObject.namespace = "", ""

	verbs := slices.Compact(slices.SortedFunc(slices.Values(g[t]), compareVerbs))
	for _, wider := range []target{anyName, anyNamespace, anyObject} {
		if wider != t {
			verbs = slices.DeleteFunc(verbs, func(verb string) bool { return slices.Contains(g[wider], verb) })
		}
	}
	return verbs
}

var usualVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete"}

func compareVerbs(a, b string) int {
	rank := func(verb string) int {
		if i := slices.Index(usualVerbs, verb); i >= 0 {
			return i
		}
		return len(usualVerbs)
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b))
}

func newRole(namespace string) role {
	if namespace == "" {
		return role{Kind: "ClusterRole"}
	}
	return role{Kind: "Role", Namespace: namespace}
}

// allow adds a rule, or one more name to the rule for the same resource and verbs.
func (r *role) allow(t target, verbs []string) {
	rule := policyRule{Group: t.group, Resources: listOf(t.resource), Names: listOf(t.name), URLs: listOf(t.url), Verbs: verbs}
	for i, other := range r.Rules {
		if rule.Names != nil && other.Names != nil && other.like(rule) && slices.Equal(other.Resources, rule.Resources) {
			r.Rules[i].Names = append(r.Rules[i].Names, t.name)
			return
		}
	}
	r.Rules = append(r.Rules, rule)
}

// joinResources makes one rule of those that differ only in their resource.
func (r *role) joinResources() {
	var joined []policyRule
	for _, rule := range r.Rules {
		i := slices.IndexFunc(joined, func(other policyRule) bool { return other.like(rule) && slices.Equal(other.Names, rule.Names) })
		if i < 0 {
			joined = append(joined, rule)
		} else {
			joined[i].Resources = append(joined[i].Resources, rule.Resources...)
		}
	}
	r.Rules = joined
}

// like reports whether two rules agree in all but resources and names.
func (p policyRule) like(other policyRule) bool {
	return p.Group == other.Group && slices.Equal(p.URLs, other.URLs) && slices.Equal(p.Verbs, other.Verbs)
}

func listOf(s string) []string {
	if s == "" {
		return nil
	}
	return []string{s}
}
