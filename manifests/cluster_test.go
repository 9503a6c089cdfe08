package manifests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func withCRDs(t *testing.T) *harness.T {
	t.Helper()
	h := harness.New(t)
	var out strings.Builder
	h.Must(WriteCRDs(&out, "projectdefinitions", "projectquotas"))
	h.Must(h.Cluster.Apply(t.Context(), out.String()))
	return h
}

func resource(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: knockon.dev/v1beta1\nkind: %s\nmetadata: {name: %q}\nspec: %s\n", kind, name, spec)
}

func definition(spec string) string { return resource("ProjectDefinition", "atlas", spec) }
func quota(spec string) string      { return resource("ProjectQuota", "small", spec) }

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("accepted; want a refusal that says %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the refusal does not say %q: %v", word, err)
		}
	}
}

func TestServerKeepsValidSpecsAsWritten(t *testing.T) {
	h := withCRDs(t)
	for name, text := range map[string]string{
		"an empty definition":      definition(`{}`),
		"an empty quota":           quota(`{}`),
		"the longest names":        resource("ProjectDefinition", strings.Repeat("a", 63), `{quota: {quotaName: `+strings.Repeat("b", 63)+`}}`),
		"a quota name with a dot":  resource("ProjectQuota", "tier.1", `{}`),
		"users in every shape":     definition(`{admins: [a, a, "Jane Doe", "oidc:é@example.com", "CN=x,O=y", "system:serviceaccount:ci:bot"]}`),
		"labels near the reserved": definition(`{namespaceLabels: {a.knockon.dev/x: "", kubernetes.io/name: A_b.c}}`),
		"an inline quota":          definition(`{quota: {quotaDefinition: {resourceQuota: {hard: {cpu: 0.5}}, limitRange: {limits: []}}}}`),
		"every field of a definition": definition(`{description: Map tiles, requester: owner@example.com,
			admins: [user1], members: [user2], readers: [], groups: {admins: [], members: ["oidc:maps"], readers: [all]},
			namespaceLabels: {team: maps}, namespaceAnnotations: {Example.com/Note: "any\ntext"},
			quota: {quotaName: small, overrides: {requests.cpu: "4"}},
			dependsOn: [{apiVersion: billing.example.com/v1, kind: Account, namespace: finance, name: maps, condition: Ready}],
			replaces: [{kind: ResourceQuota, name: a}, {kind: LimitRange, name: b}, {kind: RoleBinding, name: "c:d"}],
			deletionPolicy: Delete, suspend: true}`),
		"every field of a quota": quota(`{description: For experiments,
			resourceQuota: {hard: {pods: 20}, scopes: [NotTerminating],
				scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}},
			limitRange: {limits: [{type: openshift.io/Image, max: {storage: 1Gi}},
				{type: Container, min: {cpu: 1m}, max: {cpu: 2}, default: {cpu: 1}, defaultRequest: {cpu: 0.5}, maxLimitRequestRatio: {cpu: 4}}]}}`),
	} {
		t.Run(name, func(t *testing.T) {
			sent := parse(t, strings.ReplaceAll(text, "\t", " "))[0]
			stored, err := h.Cluster.ApplyObject(t.Context(), sent)
			if err != nil {
				t.Fatal(err)
			}
			defer h.Delete(sent.GetKind(), sent.GetName())
			if diff := cmp.Diff(sent.Object["spec"], stored.Object["spec"]); diff != "" {
				t.Errorf("the server defaulted or pruned the spec (-sent +stored):\n%s", diff)
			}
		})
	}
}

func TestServerSideApplyCanEmptyEveryMap(t *testing.T) {
	h := withCRDs(t)
	for full, emptied := range map[string]string{
		`{admins: [user1]}`: `{}`,
		`{groups: {admins: [a]}, quota: {quotaName: small}}`:                                     `{groups: {}, quota: {}}`,
		`{namespaceLabels: {a: b}, namespaceAnnotations: {a: b}, quota: {overrides: {pods: 1}}}`: `{namespaceLabels: {}, namespaceAnnotations: {}, quota: {overrides: {}}}`,
		`{quota: {quotaDefinition: {resourceQuota: {hard: {pods: 1}}}}}`:                         `{quota: {quotaDefinition: {resourceQuota: {hard: {}}}}}`,
	} {
		for _, spec := range []string{full, emptied} {
			if _, err := h.Cluster.ApplyObject(t.Context(), parse(t, definition(spec))[0]); err != nil {
				t.Errorf("%s, then %s: %v", full, emptied, err)
			}
		}
		h.Delete("ProjectDefinition", "atlas")
	}
}

