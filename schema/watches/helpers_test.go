package watches

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

// writeFiles makes a new working directory with these files.
func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// load reads watches as w.yaml, beside template as t.yaml.
func load(t *testing.T, watches, template string) (*File, error) {
	t.Helper()
	writeFiles(t, map[string]string{"w.yaml": watches, "t.yaml": template})
	return Load("w.yaml")
}

func mustLoad(t *testing.T, watches, template string) *Entry {
	t.Helper()
	f, err := load(t, watches, template)
	if err != nil {
		t.Fatal(err)
	}
	return f.Entries[0]
}

func objects(t *testing.T, text string) []*unstructured.Unstructured {
	t.Helper()
	found, err := schema.ReadObjects("objects", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// app returns a custom resource in the namespace team.
func app(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	return objects(t, "{apiVersion: a.io/v1, kind: App, metadata: {name: web, namespace: team}, spec: "+spec+"}")[0]
}

// child starts a template. What is added to it begins on line 4.
const child = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n"

// childWith returns a template with this metadata, on line 3.
func childWith(metadata string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {" + metadata + "}\n"
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v\nwant one with %s", err, want)
	}
}
