// Package templates_test shows, on a real cluster, how templates turn a CRD into an operator.
package templates_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// root is the top of the checkout.
const root = "../.."

// scene is a test's cluster, with the kinds of testdata/crds.yaml and a namespace of its own.
type scene struct {
	*harness.T
	t  *testing.T
	ns string
}

var installKinds sync.Once

func newScene(t *testing.T) scene {
	t.Helper()
	h := harness.New(t)
	installKinds.Do(func() {
		h.Must(h.Cluster.Apply(t.Context(), readFile(t, "testdata/crds.yaml")))
		wakeGarbageCollector(t, h)
	})
	return scene{T: h, t: t, ns: h.Namespace("templates")}
}

// wakeGarbageCollector saves the half minute that it can take to notice a CRD.
func wakeGarbageCollector(t *testing.T, h *harness.T) {
	t.Helper()
	if err := h.Cluster.RestartControllerManager(t.Context()); !errors.Is(err, harness.ErrUnsupported) {
		h.Must(err)
	}
}

// run runs a subtest in the same namespace.
func (s scene) run(name string, test func(s scene)) {
	s.t.Run(name, func(t *testing.T) { test(scene{T: harness.New(t), t: t, ns: s.ns}) })
}

// files is a watches.yaml with its templates. Their lines may be indented with tabs.
type files map[string]string

// write puts the files in a new folder, and returns the path of the watches file.
func (f files) write(t *testing.T) string {
	t.Helper()
	return filepath.Join(harness.WriteFiles(t, f), "watches.yaml")
}

// appTemplate is the config that gives every App the objects of one template.
func appTemplate(text string) files {
	return files{
		"watches.yaml": `[{group: templates.example.com, kind: App, templates: app.yaml}]`,
		"app.yaml":     text,
	}
}

// flags are those of an operator that is confined to the scene's namespace.
func (s scene) flags(config files, more ...string) []string {
	s.t.Helper()
	return append([]string{"--config=" + config.write(s.t), "--namespaces=" + s.ns}, more...)
}

func (s scene) start(config files) *harness.Operator {
	s.t.Helper()
	return s.StartOperator(s.flags(config)...)
}

func (s scene) key(name string) string { return s.ns + "/" + name }

// app creates or replaces an App, given its spec as one line of YAML.
func (s scene) app(name, spec string) {
	s.t.Helper()
	s.Applyf(`{apiVersion: templates.example.com/v1, kind: App, metadata: {namespace: %s, name: %s}, spec: %s}`, s.ns, name, spec)
}

func (s scene) configMap(name, data string) {
	s.t.Helper()
	s.Applyf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: %s}`, s.ns, name, data)
}

// waitReady waits until an App's Ready condition has this reason, and a message with these parts.
func (s scene) waitReady(name, reason string, parts ...string) harness.Object {
	s.t.Helper()
	return s.WaitFor("App", s.key(name), hasReady(reason, parts...))
}

func hasReady(reason string, parts ...string) func(harness.Object) error {
	status := "False"
	if reason == "Applied" || reason == "Provisioned" {
		status = "True"
	}
	return func(o harness.Object) error {
		message := o.Condition("Ready").Message
		for _, part := range parts {
			if !strings.Contains(message, part) {
				return fmt.Errorf("the message %q lacks %q", message, part)
			}
		}
		return o.CheckCondition("Ready", status, reason)
	}
}

// expectFields checks the values at some paths of an object.
func (s scene) expectFields(o harness.Object, want map[string]string) {
	s.t.Helper()
	got := map[string]string{}
	for path := range want {
		got[path] = o.Field(path)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s %s (-want +got):\n%s", o.GetKind(), o.Key(), diff)
	}
}

// expectUntouched checks that nobody has written or replaced an object since it was read.
func (s scene) expectUntouched(before harness.Object) {
	s.t.Helper()
	if now := s.Get(before.GetKind(), before.Key()); now.GetResourceVersion() != before.GetResourceVersion() {
		s.t.Errorf("%s %s was written:\n%s", before.GetKind(), before.Key(), cmp.Diff(before.String(), now.String()))
	}
}

func (s scene) expectAbsent(kind, key string) {
	s.t.Helper()
	if s.Exists(kind, key) {
		s.t.Errorf("%s %s exists", kind, key)
	}
}

// waitConfigMaps waits until exactly these ConfigMaps have the prefix.
func (s scene) waitConfigMaps(prefix string, want ...string) {
	s.t.Helper()
	s.Eventually(func() error {
		var got []string
		for _, o := range s.List("ConfigMap", s.ns) {
			if strings.HasPrefix(o.GetName(), prefix) {
				got = append(got, o.GetName())
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the ConfigMaps are %v, want %v", got, want)
		}
		return nil
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