func TestServerRefusesInvalidSpecs(t *testing.T) {
	h := withCRDs(t)
	long := strings.Repeat("a", 64)
	for _, tc := range []struct {
		name, text string
		words      []string
	}{
		{"a project name with a dot", resource("ProjectDefinition", "a.b", `{}`), []string{"metadata.name"}},
		{"a long project name", resource("ProjectDefinition", long, `{}`), []string{"metadata.name", "63"}},
		{"a long quota name", resource("ProjectQuota", long, `{}`), []string{"metadata.name", "63"}},
		{"a quotaName that no quota can have", definition(`{quota: {quotaName: Small}}`), []string{"spec.quota.quotaName"}},
		{"an empty quotaName", definition(`{quota: {quotaName: ""}}`), []string{"spec.quota.quotaName"}},
		{"both ways to give a quota", definition(`{quota: {quotaName: small, quotaDefinition: {}}}`), []string{"spec.quota", "quotaName or quotaDefinition"}},
		{"one of our labels", definition(`{namespaceLabels: {a: b, knockon.dev/project: x}}`), []string{"spec.namespaceLabels", "reserved", "knockon.dev/project"}},
		{"the name label", definition(`{namespaceLabels: {kubernetes.io/metadata.name: x}}`), []string{"spec.namespaceLabels", "kubernetes.io/metadata.name is reserved"}},
		{"a label key with a space", definition(`{namespaceLabels: {"cost centre": x}}`), []string{"spec.namespaceLabels", "cost centre"}},
		{"a long label key", definition(`{namespaceLabels: {` + long + `: x}}`), []string{"spec.namespaceLabels", long}},
		{"a long label prefix", definition(`{namespaceLabels: {` + strings.Repeat("a", 254) + `/b: x}}`), []string{"spec.namespaceLabels"}},
		{"a label value with a space", definition(`{namespaceLabels: {team: "a b"}}`), []string{"spec.namespaceLabels.team"}},
		{"a long label value", definition(`{namespaceLabels: {team: ` + long + `}}`), []string{"spec.namespaceLabels.team", "63"}},
		{"one of our annotations", definition(`{namespaceAnnotations: {knockon.dev/adopt: x}}`), []string{"spec.namespaceAnnotations", "reserved", "knockon.dev/adopt"}},
		{"an annotation key with two slashes", definition(`{namespaceAnnotations: {a/b/c: x}}`), []string{"spec.namespaceAnnotations", "a/b/c"}},
		{"an empty user", definition(`{admins: [a, ""]}`), []string{"spec.admins[1]"}},
		{"a user after a space", definition(`{members: [" a"]}`), []string{"spec.members[0]"}},
		{"a user before a line break", definition(`{readers: ["a\n"]}`), []string{"spec.readers[0]"}},
		{"a user before a no-break space", definition(`{readers: ["a\u00a0"]}`), []string{"spec.readers[0]"}},
		{"an empty group", definition(`{groups: {members: [""]}}`), []string{"spec.groups.members[0]"}},
		{"replacing a Secret", definition(`{replaces: [{kind: Secret, name: a}]}`), []string{"spec.replaces[0].kind", "RoleBinding"}},
		{"replacing nothing by name", definition(`{replaces: [{kind: RoleBinding}]}`), []string{"spec.replaces[0].name"}},
		{"a dependency with no name", definition(`{dependsOn: [{apiVersion: v1, kind: ConfigMap}]}`), []string{"spec.dependsOn[0].name"}},
		{"an unknown deletion policy", definition(`{deletionPolicy: delete}`), []string{"spec.deletionPolicy", "Retain"}},
		{"an unknown scope", quota(`{resourceQuota: {scopes: [Sometimes]}}`), []string{"spec.resourceQuota.scopes[0]"}},
		{"an unknown type of limit", quota(`{limitRange: {limits: [{type: container}]}}`), []string{"spec.limitRange.limits[0].type"}},
	} {
		t.Run(tc.name, func(t *testing.T) { wantRefusal(t, h.TryApply(tc.text), tc.words...) })
	}
}

