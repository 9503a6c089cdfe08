package manifests

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestRulesAreMergedForReading(t *testing.T) {
	words := strings.Fields
	got, err := mergeRules([]Rule{
		{Namespace: "shop", Resource: "secrets", Names: words("b"), Verbs: words("watch get")},
		{Namespace: "shop", Resource: "secrets", Names: words("a"), Verbs: words("get watch")},
		{Namespace: "covered", Resource: "pods", Names: words("a"), Verbs: words("get")},
		{Resource: "services", Verbs: words("patch get")},
		{Resource: "pods", Verbs: words("patch")},
		{Resource: "pods", Verbs: words("get get")},
		{Group: "apps", Resource: "deployments", Verbs: words("get patch")},
		{Namespace: "shop", NonResourceURL: "/version", Verbs: words("get")},
	})
	want := []role{
		{Kind: "ClusterRole", Rules: []policyRule{
			{Resources: words("pods services"), Verbs: words("get patch")},
			{Group: "apps", Resources: words("deployments"), Verbs: words("get patch")},
			{URLs: words("/version"), Verbs: words("get")},
		}},
		{Kind: "Role", Namespace: "shop", Rules: []policyRule{{Resources: words("secrets"), Names: words("a b"), Verbs: words("get watch")}}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
}

func TestMergedRulesAllowExactlyTheSame(t *testing.T) {
	namespaces, groups, resources := []string{"", "one", "two"}, []string{"", "apps"}, []string{"pods", "secrets"}
	names, verbs := []string{"a", "system:b", "no"}, []string{"get", "list", "bind"}
	anyRule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{
			Namespace: rapid.SampledFrom(namespaces).Draw(t, "namespace"),
			Group:     rapid.SampledFrom(groups).Draw(t, "group"),
			Resource:  rapid.SampledFrom(resources).Draw(t, "resource"),
			Names:     rapid.SliceOfN(rapid.SampledFrom(names), 0, 2).Draw(t, "names"),
			Verbs:     rapid.SliceOfN(rapid.SampledFrom(verbs), 0, 3).Draw(t, "verbs"),
		}
	})
	allowed := func(rules []Rule) map[[5]string]bool {
		requests := map[[5]string]bool{}
		for _, rule := range rules {
			for _, namespace := range namespaces {
				for _, name := range append([]string{"other"}, names...) {
					for _, verb := range rule.Verbs {
						if (rule.Namespace == "" || rule.Namespace == namespace) && (len(rule.Names) == 0 || slices.Contains(rule.Names, name)) {
							requests[[5]string{namespace, rule.Group, rule.Resource, name, verb}] = true
						}
					}
				}
			}
		}
		return requests
	}

	rapid.Check(t, func(t *rapid.T) {
		install := example()
		install.Rules = rapid.SliceOf(anyRule).Draw(t, "rules")
		out := printed(t, install)
		merged := rulesIn(t, out)
		if diff := cmp.Diff(allowed(install.Rules), allowed(merged)); diff != "" {
			t.Fatalf("(-asked +granted):\n%s", diff)
		}
		install.Rules = rapid.Permutation(install.Rules).Draw(t, "shuffled")
		if diff := cmp.Diff(out, printed(t, install)); diff != "" {
			t.Fatalf("the order of the rules shows:\n%s", diff)
		}
	})
}

func rulesIn(t rapid.TB, text string) (rules []Rule) {
	words := func(list any) (items []string) {
		entries, _ := list.([]any)
		for _, entry := range entries {
			items = append(items, entry.(string))
		}
		return items
	}
	for _, object := range parse(t, text) {
		entries, _ := object.Object["rules"].([]any)
		for _, entry := range entries {
			rule := entry.(map[string]any)
			for _, resource := range words(rule["resources"]) {
				rules = append(rules, Rule{
					Namespace: object.GetNamespace(), Group: words(rule["apiGroups"])[0], Resource: resource,
					Names: words(rule["resourceNames"]), Verbs: words(rule["verbs"]),
				})
			}
		}
	}
	return rules
}
