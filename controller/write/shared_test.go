package write

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"knockon.dev/knockon/internal/wellknown"
)

func yamlMap(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	if err := utilyaml.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestOwnershipShowsDrift(t *testing.T) {
	const port = `'k:{"port":80,"protocol":"TCP"}'`
	for _, c := range []struct {
		name                         string
		desired, live, owned, theirs string
		inForce                      bool
	}{
		{name: "a value that the server rewrote is still ours", inForce: true,
			desired: `{cpu: 1000m}`, live: `{cpu: "1"}`, owned: `{f:cpu: {}}`},
		{name: "a value that somebody changed is not",
			desired: `{a: 1, b: 2}`, live: `{a: 1, b: 3}`, owned: `{f:a: {}}`},
		{name: "nor is the last one of a map",
			desired: `{data: {a: x}}`, live: `{data: {a: z}}`, owned: `{f:data: {}}`},
		{name: "an atomic map may have defaults and quantities", inForce: true,
			desired: `{ref: {divisor: 1}}`, live: `{ref: {divisor: "1", apiVersion: v1}}`, owned: `{f:ref: {}}`},
		{name: "an item may leave out part of its key, and have neighbours", inForce: true,
			desired: `{ports: [{port: 80}]}`, live: `{ports: [{port: 22, protocol: TCP}, {port: 80, protocol: TCP}]}`,
			owned: `{f:ports: {` + port + `: {.: {}, f:port: {}}}}`},
		{name: "a changed field of an item is drift",
			desired: `{ports: [{port: 80, name: a}]}`, live: `{ports: [{port: 80, protocol: TCP, name: b}]}`,
			owned: `{f:ports: {` + port + `: {.: {}, f:port: {}}}}`},
		{name: "a removed member of a set is drift",
			desired: `{set: [a, b]}`, live: `{set: [a]}`, owned: `{f:set: {'v:"a"': {}}}`},
		{name: "an empty list needs no owner", inForce: true,
			desired: `{env: []}`, live: `{}`, owned: `{}`},
		{name: "items that others add to it are theirs", inForce: true,
			desired: `{env: []}`, live: `{env: [{name: A}]}`, owned: `{}`, theirs: `{f:env: {'k:{"name":"A"}': {}}}`},
		{name: "an empty list that is replaced whole is drift",
			desired: `{subjects: []}`, live: `{subjects: [{name: user1}]}`, owned: `{}`, theirs: `{f:subjects: {}}`},
		{name: "so is an empty selector that is narrowed",
			desired: `{spec: {selector: {}}}`, live: `{spec: {selector: {a: b}}}`, owned: `{f:spec: {f:other: {}}}`, theirs: `{f:spec: {f:selector: {}}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			whole := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{
				"managedFields": []any{map[string]any{"fieldsV1": yamlMap(t, c.theirs)}},
			}}}
			o := ownership{takenWhole: func(path []string) bool { return holdsWhole(whole, path) }}
			owned := yamlMap(t, c.owned)
			owned["f:metadata"] = fieldSet{} // as every real set has
			if got := o.lost(owned, yamlMap(t, c.desired), yamlMap(t, c.live), fieldPath{}) == nil; got != c.inForce {
				t.Errorf("in force: %t, want %t", got, c.inForce)
			}
		})
	}
}

func TestOnlyAnApplyToTheObjectItselfMakesItOurs(t *testing.T) {
	for entry, want := range map[string]bool{
		`manager: knockon, operation: Apply`:                      true,
		`manager: knockon, operation: Update`:                     false,
		`manager: knockon, operation: Apply, subresource: status`: false,
		`manager: other, operation: Apply`:                        false,
	} {
		obj := &unstructured.Unstructured{Object: yamlMap(t, `metadata: {managedFields: [{`+entry+`, fieldsV1: {f:data: {}}}]}`)}
		if got := AppliedBy("knockon", obj); got != want {
			t.Errorf("%s: got %t, want %t", entry, got, want)
		}
	}
}

func TestTheDigestFollowsAllButASecretsValues(t *testing.T) {
	for _, c := range []struct {
		name, kind, a, b string
		same             bool
	}{
		{"a ConfigMap's value counts", "ConfigMap", `data: {a: x}`, `data: {a: z}`, false},
		{"a Secret's value does not", "Secret", `data: {a: eA==}`, `stringData: {a: z}`, true},
		{"a Secret's key does", "Secret", `stringData: {a: x}`, `stringData: {b: x}`, false},
		{"nulls, status and the server's metadata do not", "ConfigMap", `data: null, status: {a: b}, metadata: {generation: 2}`, `metadata: {}`, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var digests []string
			for _, body := range []string{c.a, c.b} {
				obj := &unstructured.Unstructured{Object: yamlMap(t, `{apiVersion: v1, kind: `+c.kind+`, `+body+`}`)}
				if err := prepare(obj); err != nil {
					t.Fatal(err)
				}
				digests = append(digests, obj.GetAnnotations()[wellknown.AppliedAnnotation])
			}
			if same := len(slices.Compact(digests)) == 1; same != c.same {
				t.Errorf("same digest: %t, want %t", same, c.same)
			}
		})
	}
}

func TestASecretIsSentAsItWillBeStored(t *testing.T) {
	secret := &unstructured.Unstructured{Object: yamlMap(t, `{data: {wrapped: "d3Jh\ncHBlZA==\n", both: eA==, bad: "*"}, stringData: {both: z}}`)}
	storeAsServerWould(secret)
	if diff := cmp.Diff(yamlMap(t, `data: {wrapped: d3JhcHBlZA==, both: eg==, bad: "*"}`), secret.Object); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyMapsThatAreAllOursAreEmptiedByPatch(t *testing.T) {
	for _, c := range []struct{ name, desired, live, owned, want string }{
		{"a map of ours", `{tags: {}, size: 2}`, `{tags: {a: b}, size: 1}`, `{f:tags: {f:a: {}}, f:size: {}}`, `{tags: {a: null}}`},
		{"a map with somebody else's key", `{tags: {}}`, `{tags: {a: b, theirs: c}}`, `{f:tags: {f:a: {}}}`, ``},
		{"a map that keeps a key", `{tags: {a: b}}`, `{tags: {a: b, c: d}}`, `{f:tags: {f:a: {}, f:c: {}}}`, ``},
		{"a map in a list that others share", `{ports: [{name: a, tags: {}}]}`, `{ports: [{name: theirs}, {name: a, tags: {a: b}}]}`,
			`{f:ports: {'k:{"name":"a"}': {f:name: {}, f:tags: {f:a: {}}}}}`, `{ports: [{name: theirs}, {name: a, tags: {}}]}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, _ := emptyingPatch(yamlMap(t, c.owned), yamlMap(t, c.desired), yamlMap(t, c.live)).(map[string]any)
			if diff := cmp.Diff(yamlMap(t, c.want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
