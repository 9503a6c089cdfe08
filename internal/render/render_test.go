package render

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

func render(t *testing.T, entry, template, objects string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"watches.yaml": "- {group: example.com, kind: App, templates: child.yaml, " + entry + "}", "child.yaml": template} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := watches.Load(filepath.Join(dir, "watches.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := schema.ReadObjects("objects", []byte(objects))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = Run(t.Context(), parsed, Options{Entries: file.Entries, Namespace: "home"}, &out, io.Discard)
	return out.String(), err
}

func TestRun(t *testing.T) {
	const (
		app       = "{apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {text: first}}\n---\n"
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: '${metadata.name}'}}"
		crd       = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: x}, spec: {group: example.com, names: {kind: App}, scope: Namespaced}}"
	)
	holding := func(expression string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '${metadata.name}'}\ndata: {value: '" + expression + "'}\n"
	}
	for _, c := range []struct{ name, entry, template, objects, want, wantError string }{
		{name: "an owner with no namespace gets the default", template: holding("x"), objects: app, want: "namespace: home"},
		{name: "the later of two objects wins", template: holding("${spec.text}"), objects: app + strings.Replace(app, "first", "second", 1), want: "value: second"},
		{name: "an owner has a UID", template: holding("${metadata.uid}"), objects: app, want: placeholderUID},
		{
			name: "a Secret's stringData reads as data", entry: "dependsOn: [{kind: Secret, name: s, as: s}]", template: holding("${s.data.key}"),
			objects: app + "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hi}}", want: "value: aGk=",
		},
		{
			name: "a dependency in another namespace does not count", entry: "dependsOn: [{kind: Secret, name: s}]", template: holding("x"),
			objects: app + "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: away}}", wantError: "home/s does not exist",
		},
		{name: "only a cluster-scoped owner could have a Namespace", template: namespace, objects: app, want: "kind: Namespace"},
		{name: "a CRD overrules that guess", template: namespace, objects: app + crd, wantError: "is cluster-scoped"},
		{
			name: "one failure names its place and prints nothing", template: holding("${spec.text}"),
			objects: app + "{apiVersion: example.com/v1, kind: App, metadata: {name: b}}", wantError: "child.yaml:4: ${spec.text}",
		},
		{name: "an owner that no entry selects is no success", entry: "name: other", template: holding("x"), objects: app, wantError: "no object that the templates are for"},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, err := render(t, c.entry, c.template, c.objects)
			switch {
			case c.wantError == "" && (err != nil || !strings.Contains(out, c.want) || strings.Contains(out, "---")):
				t.Errorf("want one child with %q, got %v:\n%s", c.want, err, out)
			case c.wantError != "" && (err == nil || !strings.Contains(err.Error(), c.wantError) || out != ""):
				t.Errorf("want only an error with %q, got %v:\n%s", c.wantError, err, out)
			}
		})
	}
}
