package schema

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/openapi/openapitest"
)

const openAPIDoc = `
components:
  schemas:
    Raw: {type: object}
    Tree:
      type: object
      properties:
        name: {type: string}
        children: {type: array, items: {allOf: [$ref: "#/components/schemas/Tree"]}}
    Strict:
      x-kubernetes-group-version-kind: [{group: a.io, version: v1, kind: Strict}]
      type: object
      properties:
        spec:
          type: object
          properties:
            tree: {$ref: "#/components/schemas/Tree"}
            raw: {allOf: [$ref: "#/components/schemas/Raw"]}
            free: {type: object, x-kubernetes-preserve-unknown-fields: true}
            any: {type: object, additionalProperties: true}
            byName: {type: object, additionalProperties: {type: object, properties: {size: {type: integer}}}}
            closed: {type: object}
        status:
          type: object
          properties:
            conditions: {type: array, items: {type: object, properties: {type: {type: string}}}}
            free: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object}}
            note: {type: string}
    Loose:
      x-kubernetes-group-version-kind: [{group: a.io, version: v1, kind: Loose}]
      type: object
      x-kubernetes-preserve-unknown-fields: true
      properties: {status: {type: object}}
    Legacy:
      x-kubernetes-group-version-kind: [{group: a.io, version: v1, kind: Legacy}]
      type: object
`

func shapeOf(t *testing.T, kind string) (*Shape, error) {
	t.Helper()
	doc, err := json.Marshal(object(t, openAPIDoc))
	if err != nil {
		t.Fatal(err)
	}
	return ParseShape(doc, apischema.GroupVersionKind{Group: "a.io", Version: "v1", Kind: kind})
}

func TestShapeHas(t *testing.T) {
	for kind, paths := range map[string]map[string]bool{
		"Strict": {
			"spec.tree.children[0].children[*].name": true, "spec.tree.children[0].size": false,
			"spec.raw.x.y": true, "spec.free.x[0]": true, "spec.any.x.y": true, "spec.closed.x": false,
			"spec.byName.x.size": true, "spec.byName[*].tier": false, "spec[*].name": true,
			"spec.renamed": false, "spec.tree.name.x": false, "metadata.labels.x": true,
		},
		"Loose":  {"spec.x": true, "status.x": false},
		"Legacy": {"spec.x": true, "status.x": true},
	} {
		shape, err := shapeOf(t, kind)
		if err != nil || !shape.Has(Content) {
			t.Fatalf("%s has no content: %v", kind, err)
		}
		for text, want := range paths {
			if got := shape.Has(MustParsePath(text)); got != want {
				t.Errorf("%s has %s: got %t", kind, text, got)
			}
		}
	}
	if shape, err := shapeOf(t, "Absent"); err == nil || !shape.Has(MustParsePath("spec.x")) {
		t.Errorf("an absent kind must give an error and a nil Shape, which has everything; got %v", err)
	}
}

func TestShapePrunesAsTheServerDoes(t *testing.T) {
	const status = `{conditions: [{type: Ready, reason: Ok}], free: [{a: 1}], size: 3, note: null}`
	for kind, want := range map[string]any{
		"Strict": object(t, `{conditions: [{type: Ready}], free: [{a: 1}]}`),
		"Loose":  nil,
		"Legacy": object(t, status),
		"Absent": object(t, status),
	} {
		shape, _ := shapeOf(t, kind)
		in := object(t, status)
		got, ok := shape.Prune("status", in)
		if diff := cmp.Diff(want, got); diff != "" || ok != (want != nil) {
			t.Errorf("%s: kept is %t\n%s", kind, ok, diff)
		}
		if kept, _ := got.(map[string]any); ok {
			clear(kept)
		}
		if !cmp.Equal(in, object(t, status)) {
			t.Errorf("%s: the result is not a copy", kind)
		}
	}
}

func TestShapeOfARealServersDeployment(t *testing.T) {
	paths, err := openapitest.NewEmbeddedFileClient().Paths()
	if err != nil {
		t.Fatal(err)
	}
	doc, err := paths["apis/apps/v1"].Schema("application/json")
	if err != nil {
		t.Fatal(err)
	}
	shape, err := ParseShape(doc, apischema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"spec.template.spec.containers[*].resources.limits.cpu": true, "spec.template.metadata.labels.app": true,
		"status.conditions[0].type": true, "spec.template.spec.containers[*].size": false,
	} {
		if got := shape.Has(MustParsePath(text)); got != want {
			t.Errorf("has %s: got %t", text, got)
		}
	}
}
