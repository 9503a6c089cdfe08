package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// o writes an object as one line of YAML. Its key is "name" or "namespace/name",
// and may go on with more metadata after a comma.
func o(kind, key, body string) string {
	key, more, _ := strings.Cut(key, ",")
	namespace, name, namespaced := strings.Cut(key, "/")
	if !namespaced {
		namespace, name = "", namespace
	}
	return fmt.Sprintf("{kind: %s, metadata: {namespace: %q, name: %q,%s}, %s}", kind, namespace, name, more, body)
}

func hard(key, amounts string) string { return o("ResourceQuota", key, "spec: {hard: {"+amounts+"}}") }

func bind(key, role string, subjects ...string) string {
	return o("RoleBinding", key, "roleRef: {kind: ClusterRole, name: "+role+"}, subjects: ["+strings.Join(subjects, ",")+"]")
}

func user(name string) string { return fmt.Sprintf("{kind: User, name: %q}", name) }
func team(name string) string { return fmt.Sprintf("{kind: Group, name: %q}", name) }

const (
	bot   = "{kind: ServiceAccount, name: bot}"
	owned = ", ownerReferences: [{kind: Tenant, name: t}]"
)

// worldOf also holds the namespaces that the objects are in.
func worldOf(t *testing.T, openshift bool, objects ...string) *world {
	w := &world{openshift: openshift, items: parseItems(t, strings.Join(objects, "\n---\n"))}
	for _, it := range w.items {
		if _, ok := w.find("Namespace", "", it.Namespace); !ok && it.Namespace != "" {
			w.set(newItem("Namespace", "", it.Namespace), true)
		}
	}
	return w
}

// specs returns the spec of each printed object, by name, as one line.
func specs(t *testing.T, stdout string) map[string]string {
	found := map[string]string{}
	for document := range strings.SplitSeq(stdout, "\n---\n") {
		var it struct {
			Metadata struct{ Name string }
			Spec     any
		}
		if err := yaml.Unmarshal([]byte(document), &it); err != nil {
			t.Fatal(err)
		}
		if it.Metadata.Name != "" {
			found[it.Metadata.Name] = strings.ReplaceAll(fmt.Sprint(it.Spec), "map[", "[")
		}
	}
	return found
}

func TestOutput(t *testing.T) {
	w := worldOf(t, false,
		o("Namespace", `a, annotations: {openshift.io/display-name: Map tiles, openshift.io/requester: ann, other: x}`, ""),
		hard("a/small", "memory: 1Gi, pods: 20"), hard("b/default", "memory: 1073741824, pods: 20"),
		bind("a/owners", "admin", user("bea"), user("ann")), bind("a/a-member", "edit", team("oidc:maps")), bind("a/ci", "edit", bot))
	const want = `apiVersion: knockon.dev/v1beta1
kind: ProjectQuota
metadata:
  name: small
spec:
  resourceQuota:
    hard:
      memory: 1Gi
      pods: "20"
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: a
spec:
  description: Map tiles
  requester: ann
  admins:
    - ann
    - bea
  groups:
    members:
      - oidc:maps
  namespaceAnnotations:
    other: x
  quota:
    quotaName: small
  replaces:
    - kind: ResourceQuota
      name: small
    - kind: RoleBinding
      name: owners
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: b
spec:
  quota:
    quotaName: small
`
	stdout, stderr, err := w.run(t, Options{Namespaces: []string{"b", "a", "b"}})
	if diff := cmp.Diff(want, stdout); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
	if !strings.Contains(stderr, `a: left alone: RoleBinding "ci": it binds the ServiceAccount "bot"`) {
		t.Errorf("stderr:\n%s", stderr)
	}

	stdout, _, err = w.run(t, Options{AdoptCommands: true, Protected: func(name string) bool { return name == "b" }})
	if want := "kubectl annotate namespace a knockon.dev/adopt=a --overwrite\n"; err != nil || stdout != want {
		t.Errorf("got %q, %v; want %q", stdout, err, want)
	}
}

