package write

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func TestWhatATemplateLeavesToOthers(t *testing.T) {
	const rbac = `apiVersion: rbac.authorization.k8s.io/v1, `
	for _, c := range []struct{ name, fixed, stated, claimed string }{
		{"an aggregated role's rules", rbac + `kind: ClusterRole, aggregationRule: {}`, `rules: []`, ``},
		{"not a plain role's", rbac + `kind: ClusterRole`, `rules: []`, `rules: []`},
		{"not an empty list of subjects", rbac + `kind: RoleBinding`, `subjects: []`, `subjects: []`},
		{"a blank that the server drops", `apiVersion: v1, kind: PersistentVolumeClaim`, `spec: {volumeName: "", storageClassName: ""}`, `spec: {storageClassName: ""}`},
		{"a Service's address", `apiVersion: v1, kind: Service`, `spec: {clusterIP: "", selector: {app: ""}}`, `spec: {selector: {app: ""}}`},
		{
			"a webhook's certificate", `apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration`,
			`webhooks: [{name: a, clientConfig: {caBundle: ""}}]`, `webhooks: [{name: a, clientConfig: {}}]`,
		},
		{"not a ConfigMap's empty value", `apiVersion: v1, kind: ConfigMap`, `data: {a: ""}`, `data: {a: ""}`},
		{"not a custom resource's", `apiVersion: example.com/v1, kind: App`, `spec: {a: ""}`, `spec: {a: ""}`},
	} {
		var got, want unstructured.Unstructured
		for obj, text := range map[*unstructured.Unstructured]string{&got: c.stated, &want: c.claimed} {
			if err := utilyaml.Unmarshal([]byte("{"+c.fixed+", "+text+"}"), &obj.Object); err != nil {
				t.Fatal(err)
			}
		}
		leaveToOthers(&got)
		if diff := cmp.Diff(want.Object, got.Object); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}
