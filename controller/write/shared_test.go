package write

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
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
		allOurs                      bool
	}{
		{name: "a value that the server rewrote is still ours", allOurs: true,
			desired: `{cpu: 1000m}`, live: `{cpu: "1"}`, owned: `{f:cpu: {}}`},
		{name: "a value that somebody changed is not",
			desired: `{a: 1, b: 2}`, live: `{a: 1, b: 3}`, owned: `{f:a: {}}`},
		{name: "nor is the last one of a map",
			desired: `{data: {a: x}}`, live: `{data: {a: z}}`, owned: `{f:data: {}}`},
		{name: "an atomic map may have defaults and quantities", allOurs: true,
			desired: `{ref: {divisor: 1}}`, live: `{ref: {divisor: "1", apiVersion: v1}}`, owned: `{f:ref: {}}`},
		{name: "an item may leave out part of its key, and have neighbours", allOurs: true,
			desired: `{ports: [{port: 80}]}`, live: `{ports: [{port: 22, protocol: TCP}, {port: 80, protocol: TCP}]}`,
			owned: `{f:ports: {` + port + `: {.: {}, f:port: {}}}}`},
		{name: "a changed field of an item is drift",
			desired: `{ports: [{port: 80, name: a}]}`, live: `{ports: [{port: 80, protocol: TCP, name: b}]}`,
			owned: `{f:ports: {` + port + `: {.: {}, f:port: {}}}}`},
		{name: "a key may be an integer that a float64 cannot hold, or a zero that is not stored", allOurs: true,
			desired: `{items: [{id: 9007199254740993}, {id: 0}]}`, live: `{items: [{id: 9007199254740993}, {}]}`,
			owned: `{f:items: {'k:{"id":9007199254740993}': {f:id: {}}, 'k:{"id":0}': {f:id: {}}}}`},
		{name: "so may a member of a set", allOurs: true,
			desired: `{set: [1, 20000000]}`, live: `{set: [1, 7, 20000000]}`, owned: `{f:set: {'v:1': {}, 'v:20000000': {}}}`},
		{name: "a removed member of a set is drift",
			desired: `{set: [a, b]}`, live: `{set: [a]}`, owned: `{f:set: {'v:"a"': {}}}`},
		{name: "an empty list needs no owner", allOurs: true,
			desired: `{env: []}`, live: `{}`, owned: `{}`},
		{name: "items that others add to it are theirs", allOurs: true,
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
			isAtomic := func(path fieldpath.Path) bool { return ownedAtomically(whole, path) }
			owned := yamlMap(t, c.owned)
			owned["f:metadata"] = map[string]any{} // as every real set has
			if got := firstUnowned(leavesOf(owned), yamlMap(t, c.desired), yamlMap(t, c.live), fieldpath.Path{}, isAtomic) == nil; got != c.allOurs {
				t.Errorf("all ours: %t, want %t", got, c.allOurs)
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
	normalizeSecret(secret)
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
			got, _ := emptyingPatch(leavesOf(yamlMap(t, c.owned)), yamlMap(t, c.desired), yamlMap(t, c.live)).(map[string]any)
			if diff := cmp.Diff(yamlMap(t, c.want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestRetiredVersionsAreRenamedByTheUpdateAndNotByTheCheck(t *testing.T) {
	parts := watch.NewSet(nil, nil).Open(watch.Spec{Kind: schema.MustParseKind("Part.example.com"), Manager: "knockon"})
	parts.Offline(schema.Resource{Group: "example.com", Version: "v2", Kind: "Part", Plural: "parts"})
	desired := fromYAML(t, "apiVersion: example.com/v1\nkind: Part\nmetadata: {name: a}\nspec: {size: 1}")
	live := asApplied(t, desired)
	live.SetAPIVersion("example.com/v2")
	live.Object["spec"] = map[string]any{"size": int64(9)}
	if err := errors.Join(parts.Assume(live), prepare(desired)); err != nil {
		t.Fatal(err)
	}
	var writes []Change
	client := NewPreview("knockon", func(change Change) { writes = append(writes, change) })

	u := client.sharedUpdate(t.Context(), parts, live, desired)
	if u == nil || u.before == nil || len(writes) > 0 {
		t.Fatalf("want an update and no write yet, got %+v and %v", u, writes)
	}
	if err := u.before(); err != nil || len(writes) != 1 || writes[0].After.GetManagedFields()[0].APIVersion != "example.com/v2" {
		t.Errorf("wrote %v with the error %v", writes, err)
	}
}