func TestOneNamespace(t *testing.T) {
	const skipped = ""
	scoped := func(key string) string {
		return o("ResourceQuota", key, "spec: {hard: {pods: 1}, scopes: [BestEffort]}")
	}
	ceiling := func(key, kind string) string {
		return o("LimitRange", key, "spec: {limits: [{type: "+kind+", max: {cpu: 1}}]}")
	}
	ourGroup := o("Group", "a-admin, ownerReferences: [{kind: ProjectDefinition, name: a}]", "users: [ann]")

	for _, tc := range []struct {
		name       string
		openshift  bool
		objects    []string
		spec, note string
	}{
		{"an empty namespace is an empty project", false, []string{o("Namespace", "a", "")}, "[]", ""},
		{"quotas merge into the lowest limits", false, []string{hard("a/default", "pods: 5, cpu: 1"), hard("a/more", "pods: 3, secrets: 9")},
			"[quota:[quotaDefinition:[resourceQuota:[hard:[cpu:1 pods:3 secrets:9]]]] replaces:[[kind:ResourceQuota name:more]]]", ""},
		{"a quota for all is preferred to a scoped one", false, []string{scoped("a/best"), hard("a/main", "pods: 5")},
			"[quota:[quotaDefinition:[resourceQuota:[hard:[pods:5]]]] replaces:[[kind:ResourceQuota name:main]]]", `left alone: ResourceQuota "best": its scopes differ`},
		{"a scoped default is kept", false, []string{scoped("a/default"), hard("a/all", "pods: 5")},
			"[quota:[quotaDefinition:[resourceQuota:[hard:[pods:1] scopes:[BestEffort]]]]]", `left alone: ResourceQuota "all"`},
		{"ranges merge unless they share a type", false, []string{ceiling("a/default", "Pod"), ceiling("a/b", "Pod"), ceiling("a/c", "Container")},
			"[quota:[quotaDefinition:[limitRange:[limits:[[max:[cpu:1] type:Pod] [max:[cpu:1] type:Container]]]]] replaces:[[kind:LimitRange name:c]]]", `left alone: LimitRange "b"`},
		{"another controller's quota stays", false, []string{hard("a/q"+owned, "pods: 1")}, "[]", `owned by Tenant "t"`},
		{"another controller's default stops the import", false, []string{hard("a/default"+owned, "pods: 1")}, skipped, `write over ResourceQuota "default"`},

		{"a custom role stays", false, []string{bind("a/x", "deployer", user("ann"))}, "[]", `ClusterRole "deployer" is not the role of a level`},
		{"a Role named admin is not the ClusterRole", false, []string{o("RoleBinding", "a/x", "roleRef: {kind: Role, name: admin}, subjects: ["+user("ann")+"]")}, "[]", `its Role "admin"`},
		{"a binding with a ServiceAccount stays whole", false, []string{bind("a/x", "edit", user("ann"), bot)}, "[]", "ServiceAccount"},
		{"a ServiceAccount under our name becomes a user", false, []string{bind("a/a-member", "edit", bot)}, "[members:[system:serviceaccount:a:bot]]", ""},
		{"our name with another level's role moves there", false, []string{bind("a/a-admin", "view", user("ann"))}, "[readers:[ann]]", ""},
		{"our name with a custom role stops the import", false, []string{bind("a/a-admin", "cluster-admin", user("ann"))}, skipped, `write over RoleBinding "a-admin"`},
		{"our name with nobody in it is no obstacle", false, []string{bind("a/a-admin", "cluster-admin")}, "[]", ""},
		{"a name that a definition refuses stays", false, []string{bind("a/x", "view", user("ann "))}, "[]", `"ann "`},

		{"a foreign Group is bound as it is", true, []string{o("Group", "a-admin", "users: [bea]"), bind("a/a-admin", "admin", team("a-admin"), user("ann"))},
			"[admins:[ann] groups:[admins:[a-admin]]]", "GroupConflict"},
		{"a Group that a label might hand over is warned of", true, []string{o("Group", "a-admin, labels: {old/project: a}", ""), bind("a/a-admin", "admin", team("a-admin"))},
			"[groups:[admins:[a-admin]]]", "--adopt-label=old/project"},
		{"a predecessor's Group becomes its users", true, []string{ourGroup, bind("a/a-admin", "admin", team("a-admin"))}, "[admins:[ann]]", ""},
		{"a Group that is bound elsewhere gains nobody", true, []string{bind("a/x", "admin", user("ann")), bind("z/y", "edit", team("a-admin"))},
			skipped, `RoleBinding "y" in the namespace z also binds`},
		{"a ServiceAccount is bound beside the Group", true, []string{bind("a/a-member", "edit", bot)}, "[members:[system:serviceaccount:a:bot]]", ""},
		{"so it adds nobody to a Group that is bound elsewhere", true, []string{bind("a/a-member", "edit", bot), bind("z/y", "edit", team("a-member"))},
			"[members:[system:serviceaccount:a:bot]]", ""},
		{"nobody gains access by leaving a Group that never counted them", true,
			[]string{strings.Replace(ourGroup, "[ann]", `["system:admin"]`, 1), bind("a/a-admin", "admin", team("a-admin"))}, skipped, `would bind "system:admin" directly`},

		{"Argo CD", false, []string{bind("a/a-admin, annotations: {argocd.argoproj.io/tracking-id: x}", "admin", user("ann"))},
			"[admins:[ann]]", `Argo CD tracks RoleBinding "a-admin", which Knockon will rewrite`},
		{"Helm", false, []string{bind("a/x, annotations: {meta.helm.sh/release-name: x}", "admin", user("ann"))},
			"[admins:[ann] replaces:[[kind:RoleBinding name:x]]]", `Helm tracks RoleBinding "x", which Knockon will delete`},
		{"Flux", false, []string{o("Namespace", "a, labels: {kustomize.toolkit.fluxcd.io/name: x}", "")}, "[]", "Flux tracks the namespace"},
		{"a retained namespace can be imported", false, []string{o("Namespace", "a, labels: {knockon.dev/project: a}", "")}, "[]", "stop that first"},
		{"labels and annotations are kept, but for the reserved", false, []string{o("Namespace",
			"a, labels: {pod-security.kubernetes.io/enforce: restricted, kubernetes.io/metadata.name: a, knockon.dev/quota: q}, annotations: {knockon.dev/adopt: a, openshift.io/node-selector: ''}", "")},
			"[namespaceAnnotations:[openshift.io/node-selector:] namespaceLabels:[pod-security.kubernetes.io/enforce:restricted]]", ""},
		{"other programs' records are not", false, []string{o("Namespace",
			"a, labels: {olm.operatorgroup.uid/1: ''}, annotations: {openshift.io/sa.scc.uid-range: 1000/10, kubectl.kubernetes.io/last-applied-configuration: x}", "")},
			"[]", "maintain: kubectl.kubernetes.io/last-applied-configuration, olm.operatorgroup.uid/1, openshift.io/sa.scc.uid-range"},
		{"a terminating namespace", false, []string{o("Namespace", `a, deletionTimestamp: "2024-01-01T00:00:00Z"`, "")}, skipped, "terminating"},
		{"another controller's namespace", false, []string{o("Namespace", "a"+owned, "")}, skipped, "owned by Tenant"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			stdout, stderr, err := worldOf(t, tc.openshift, tc.objects...).run(t, Options{Namespaces: []string{"a"}})
			if (err != nil) != (tc.spec == skipped) {
				t.Errorf("error: %v", err)
			}
			if got := specs(t, stdout)["a"]; got != tc.spec {
				t.Errorf("spec:\n got %s\nwant %s", got, tc.spec)
			}
			if !strings.Contains(stderr, tc.note) || tc.note == "" && strings.HasPrefix(stderr, "a: ") {
				t.Errorf("want the note %q, got:\n%s", tc.note, stderr)
			}
		})
	}
}

