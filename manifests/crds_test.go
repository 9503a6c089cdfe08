package manifests

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func schemaOf(t *testing.T, plural string) map[string]any {
	t.Helper()
	var out strings.Builder
	if err := WriteCRDs(&out, plural); err != nil {
		t.Fatal(err)
	}
	versions, _, _ := unstructured.NestedSlice(parse(t, out.String())[0].Object, "spec", "versions")
	return versions[0].(map[string]any)["schema"].(map[string]any)["openAPIV3Schema"].(map[string]any)
}

func fieldsOf(schema map[string]any) map[string]any {
	if items, ok := schema["items"].(map[string]any); ok {
		schema = items
	}
	fields, _ := schema["properties"].(map[string]any)
	return fields
}

func schemaAt(schema map[string]any, path string) map[string]any {
	for name := range strings.SplitSeq(path, ".") {
		schema = fieldsOf(schema)[name].(map[string]any)
	}
	return schema
}

func TestEveryFieldHasADescriptionAndOnlyTheStatusADefault(t *testing.T) {
	var check func(path string, schema map[string]any)
	check = func(path string, schema map[string]any) {
		if schema["description"] == nil {
			t.Errorf("%s has no description", path)
		}
		if _, field, _ := strings.Cut(path, "."); schema["default"] != nil && field != "status" {
			t.Errorf("%s has a default, which GitOps tools would see as drift", path)
		}
		for name, field := range fieldsOf(schema) {
			if name != "metadata" { // the API server allows no description there
				check(path+"."+name, field.(map[string]any))
			}
		}
	}
	for _, plural := range []string{"projectdefinitions", "projectquotas"} {
		check(plural, schemaOf(t, plural))
	}
}

func TestInlineAndSharedQuotasHaveOneSchema(t *testing.T) {
	shared := schemaAt(schemaOf(t, "projectquotas"), "spec")
	inline := schemaAt(schemaOf(t, "projectdefinitions"), "spec.quota.quotaDefinition")
	for _, part := range []string{"resourceQuota", "limitRange"} {
		if diff := cmp.Diff(schemaAt(shared, part), schemaAt(inline, part)); diff != "" {
			t.Errorf("%s differs (-shared +inline):\n%s", part, diff)
		}
	}
}

func TestWriteCRDsRefusesOtherPlurals(t *testing.T) {
	var out strings.Builder
	wantRefusal(t, WriteCRDs(&out, "projectquotas", "widgets"), `"widgets"`)
	if out.Len() > 0 {
		t.Errorf("printed %d bytes before failing", out.Len())
	}
}
