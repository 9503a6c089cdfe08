package watches

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRender(t *testing.T) {
	e := mustLoad(t, `
- kind: App.a.io
  defaults: {size: 1, limits: {cpu: 1, memory: 2}}
  vars: {raw: "${as.written}"}
  templates: t.yaml
  status: {size: "${self.spec.size}", gone: "${spec.?absent}"}
`, `
apiVersion: a.io/v1
kind: Part
metadata:
  name: ${metadata.name}-${item.name}
  labels: {gone: "${spec.?absent}"}
  annotations:
    knockon.dev/for-each: ${spec.parts}
    knockon.dev/when: |
      ${item.name != "b"}
spec:
  replicas: ${spec.?absent}
  camelCase: ["${spec.size}", "${spec.?absent}", "$${HOME}", "${vars.raw}", 2024-01-02]
  limits: ${spec.limits}
  text: ${spec.text}
---
{apiVersion: v1, kind: Pod, metadata: {name: never, annotations: {knockon.dev/when: false}}}
`)
	obj := app(t, `{limits: {cpu: 4}, parts: [{name: a}, {name: b}], text: "\"x\": [\n---\n${spec.size}"}`)
	before := obj.DeepCopy()
	want := objects(t, `{apiVersion: a.io/v1, kind: Part, metadata: {name: web-a}, spec: {
		camelCase: [1, "${HOME}", "${as.written}", "2024-01-02"], limits: {cpu: 4, memory: 2}, text: "\"x\": [\n---\n${spec.size}"}}`)

	scope := e.Scope(obj, "team")
	for range 2 { // changing the first result must not change the second
		got, err := e.Render(scope)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		spec := got[0].Object["spec"].(map[string]any)
		clear(spec["limits"].(map[string]any))
		clear(spec["camelCase"].([]any))
	}
	if status, err := e.RenderStatus(scope); err != nil || !cmp.Equal(status, map[string]any{"size": int64(1), "gone": nil}) {
		t.Errorf("status = %v, %v", status, err)
	}
	if diff := cmp.Diff(before, obj); diff != "" {
		t.Errorf("the object was changed: %s", diff)
	}
}

func TestRenderNamesTheCauseAndNoValue(t *testing.T) {
	each := func(list string) string {
		return "name: 'c${item}', annotations: {knockon.dev/for-each: '${" + list + "}', "
	}
	for _, tc := range []struct{ metadata, want string }{
		{"name: '${spec.absent}'", `${spec.absent}: missing value: no such key "absent"`},
		{"name: '${spec.?absent}'", "${spec.?absent}: metadata.name must be text"},
		{"name: '${spec.text}/x'", "${spec.text}: not a valid name"},
		{"name: a, namespace: '${[spec.text]}'", "${[spec.text]}: not a valid namespace"},
		{"name: a, labels: {size: '${1}'}", "${1}: the values of metadata.labels must be text, not a number"},
		{"name: a, annotations: '${spec.text}'", "${spec.text}: metadata.annotations must be a map"},
		{"name: a, annotations: {knockon.dev/when: '${spec.text}'}", "${spec.text}: knockon.dev/when must give a boolean, not text"},
		{each("spec.text") + "}", "${spec.text}: knockon.dev/for-each must give a list, not text"},
		{each("[spec.text, spec.text]") + "}", "${item}: two children are a ConfigMap of the same name"},
		{each("lists.range(501)") + "}", "${lists.range(501)}: more children than the limit of 500"},
		{each("lists.range(502)") + "knockon.dev/when: '${item > 0}'}", "${lists.range(502)}: more children than the limit of 500"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			e := mustLoad(t, "- {kind: App.a.io, templates: t.yaml}", childWith(tc.metadata))
			children, err := e.Render(e.Scope(app(t, "{text: c4nary}"), "team"))
			wantError(t, err, "t.yaml:3: "+tc.want)
			if children != nil || strings.Contains(fmt.Sprint(err), "c4nary") {
				t.Errorf("got %v, %v", children, err)
			}
		})
	}
}

func TestRenderCountsOnlyChosenChildren(t *testing.T) {
	e := mustLoad(t, "- {kind: App.a.io, templates: t.yaml}",
		childWith("name: 'c${item}', annotations: {knockon.dev/for-each: '${lists.range(1000)}', knockon.dev/when: '${item % 2 == 0}'}"))
	if children, err := e.Render(e.Scope(app(t, "{}"), "team")); err != nil || len(children) != MaxChildren {
		t.Errorf("got %d children, %v", len(children), err)
	}
}

func TestBind(t *testing.T) {
	const names = "d.map(x, x.metadata.name)"
	a := childWith("name: a, annotations: {keep: me, " + lastApplied + ": c4nary}")
	both := childWith("name: b") + "---\n" + a
	for _, tc := range []struct{ name, keys, found, source, want string }{
		{"a single name gives the object", "name: '${spec.one}'", a, "d.metadata.name", "a"},
		{"a missing one is null", "name: a", "", `[d == null, d.?data.x.orValue("y")]`, "[true y]"},
		{"no name is null", "name: '${spec.absent}'", "", "d == null", "true"},
		{"a list of one name gives a list", "name: '${spec.list}'", a, "type(d) == list", "true"},
		{"missing names that are used as a list give an empty one", "name: '${spec.absent}'", "", names, "[]"},
		{"a selector gives a sorted list", "selector: {}", both, names, "[a b]"},
		{"a Secret's last applied data is hidden", "name: a", a, "d.metadata.annotations", "map[keep:me]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := mustLoad(t, "- {kind: App.a.io, templates: t.yaml, dependsOn: [{kind: Secret, as: d, "+tc.keys+"}]}",
				child+"data: '${"+tc.source+"}'")
			scope := e.Scope(app(t, "{one: a, list: [a]}"), "team")
			scope.Bind(e.DependsOn[0], objects(t, tc.found))
			children, err := e.Render(scope)
			if err != nil || fmt.Sprint(children[0].Object["data"]) != tc.want {
				t.Errorf("got %v, %v; want %s", children, err, tc.want)
			}
		})
	}
}

func TestTemplateFixed(t *testing.T) {
	template := mustLoad(t, "- {kind: App.a.io, templates: t.yaml, vars: {ns: platform, ref: {name: view}}}",
		childWith("name: '${metadata.name}', namespace: '${vars.ns}'")+"rules: [{verbs: [get]}]\nroleRef: ${vars.ref}").Templates[0]
	if !template.HasNamespace || template.FixedNamespace != "platform" || template.Kind.String() != "v1/ConfigMap" {
		t.Errorf("got %+v", template)
	}
	for keys, want := range map[string]string{
		"rules": "[map[verbs:[get]]] true", "roleRef name": "view true", "roleRef kind": "<nil> false",
		"metadata name": "<nil> false", "metadata": "<nil> false", "absent key": "<nil> false",
	} {
		if v, ok := template.Fixed(strings.Fields(keys)...); fmt.Sprintf("%v %t", v, ok) != want {
			t.Errorf("%s: got %v, %t; want %s", keys, v, ok, want)
		}
	}
}