func TestServerChecksQuantities(t *testing.T) {
	h := withCRDs(t)
	for field, text := range map[string]string{
		"spec.resourceQuota.hard.cpu":                       quota(`{resourceQuota: {hard: {cpu: %s}}}`),
		"spec.limitRange.limits[0].default.cpu":             quota(`{limitRange: {limits: [{type: Container, default: {cpu: %s}}]}}`),
		"spec.quota.overrides.cpu":                          definition(`{quota: {quotaName: small, overrides: {cpu: %s}}}`),
		"spec.quota.quotaDefinition.resourceQuota.hard.cpu": definition(`{quota: {quotaDefinition: {resourceQuota: {hard: {cpu: %s}}}}}`),
	} {
		t.Run(field, func(t *testing.T) {
			for _, good := range []string{`20`, `"20"`, `0`, `0.5`, `"0.5"`, `".5"`, `1.5Gi`, `1000m`, `"1e3"`, `2E`, `10000000000000`} {
				if err := h.TryApply(fmt.Sprintf(text, good)); err != nil {
					t.Errorf("%s was refused: %v", good, err)
				}
			}
			for _, bad := range []string{`lots`, `""`, `1GB`, `1gi`, `"1 Gi"`, `"1e999999"`, `-1`, `-0.5`, `"-1"`, `-1Gi`, `true`, `false`, `[]`, `[1]`, `{}`, `{a: 1}`} {
				t.Run(bad, func(t *testing.T) { wantRefusal(t, h.TryApply(fmt.Sprintf(text, bad)), field) })
			}
		})
	}
}

func TestKubectlGetShowsStatus(t *testing.T) {
	h := withCRDs(t)
	const ready = `observedGeneration: 1, conditions: [{type: Ready, status: "False", reason: %s, message: why,
		observedGeneration: 1, lastTransitionTime: "2024-01-01T00:00:00Z"}]`
	status := func(reason, more string) string {
		return strings.Join(strings.Fields("status: {"+fmt.Sprintf(ready, reason)+more+"}"), " ")
	}
	h.Apply(quota(`{resourceQuota: {hard: {requests.cpu: 0.5, requests.memory: 1Gi}}}`))
	h.PatchStatus("ProjectQuota", "small", status("Updating", ", projects: 3, updated: 2, notUpdated: [{name: a, reason: b, message: c}]"))
	h.Apply(definition(`{quota: {quotaName: small}}`))
	h.PatchStatus("ProjectDefinition", "atlas", status("ApplyFailed", ""))

	table := strings.Join(strings.Fields(h.Succeeds(h.Kubectl("get", "knockon"))), " ")
	for _, row := range []string{"/small 0.5 1Gi 3 2 False Updating", "/atlas small False ApplyFailed"} {
		if !strings.Contains(table, row) {
			t.Errorf("no row %q in: %s", row, table)
		}
	}
	if got := h.Get("ProjectQuota", "small").Field("status.notUpdated[0].message"); got != "c" {
		t.Errorf("status.notUpdated[0].message = %q, want c", got)
	}
}

func TestInstallAppliesAndItsPodsAreAdmitted(t *testing.T) {
	h := harness.New(t)
	install := example()
	install.Name = h.Name("knockon")
	install.Config = "/src/watches.yaml"
	install.ConfigFiles = map[string][]byte{"/src/watches.yaml": []byte("[]\n"), "/src/a b/.é": {0xff}}
	install.Rules = []Rule{{Namespace: DefaultNamespace, Resource: "configmaps", Verbs: []string{"list"}}, {Resource: "nodes", Verbs: []string{"get"}}}
	for _, object := range written(t, install) {
		_, err := h.Cluster.ApplyObject(t.Context(), object)
		h.Must(err)
		if object.GetKind() != "Namespace" {
			h.DeleteAtEnd(object.GetKind(), object.Key())
		}
	}

	// The namespace enforces the restricted level, so no pod would exist that broke it.
	h.WaitField("Deployment", DefaultNamespace+"/"+install.Name, "status.replicas", "2")
	account := "system:serviceaccount:" + DefaultNamespace + ":" + install.Name
	h.WaitCan(account, "list", "configmaps", DefaultNamespace)
	h.WaitCan(account, "get", "nodes", "")
	h.WaitCannot(account, "list", "configmaps", "default")
}
