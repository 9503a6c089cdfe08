package write

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// asApplied returns obj as the cache holds it after our apply.
func asApplied(t testing.TB, obj *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	live := obj.DeepCopy()
	if err := prepare(live); err != nil {
		t.Fatal(err)
	}
	fields, err := fieldpath.SetFromValue(value.NewValueInterface(live.Object)).ToJSON()
	if err != nil {
		t.Fatal(err)
	}
	live.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: "knockon", Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsV1: metav1.NewFieldsV1(string(fields)),
	}})
	return live
}

// Every pass does this for each child of a template.
func BenchmarkApplyUnchanged(b *testing.B) {
	var env []string
	for i := range 10 {
		env = append(env, fmt.Sprintf("{name: VAR%d, value: v}", i))
	}
	for kind, body := range map[string]string{
		"ConfigMap": `apiVersion: v1, data: {a: b, c: d, e: f}`,
		"Deployment": `apiVersion: apps/v1, spec: {replicas: 2, selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}},
			spec: {containers: [{name: web, image: web, ports: [{name: http, containerPort: 80}], env: [` + strings.Join(env, ", ") + `]}]}}}`,
	} {
		b.Run(kind, func(b *testing.B) {
			desired := &unstructured.Unstructured{}
			text := "# YAML\n{kind: " + kind + ", metadata: {name: shop, namespace: shop, labels: {app: shop}}, " + body + "}"
			if err := utilyaml.Unmarshal([]byte(text), &desired.Object); err != nil {
				b.Fatal(err)
			}
			live, client := asApplied(b, desired), NewPreview("knockon", nil)
			w := watch.NewSet(nil, nil).Open(watch.Spec{Kind: schema.MustParseKind(kind)})
			b.ReportAllocs()
			for b.Loop() {
				if got, err := client.Apply(b.Context(), w, live, Desired{Object: desired.DeepCopy()}); got != live || err != nil {
					b.Fatalf("the object counts as changed: %v", err)
				}
			}
		})
	}
}
