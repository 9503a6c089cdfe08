package manifests

import (
	"bytes"
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"knockon.dev/knockon/e2e/harness"
)

const container = "spec.template.spec.containers[0]."

func example() Install { return Install{Name: "knockon", Namespace: DefaultNamespace} }

func withFiles(watches string, files map[string][]byte) Install {
	install := example()
	install.Config, install.ConfigFiles = watches, files
	return install
}

func parse(t rapid.TB, text string) []harness.Object {
	t.Helper()
	objects, err := harness.Parse(text)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return objects
}

func printed(t rapid.TB, install Install) string {
	t.Helper()
	var out strings.Builder
	if err := install.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func written(t rapid.TB, install Install) []harness.Object {
	t.Helper()
	return parse(t, printed(t, install))
}

func writtenKind(t rapid.TB, install Install, kind string) harness.Object {
	t.Helper()
	for _, object := range written(t, install) {
		if object.GetKind() == kind {
			return object
		}
	}
	t.Fatalf("no %s in the output", kind)
	return harness.Object{}
}

func identities(objects []harness.Object) (ids []string) {
	for _, object := range objects {
		ids = append(ids, object.GetKind()+" "+object.Key())
	}
	return ids
}

// mounted returns the files that the kubelet would give the container.
func mounted(t rapid.TB, install Install) map[string][]byte {
	t.Helper()
	deployment, config := writtenKind(t, install, "Deployment"), writtenKind(t, install, "ConfigMap")
	paths := deployment.Fields("spec.template.spec.volumes[0].configMap.items[*].path")
	files := map[string][]byte{}
	for i, key := range deployment.Fields("spec.template.spec.volumes[0].configMap.items[*].key") {
		if problems := validation.IsConfigMapKey(key); len(problems) > 0 {
			t.Fatalf("key %q: %s", key, problems)
		}
		content, isText, _ := unstructured.NestedString(config.Object, "data", key)
		if encoded, _, _ := unstructured.NestedString(config.Object, "binaryData", key); !isText {
			decoded, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil {
				t.Fatal(err)
			}
			content = string(decoded)
		}
		files[path.Join(deployment.Field(container+"volumeMounts[0].mountPath"), paths[i])] = []byte(content)
	}
	return files
}

func TestObjectsComeInAnOrderThatApplies(t *testing.T) {
	install := withFiles("/w.yaml", map[string][]byte{"/w.yaml": nil})
	install.Name, install.Namespace = "no", "123" // a boolean and a number, to careless YAML
	install.CRDs = []string{"projectquotas", "projectdefinitions", "projectquotas"}
	install.Rules = []Rule{{Namespace: "shop", Resource: "pods", Verbs: []string{"list"}}, {Resource: "nodes", Verbs: []string{"get"}}}
	want := []string{
		"CustomResourceDefinition projectdefinitions.knockon.dev", "CustomResourceDefinition projectquotas.knockon.dev",
		"Namespace 123", "ServiceAccount 123/no", "ClusterRole no", "ClusterRoleBinding no", "Role shop/no", "RoleBinding shop/no",
		"ConfigMap 123/no", "Deployment 123/no", "PodDisruptionBudget 123/no",
	}
	if diff := cmp.Diff(want, identities(written(t, install))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if labels := writtenKind(t, install, "Namespace").GetLabels(); len(labels) != 1 || labels["app.kubernetes.io/name"] != "knockon" {
		t.Errorf("a namespace that may be shared got the labels %v", labels)
	}
}

func TestOwnNamespaceIsRestricted(t *testing.T) {
	if level := writtenKind(t, example(), "Namespace").Label("pod-security.kubernetes.io/enforce"); level != "restricted" {
		t.Errorf("the enforced level is %q", level)
	}
}

func TestNoRulesGiveNoRoles(t *testing.T) {
	if out := printed(t, example()); strings.Contains(out, "rbac.authorization.k8s.io") {
		t.Errorf("RBAC in:\n%s", out)
	}
}

func TestPodFollowsTheFlags(t *testing.T) {
	const elect, metrics, probes = "--leader-elect", "--metrics-bind-address=:8080", "--health-probe-bind-address=:8081"
	type pod struct {
		Args, Ports    []string
		Replicas, Path string
	}
	for _, tc := range []struct {
		name string
		args []string
		want pod
	}{
		{"no flags get the defaults", nil, pod{[]string{"run", elect, metrics, probes}, []string{"8080", "8081"}, "2", "/readyz"}},
		{
			"ports follow the addresses",
			[]string{"--metrics-bind-address", "[::]:9000", "--health-probe-bind-address=:9001", elect},
			pod{[]string{"run", "--metrics-bind-address", "[::]:9000", "--health-probe-bind-address=:9001", elect}, []string{"9000", "9001"}, "2", "/readyz"},
		},
		{
			"what is off or on loopback has no port or probe",
			[]string{"--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:1"},
			pod{[]string{"run", "--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:1", elect}, nil, "2", ""},
		},
		{
			"no leader election means one replica",
			[]string{"--leader-elect=false"},
			pod{[]string{"run", "--leader-elect=false", metrics, probes}, []string{"8080", "8081"}, "1", "/readyz"},
		},
		{
			"text survives YAML and the kubelet",
			[]string{`--field=a=b["c"]: #d` + "\n---", "--x=$(HOME)$$", "--y=${z}"},
			pod{[]string{"run", `--field=a=b["c"]: #d` + "\n---", "--x=$$(HOME)$$$$", "--y=${z}", elect, metrics, probes}, []string{"8080", "8081"}, "2", "/readyz"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			install := example()
			install.Args = tc.args
			d := writtenKind(t, install, "Deployment")
			got := pod{d.Fields(container + "args[*]"), d.Fields(container + "ports[*].containerPort"), d.Field("spec.replicas"), d.Field(container + "readinessProbe.httpGet.path")}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestInvalidInstallsPrintNothing(t *testing.T) {
	for want, edit := range map[string]func(*Install){
		`install name "Big"`:         func(i *Install) { i.Name = "Big" },
		"own ClusterRole":            func(i *Install) { i.Name = "admin" },
		`install namespace ""`:       func(i *Install) { i.Namespace = "" },
		"white space":                func(i *Install) { i.Image = "knockon " },
		`"widgets"`:                  func(i *Install) { i.CRDs = []string{"widgets"} },
		"--metrics-bind-address":     func(i *Install) { i.Args = []string{"--metrics-bind-address=8080"} },
		"neither true nor false":     func(i *Install) { i.Args = []string{"--leader-elect=maybe"} },
		"not valid UTF-8":            func(i *Install) { i.Args = []string{"\xff"} },
		"either a resource or a URL": func(i *Install) { i.Rules = []Rule{{Verbs: []string{"get"}}} },
		"an empty name":              func(i *Install) { i.Rules = []Rule{{Resource: "secrets", Names: []string{""}}} },
		"do not include":             func(i *Install) { i.Config = "/w.yaml" },
		"an absolute path":           func(i *Install) { *i = withFiles("w.yaml", map[string][]byte{"w.yaml": nil}) },
		"/t will not exist":          func(i *Install) { *i = withFiles("/w", map[string][]byte{"/w": []byte("- templates: /t")}) },
		"the largest file is /big":   func(i *Install) { *i = withFiles("/a", map[string][]byte{"/a": {1}, "/big": make([]byte, 1<<20)}) },
	} {
		t.Run(want, func(t *testing.T) {
			install := example()
			edit(&install)
			var out strings.Builder
			wantRefusal(t, install.Write(&out), want)
			if out.Len() > 0 {
				t.Errorf("printed %d bytes before failing", out.Len())
			}
		})
	}
}

func TestConfigKeepsItsLayout(t *testing.T) {
	long := strings.Repeat("d/", 150) + "x"
	files := map[string][]byte{}
	want := map[string][]byte{}
	for _, name := range []string{"prod/watches.yaml", "prod/t/a.yaml", "prod/t_a.yaml", "prod2/..x", "..y", "a b/é: #", "1/" + long, "2/" + long} {
		files["/home/me/"+name] = []byte(name)
		want["/etc/knockon/config/"+name] = []byte(name)
	}
	install := withFiles("/home/me/prod/watches.yaml", files)
	if diff := cmp.Diff(want, mounted(t, install)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if args := writtenKind(t, install, "Deployment").Fields(container + "args[*]"); !slices.Contains(args, "--config=/etc/knockon/config/prod/watches.yaml") {
		t.Errorf("the arguments %q do not name the mounted file", args)
	}
}

func TestConfigPathMayClimbAndComeBack(t *testing.T) {
	watches := []byte("\ufeff- {kind: A, templates: t.yaml}\r\n---\r\n- {kind: B, templates: [../prod/t.yaml]}\r\n")
	got := mounted(t, withFiles("/home/prod/w.yaml", map[string][]byte{"/home/prod/w.yaml": watches, "/home/prod/t.yaml": {}}))
	want := map[string][]byte{"/etc/knockon/config/prod/w.yaml": watches, "/etc/knockon/config/prod/t.yaml": {}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestConfigKeepsEveryByte(t *testing.T) {
	pieces := []string{"a", "a: b", " ", "\t", "\n", "\n", "\n", "\r\n", "---", "...", "# ", `"`, `\`, "é", "😀", "\ufeff", "\u0085", "\u00a0", "\u2028", "\x00", "\x7f", "\xff"}
	rapid.Check(t, func(t *rapid.T) {
		alphabet := pieces[:rapid.IntRange(7, len(pieces)).Draw(t, "alphabet")]
		content := strings.Join(rapid.SliceOf(rapid.SampledFrom(alphabet)).Draw(t, "content"), "")
		files := map[string][]byte{"/raw": []byte(content), "/framed": []byte("a" + content + "z\n")}
		got := mounted(t, withFiles("/raw", files))
		for name, want := range files {
			if !bytes.Equal(got["/etc/knockon/config"+name], want) {
				t.Fatalf("%q became %q", want, got["/etc/knockon/config"+name])
			}
		}
	})
}

func TestOnlyAChangedConfigRollsThePods(t *testing.T) {
	podTemplate := func(folder, template string) string {
		install := withFiles(folder+"/w.yaml", map[string][]byte{folder + "/w.yaml": []byte("[]"), folder + "/t.yaml": []byte(template)})
		return writtenKind(t, install, "Deployment").Field("spec.template.metadata.annotations")
	}
	if podTemplate("/a", "one") == podTemplate("/a", "two") {
		t.Error("an edited template leaves the pods as they are")
	}
	if podTemplate("/a", "one") != podTemplate("/b/c", "one") {
		t.Error("the same config in another folder rolls the pods")
	}
}

func TestLargeConfigAsksForServerSideApply(t *testing.T) {
	for size, want := range map[int]bool{200 << 10: false, 300 << 10: true} {
		out := printed(t, withFiles("/w", map[string][]byte{"/w": bytes.Repeat([]byte("a"), size)}))
		if got := strings.Contains(out, "--server-side"); got != want {
			t.Errorf("%d bytes: hint is %t, want %t", size, got, want)
		}
	}
}

func TestTwoInstallsShareOnlyTheNamespace(t *testing.T) {
	seen := map[string]int{}
	selectors := map[string]bool{}
	for _, name := range []string{"a", "a-config"} {
		install := withFiles("/w", map[string][]byte{"/w": nil})
		install.Name = name
		install.Rules = []Rule{{Namespace: "shop", Resource: "pods", Verbs: []string{"list"}}, {Resource: "nodes", Verbs: []string{"get"}}}
		for _, id := range identities(written(t, install)) {
			seen[id]++
		}
		selectors[writtenKind(t, install, "Deployment").Field("spec.selector")] = true
	}
	maps.DeleteFunc(seen, func(_ string, count int) bool { return count == 1 })
	if diff := cmp.Diff(map[string]int{"Namespace knockon-system": 2}, seen); diff != "" || len(selectors) != 2 {
		t.Errorf("selectors %v; shared objects (-want +got):\n%s", selectors, diff)
	}
}
