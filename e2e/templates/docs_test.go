package templates_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/e2e/harness"
)

const memcachedExample = root + "/manifests/examples/memcached/"

// offline runs a line of shell in a folder, with no cluster in reach.
func offline(h *harness.T, dir, line string) harness.Result {
	h.Binary()
	cmd := h.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "KUBECONFIG="+os.DevNull)
	return h.Run(cmd)
}

func printedObjects(h *harness.T, result harness.Result) []harness.Object {
	objects, err := harness.Parse(h.Succeeds(result))
	h.Must(err)
	return objects
}

func TestThePagesExamplesWork(t *testing.T) {
	s := newScene(t)
	page, commands := files{}, []string{}
	for _, block := range readPage(t, "templates.md") {
		switch {
		case block.Name != "":
			page[block.Name] = block.Text
		case block.Language == "sh":
			commands = append(commands, block.Text)
		case block.File == "":
			t.Errorf("nothing tests this block:\n%s", block.Text)
		}
	}
	if len(commands) != 2 {
		t.Fatalf("want the page's two commands, got %q", commands)
	}
	dir := filepath.Dir(page.write(t))

	s.run("render prints the Site's children, and the server takes them", func(s scene) {
		var got []string
		children := printedObjects(s.T, offline(s.T, dir, commands[0]))
		for _, child := range children {
			got = append(got, child.GetKind()+" "+child.Key())
		}
		if diff := cmp.Diff([]string{"Deployment retail/shop", "Service retail/shop", "Service retail/store"}, got); diff != "" {
			s.t.Fatalf("children (-want +got):\n%s", diff)
		}
		s.expectFields(children[0], map[string]string{"spec.replicas": "", "spec.template.spec.containers[0].env[0].value": "orange"})
		for _, child := range children {
			child.SetNamespace(s.ns)
			s.Apply(child.String())
		}
	})

	s.run("render says which dependency is missing", func(s scene) {
		result := offline(s.T, dir, "sed '/^---/,$d' objects.yaml > site-only.yaml && knockon render --config watches.yaml -f site-only.yaml")
		if result.Code != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "retail/autumn") {
			s.t.Error(result)
		}
	})

	s.run("a bad expression stops the start with its file and line", func(s scene) {
		config := appTemplate("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${metdata.name}\n").write(s.t)
		result := s.Knockon("run", "--projects=false", "--config="+config)
		if result.Code != 2 || !strings.Contains(result.Stderr, "app.yaml:4") || !strings.Contains(result.Stderr, "metdata.name") {
			s.t.Error(result)
		}
	})

	s.run("--prune-kind grants list and delete", func(s scene) {
		if got := verbsOn(printedObjects(s.T, offline(s.T, root, commands[1])), "services"); !cmp.Equal(got, []string{"list", "delete"}) {
			s.t.Errorf("the verbs on Services are %v", got)
		}
	})

	s.run("the template gives what the Ansible tasks gave", func(s scene) {
		var tasks []struct {
			Module struct{ Definition map[string]any } `json:"kubernetes.core.k8s"`
		}
		s.Must(yaml.Unmarshal([]byte(strings.NewReplacer(
			"{{ ansible_operator_meta.name }}", "sample", "{{ ansible_operator_meta.namespace }}", "default",
			`"{{ size }}"`, "3", "{{ image }}", "memcached:1.6",
		).Replace(page["tasks.yaml"])), &tasks))
		want, err := yaml.Marshal(tasks[0].Module.Definition)
		s.Must(err)
		children := printedObjects(s.T, offline(s.T, memcachedExample, "knockon render --config watches.yaml -f sample.yaml"))
		if diff := cmp.Diff(string(want), children[0].String()); diff != "" {
			s.t.Errorf("(-Ansible +template):\n%s", diff)
		}
	})
}