func TestQuotaNames(t *testing.T) {
	long := strings.Repeat("x", 62)
	existing := func(name, spec string) string { return o("ProjectQuota", name, "spec: "+spec) }
	for _, tc := range []struct {
		name    string
		objects []string
		want    string // the new quotas, then each definition's
	}{
		{"the most common name wins", []string{hard("a/tier", "cpu: 1"), hard("b/other", "cpu: 1000m"), hard("c/tier", "cpu: 1")}, "+tier tier tier tier"},
		{"limits that nobody shares are inline", []string{hard("a/q", "cpu: 1"), hard("b/q", "cpu: 2")}, "inline inline"},
		{"the larger tier keeps a contested name",
			[]string{hard("a/q", "cpu: 1"), hard("b/q", "cpu: 1"), hard("c/q", "cpu: 2"), hard("d/q", "cpu: 2"), hard("e/q", "cpu: 2")}, "+q +q-2 q-2 q-2 q q q"},
		{"names that say nothing give way to the limits",
			[]string{hard("a/default", "requests.cpu: 2, limits.memory: 4Gi, pods: 9"), hard("b/b-quota", "requests.cpu: 2, limits.memory: 4Gi, pods: 9")},
			"+cpu-2-memory-4gi cpu-2-memory-4gi cpu-2-memory-4gi"},
		{"a long name is cut", []string{hard("a/"+long+"-long", "cpu: 1"), hard("b/"+long+"-long", "cpu: 1")}, "+" + long + " " + long + " " + long},
		{"a quota of other content keeps its name",
			[]string{existing("q", "{resourceQuota: {hard: {cpu: 9}}}"), hard("a/q", "cpu: 1"), hard("b/q", "cpu: 1")}, "+q-2 q-2 q-2"},
		{"a name that a project waits for is not used",
			[]string{o("ProjectDefinition", "z", "spec: {quota: {quotaName: q}}"), hard("a/q", "cpu: 1"), hard("b/q", "cpu: 1")}, "+q-2 q-2 q-2"},
		{"an equal quota is used again, though the server has filled in defaults",
			[]string{
				existing("old", "{resourceQuota: {hard: {cpu: 0.5}}, limitRange: {limits: [{type: Container, max: {cpu: 1}}]}}"), hard("a/q", "cpu: 500m"),
				o("LimitRange", "a/l", "spec: {limits: [{type: Container, max: {cpu: 1}, default: {cpu: 1}, defaultRequest: {cpu: 1}}]}"),
			}, "old"},
		{"a quota that is being deleted is not used",
			[]string{existing(`old, deletionTimestamp: "2024-01-01T00:00:00Z"`, "{resourceQuota: {hard: {cpu: 1}}}"), hard("a/q", "cpu: 1")}, "inline"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			stdout, _, err := worldOf(t, false, tc.objects...).run(t, Options{})
			var got []string
			for _, it := range parseItems(t, stdout) {
				switch name := it.Spec.Quota.QuotaName; {
				case it.Kind == "ProjectQuota":
					got = append(got, "+"+it.Name)
				case name == "":
					got = append(got, "inline")
				default:
					got = append(got, name)
				}
			}
			if err != nil || !slices.Equal(got, strings.Fields(tc.want)) {
				t.Errorf("got %s, %v; want %s", got, err, tc.want)
			}
		})
	}
}

