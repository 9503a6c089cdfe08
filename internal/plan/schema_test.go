package plan

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"
)

// Our own CRDs are compared with the API server in e2e/commands. These are features that only others have.
func TestSchemaFaults(t *testing.T) {
	var s spec.Schema
	err := yaml.Unmarshal([]byte(`
properties:
  metadata: {allOf: [{$ref: "#/components/schemas/ObjectMeta"}]}
  spec:
    required: [tier]
    properties:
      tier: {type: string, enum: [gold, silver], default: silver}
      size: {type: integer, maximum: 9}
      owners: {type: array, items: {required: [role], properties: {role: {type: string, default: admin}}}}
  status: {required: [phase]}`), &s)
	if err != nil {
		t.Fatal(err)
	}
	dropReferences(&s)
	object := func(fields string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{metadata: {name: a}, status: {}, spec: {"+fields+"}}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	for _, tc := range []struct{ name, before, after, want string }{
		{"a required field has a default", "", "owners: [{}]", ""},
		{"a null is dropped or defaulted", "", "tier: null, size: null", ""},
		{"a new fault", "tier: gold", "tier: bronze", "spec.tier"},
		{"a fault that is stored already", "size: 10", "size: 10, tier: gold", ""},
	} {
		got := strings.Join(schemaFaults(&s, edit{before: object(tc.before), after: object(tc.after)}), "; ")
		if !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
