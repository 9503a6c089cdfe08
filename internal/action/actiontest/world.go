// Package actiontest runs an action's decisions over objects in memory, with no cluster.
package actiontest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// T is what testing.T and rapid.T share.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Objects reads YAML, which may be indented with tabs.
func Objects(t T, text string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := schema.ReadObjects("test", []byte(strings.ReplaceAll(text, "\t", "")))
	Must(t, err)
	return objects
}

// Load reads the text of a watches file with the keys of one action.
func Load(t *testing.T, a action.Action, text string) (*watches.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "watches.yaml")
	Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "\t", "")), 0o600))
	return action.Load(path, []action.Action{a})
}

// A World is one dependent and the objects around it.
type World struct {
	T         T
	Action    action.Action
	Entries   []*watches.Entry
	Dependent *unstructured.Unstructured
	Objects   []*unstructured.Unstructured

	engine  *controller.Engine
	created int
}

// New takes the dependent first. It adds the digest key "0123456789abcdef0123456789abcdef" in the namespace state.
func New(t T, a action.Action, text string) *World {
	t.Helper()
	objects := Objects(t, text+`
		---
		apiVersion: v1
		kind: Secret
		metadata: {namespace: state, name: knockon-digest-key}
		data: {key: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}`)
	return &World{T: t, Action: a, Dependent: objects[0], Objects: objects[1:]}
}

// Follow gives the next Start a watches file.
func (w *World) Follow(t *testing.T, text string) {
	t.Helper()
	file, err := Load(t, w.Action, text)
	Must(t, err)
	w.Entries = file.Entries
}

// Start stands for a new process, which knows only what the objects say. Its engine has no writer.
func (w *World) Start() {
	w.engine = controller.New(controller.Options{Name: "knockon"}, nil, nil, metrics.New())
	w.Action.Add(w.engine, w.Entries)
}

// Pass decides once for the dependent, and applies the patch that it would get.
func (w *World) Pass() controller.Forecast {
	w.T.Helper()
	for _, cache := range w.engine.Watches.All() {
		w.fill(cache)
	}
	forecasts, err := w.engine.Forecast(w.T.Context())
	Must(w.T, err)
	if len(forecasts) != 1 {
		w.T.Fatalf("want a pass over the dependent alone, got %d passes", len(forecasts))
	}
	for _, change := range forecasts[0].Writes {
		if change.Before == nil {
			w.Objects = append(w.Objects, change.After)
			continue
		}
		// The rest of the cached object may be trimmed.
		w.Dependent = w.Dependent.DeepCopy()
		for _, path := range [][]string{{"metadata"}, {"spec", "template", "metadata"}} {
			if value, found, _ := unstructured.NestedMap(change.After.Object, path...); found {
				Must(w.T, unstructured.SetNestedMap(w.Dependent.Object, value, path...))
			}
		}
	}
	return forecasts[0]
}

func (w *World) fill(cache *watch.Watch) {
	spec, hasher := cache.Spec(), watch.NewSet(nil, nil).Open(watch.Spec{Content: watch.Bodies})
	resource, builtin := schema.Builtin(spec.Kind)
	if !builtin {
		resource = schema.Resource{Group: spec.Kind.Group, Version: "v1", Kind: spec.Kind.Name, Plural: strings.ToLower(spec.Kind.Name) + "s", Namespaced: true}
	}
	cache.Offline(resource)
	for _, obj := range append(slices.Clip(w.Objects), w.Dependent) {
		if obj.GetKind() != resource.Kind {
			continue
		}
		if obj = obj.DeepCopy(); spec.Content == watch.Digests {
			obj = hasher.Digested(obj)
		}
		if spec.Trim != nil {
			spec.Trim(obj)
		}
		Must(w.T, cache.Assume(obj))
	}
}

// Edit takes merge patches by KIND/NAME, as in "Secret/a: {data: {b: c}}, Secret/d: null". Null deletes
// an object. One that is absent is created, in the dependent's namespace.
func (w *World) Edit(text string) {
	w.T.Helper()
	var patches map[string]map[string]any
	Must(w.T, yaml.Unmarshal([]byte("{"+strings.ReplaceAll(text, "\t", " ")+"}"), &patches))
	for id, patch := range patches {
		kind, name, _ := strings.Cut(id, "/")
		named := func(obj *unstructured.Unstructured) bool { return obj.GetKind() == kind && obj.GetName() == name }
		switch i := slices.IndexFunc(w.Objects, named); {
		case named(w.Dependent):
			merge(w.Dependent.Object, patch)
		case patch == nil:
			w.Objects = slices.DeleteFunc(w.Objects, named)
		case i >= 0:
			merge(w.Objects[i].Object, patch)
		default:
			w.created++
			obj := Objects(w.T, fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: %s, name: %s, uid: u%d}}", kind, w.Dependent.GetNamespace(), name, w.created))[0]
			merge(obj.Object, patch)
			w.Objects = append(w.Objects, obj)
		}
	}
}

func merge(target, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, key)
		case map[string]any:
			if _, isMap := target[key].(map[string]any); !isMap {
				target[key] = map[string]any{}
			}
			merge(target[key].(map[string]any), value)
		default:
			target[key] = value
		}
	}
}
