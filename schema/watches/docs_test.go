package watches

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each example on the page starts with a comment that names its file.
var yamlExample = regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```")

func TestTheReferencePagesExamplesWork(t *testing.T) {
	page, err := os.ReadFile("../../docs/watches.md")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, example := range yamlExample.FindAllStringSubmatch(string(page), -1) {
		files[example[1]] = example[2]
	}
	if all := strings.Count(string(page), "```yaml"); len(files) != all {
		t.Fatalf("only %d of %d examples have a file name of their own", len(files), all)
	}
	writeFiles(t, files)

	loaded := map[string]*File{}
	for name, text := range files {
		if name == "memcached.yaml" || name == "children.yaml" {
			continue
		}
		if loaded[name], err = Load(name); err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
	}
	e := loaded["watches.yaml"].Entries[0]
	cache := objects(t, "{apiVersion: cache.example.com/v1alpha1, kind: Memcached, metadata: {name: cache, namespace: team}}")[0]
	children, err := e.Render(e.Scope(cache, "team"))
	if diff := cmp.Diff(objects(t, files["children.yaml"]), children); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
