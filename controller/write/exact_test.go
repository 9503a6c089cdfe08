package write

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func fromYAML(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if err := utilyaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestExactPatch(t *testing.T) {
	for name, c := range map[string]struct{ live, desired, patch string }{
		"a quantity spelt another way is equal": {
			`spec: {hard: {cpu: "1", memory: 1536Mi}, limits: [{max: {cpu: 500m}}]}`,
			`spec: {hard: {cpu: 1000m, memory: 1.5Gi}, limits: [{max: {cpu: "0.5"}}]}`, `{}`},
		"users who look like equal quantities are not": {`users: ["1000"]`, `users: ["1k"]`, `users: ["1k"]`},
		"null, missing and empty are alike":            {`{users: null, spec: {}}`, `{users: [], subjects: [], spec: {hard: {}}}`, `{}`},
		"an extra key goes":                            {`spec: {hard: {pods: "1", cpu: "1"}}`, `spec: {hard: {pods: "1"}}`, `spec: {hard: {cpu: null}}`},
		"a list is replaced whole":                     {`users: [a, b]`, `users: [a]`, `users: [a]`},
		"fields that are not stated stay":              {`{roleRef: {name: edit}, status: {phase: Active}}`, `{}`, `{}`},
		"others' labels stay, and dropped ones go": {
			`metadata: {labels: {theirs: a, dropped: b, ours: old}}`, `metadata: {labels: {ours: new, empty: ""}}`,
			`metadata: {labels: {dropped: null, ours: new, empty: ""}}`},
		"a key that is still wanted is not dropped": {`metadata: {labels: {dropped: b}}`, `metadata: {labels: {dropped: b}}`, `{}`},
		"only the disowned reference goes": {
			`metadata: {ownerReferences: [{apiVersion: v1, kind: K, name: old, uid: "1"}, {apiVersion: v1, kind: K, name: other, uid: "2"}]}`, `{}`,
			`metadata: {ownerReferences: [{apiVersion: v1, kind: K, name: other, uid: "2"}]}`},
		"the last reference can go": {
			`metadata: {ownerReferences: [{apiVersion: v1, kind: K, name: old, uid: "1"}]}`, `{}`, `metadata: {ownerReferences: []}`},
	} {
		t.Run(name, func(t *testing.T) {
			live := fromYAML(t, c.live)
			desired := Desired{
				Object: fromYAML(t, c.desired), DropLabels: []string{"dropped", "never-set"},
				Disown: func(o metav1.OwnerReference) bool { return o.Name == "old" },
			}
			patch := exactPatch(live, desired)
			if diff := cmp.Diff(fromYAML(t, c.patch).Object, patch); diff != "" {
				t.Errorf("patch (-want +got):\n%s", diff)
			}
			if again := exactPatch(&unstructured.Unstructured{Object: merged(live.Object, patch)}, desired); len(again) > 0 {
				t.Errorf("after the patch, another is due: %v", again)
			}
		})
	}
}

func TestOnlyNamedImmutableFieldsReplaceAnObject(t *testing.T) {
	const binding, quota = "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n", "apiVersion: v1\nkind: ResourceQuota\n"
	for name, c := range map[string]struct {
		live, desired string
		want          bool
	}{
		"another role":                 {`roleRef: {kind: ClusterRole, name: edit}`, binding + `roleRef: {kind: ClusterRole, name: view}`, true},
		"a defaulted group":            {`roleRef: {apiGroup: rbac, kind: Role, name: a}`, binding + `roleRef: {kind: Role, name: a}`, false},
		"a patch of subjects alone":    {`roleRef: {kind: Role, name: a}`, binding + `subjects: []`, false},
		"a scope dropped":              {`spec: {scopes: [BestEffort]}`, quota + `spec: {}`, true},
		"scopes in another order":      {`spec: {scopes: [A, B]}`, quota + `spec: {scopes: [B, A]}`, false},
		"a patch of metadata alone":    {`spec: {scopes: [A]}`, quota, false},
		"a custom kind of a like name": {`spec: {scopes: [A]}`, "apiVersion: example.com/v1\nkind: ResourceQuota\nspec: {}", false},
	} {
		if got := changedImmutable(fromYAML(t, c.live), fromYAML(t, c.desired)) != nil; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
