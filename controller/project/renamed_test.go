package project

import (
	"fmt"
	"testing"

	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

func TestWhichFieldOfAForeignQuotaSeemsToHaveMoved(t *testing.T) {
	const (
		free    = `{"x-kubernetes-preserve-unknown-fields": true}`
		hard    = "quota.resourceQuota.hard"
		limits  = "quota.limitRange.limits"
		someCPU = `limitRange: {limits: [{type: Container, default: {cpu: 1}}]}`
	)
	layout, err := ParseLayout(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, properties, spec, want string }{
		{"both parts are where they are read", `"resourceQuota": ` + free + `, "limitRange": ` + free, `resourceQuota: {hard: {pods: 1}}`, ""},
		{"a quota may be empty", `"resourceQuota": ` + free, ``, ""},
		{"a kind may have only a LimitRange", `"limitRange": ` + free + `, "note": {}`, someCPU, ""},
		{"a kind may have other fields", `"resourceQuota": ` + free + `, "owners": {"items": {}}`, `resourceQuota: {hard: {pods: 1}}, owners: [ann]`, ""},
		{"the only part is renamed", `"caps": ` + free, ``, hard},
		{"one of two parts is renamed, and its data was pruned", `"caps": ` + free + `, "limitRange": ` + free, someCPU, hard},
		{"a field within a part is renamed", `"resourceQuota": {"properties": {"max": ` + free + `}}`, ``, hard},
		{"only the object shows it", ``, `caps: {hard: {pods: 1}}`, hard},
		{"the LimitRange has moved", ``, `resourceQuota: {hard: {pods: 1}}, defaults: [{type: Container}]`, limits},
	} {
		var shape *schema.Shape
		if c.properties != "" {
			shape, err = schema.ParseShape(fmt.Appendf(nil, `{"components": {"schemas": {"Size": {
				"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Size"}],
				"properties": {"spec": {"properties": {%s}}}}}}}`, c.properties), apischema.FromAPIVersionAndKind("example.com/v1", "Size"))
		}
		objects, readErr := schema.ReadObjects("quota", []byte(`{apiVersion: example.com/v1, kind: Size, metadata: {name: small}, spec: {`+c.spec+`}}`))
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		if got, _ := movedField(layout.at("v1"), shape, (&parsedQuotas{layout: layout}).of(objects[0], decide.Revision{})); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