func TestChoosingNamespaces(t *testing.T) {
	w := worldOf(t, false, o("Namespace", "a, labels: {tenant: x}", ""), o("Namespace", "b", ""), o("ProjectDefinition", "b", ""))
	for _, tc := range []struct {
		name    string
		opts    Options
		printed int
		says    string
		fails   bool
	}{
		{"by label", Options{Selector: "tenant"}, 1, "Definitions: 1", false},
		{"a project needs no import", Options{Namespaces: []string{"b"}}, 0, "a project already", false},
		{"a protected namespace", Options{Namespaces: []string{"a"}, Protected: func(string) bool { return true }}, 0, "protected", true},
		{"a missing namespace", Options{Namespaces: []string{"a", "typo"}}, 0, `not found: "typo"`, true},
		{"a selector that matches nothing", Options{Selector: "tenant=y"}, 0, "no namespace matches", true},
		{"a bad selector", Options{Selector: "a in"}, 0, `selector "a in"`, true},
		{"both ways", Options{Namespaces: []string{"a"}, Selector: "tenant"}, 0, "either", true},
		{"neither way", Options{Namespaces: []string{}}, 0, "either", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			stdout, stderr, err := w.run(t, tc.opts)
			if len(parseItems(t, stdout)) != tc.printed || (err != nil) != tc.fails || !strings.Contains(fmt.Sprint(stderr, err), tc.says) {
				t.Errorf("error: %v\n%s%s", err, stderr, stdout)
			}
		})
	}
}

func TestWhatCannotBeReadIsNotTakenForAbsent(t *testing.T) {
	notFound := apierrors.NewNotFound(schema.GroupResource{}, "")
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	for _, tc := range []struct {
		resource string
		answer   error
		says     string
		fails    bool
	}{
		{"projectquotas", notFound, "Definitions: 1", false},
		{"projectdefinitions", notFound, "Definitions: 1", false},
		{"groups", forbidden, "Groups were not checked", false},
		{"groups", apierrors.NewServiceUnavailable("down"), "list groups.user.openshift.io", true},
		{"projectquotas", forbidden, "list projectquotas", true},
		{"projectdefinitions", forbidden, "list projectdefinitions", true},
		{"resourcequotas", forbidden, "list resourcequotas", true},
		{"limitranges", forbidden, "list limitranges", true},
		{"rolebindings", forbidden, "list rolebindings", true},
		{"clusterrolebindings", forbidden, "list clusterrolebindings", true},
	} {
		t.Run(tc.resource+" "+string(apierrors.ReasonForError(tc.answer)), func(t *testing.T) {
			client := worldOf(t, true, o("Namespace", "a", "")).client(t)
			failList(client, tc.resource, tc.answer)
			var stderr strings.Builder
			err := Run(t.Context(), client, Options{Namespaces: []string{"a"}}, io.Discard, &stderr)
			if (err != nil) != tc.fails || !strings.Contains(fmt.Sprint(&stderr, err), tc.says) {
				t.Errorf("error: %v\n%s", err, &stderr)
			}
		})
	}
}
