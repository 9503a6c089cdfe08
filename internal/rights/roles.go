package rights

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"knockon.dev/knockon/manifests"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

type policyRule struct {
	APIGroups       []string `json:"apiGroups"`
	Resources       []string `json:"resources"`
	ResourceNames   []string `json:"resourceNames"`
	NonResourceURLs []string `json:"nonResourceURLs"`
	Verbs           []string `json:"verbs"`
}

// TemplateRoles adds what it takes to create the roles and bindings among
// templates, in namespaces (nil: all). Without `escalate`, one may create only a
// role whose rights one holds; and one may bind such a role, or one that `bind` names.
func (b *Builder) TemplateRoles(templates []*watches.Template, namespaces []string) {
	held := map[string]bool{} // by "Kind/name"; the name is empty if computed
	for _, t := range templates {
		if t.Kind.Group == rbacGroup && (t.Kind.Name == "Role" || t.Kind.Name == "ClusterRole") {
			held[t.Kind.Name+"/"+fixedText(t, "metadata", "name")] = b.holdRules(t, namespaces)
		}
	}
	for _, t := range templates {
		if t.Kind.Group != rbacGroup || !strings.HasSuffix(t.Kind.Name, "Binding") {
			continue
		}
		switch kind, name := fixedText(t, "roleRef", "kind"), fixedText(t, "roleRef", "name"); {
		case held[kind+"/"+name]:
		case kind == "" || name == "":
			b.Warn(fmt.Sprintf("%s: the roleRef is computed; grant Knockon `bind` on the roles that it may name", t.Origin))
		default:
			b.add(schema.Resource{Namespaced: t.Kind.Name == "RoleBinding"}, placeOf(t, namespaces), bind("", strings.ToLower(kind)+"s", name))
		}
	}
}

// holdRules reports whether all the role's rules could be granted.
func (b *Builder) holdRules(t *watches.Template, namespaces []string) bool {
	if rule, fixed := t.Fixed("aggregationRule"); fixed && rule != nil {
		b.Warn(fmt.Sprintf("%s: creating an aggregated ClusterRole takes every right, or `escalate` on it, which is never granted to Knockon; grant it yourself", t.Origin))
		return false
	}
	var rules []policyRule
	value, fixed := t.Fixed("rules")
	encoded, err := json.Marshal(value)
	if !fixed || err != nil || json.Unmarshal(encoded, &rules) != nil {
		b.Warn(fmt.Sprintf("%s: the rules are computed; grant Knockon every right that the role may hold", t.Origin))
		return false
	}
	scope, complete := schema.Resource{Namespaced: t.Kind.Name == "Role"}, true
	for _, rule := range rules {
		if slices.Contains(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*") || slices.Contains(rule.Verbs, "escalate") {
			b.Warn(fmt.Sprintf("%s: a rule has a wildcard or `escalate`, which is never granted to Knockon; spell the rights out", t.Origin))
			complete = false
			continue
		}
		for _, url := range rule.NonResourceURLs {
			b.rules = append(b.rules, manifests.Rule{NonResourceURL: url, Verbs: rule.Verbs})
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				b.add(scope, placeOf(t, namespaces), manifests.Rule{Group: group, Resource: resource, Names: rule.ResourceNames, Verbs: rule.Verbs})
			}
		}
	}
	return complete
}

func placeOf(t *watches.Template, namespaces []string) []string {
	if t.FixedNamespace != "" {
		return []string{t.FixedNamespace}
	}
	return namespaces
}

func fixedText(t *watches.Template, key ...string) string {
	value, _ := t.Fixed(key...)
	text, _ := value.(string)
	return text
}
