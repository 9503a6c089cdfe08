package restart

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/action/actiontest"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/schema"
)

const recordKey = "knockon.dev/restart-record.knockon"

var must = actiontest.Must

// A world is one Deployment and the objects around it.
type world struct {
	*actiontest.World
	options *Action
}

func newWorld(t actiontest.T, yaml string) *world {
	t.Helper()
	options := &Action{Reloader: true, Workloads: []schema.KindRef{schema.MustParseKind("Deployment")}, Key: &record.DigestKey{Namespace: "state"}}
	return &world{World: actiontest.New(t, options, yaml), options: options}
}

// pass decides once, and reports whether that restarted the workload.
func (w *world) pass() bool {
	w.T.Helper()
	before := record.LastRestart(w.Dependent)
	must(w.T, w.Pass().Err)
	return !record.LastRestart(w.Dependent).Equal(before)
}

// restarts is a pass by a new process.
func (w *world) restarts() bool {
	w.T.Helper()
	w.Start()
	return w.pass()
}

func (w *world) record() string { return w.Dependent.GetAnnotations()[recordKey] }

func (w *world) remove(name string) {
	w.Objects = slices.DeleteFunc(w.Objects, func(obj *unstructured.Unstructured) bool { return obj.GetName() == name })
}

// put creates or replaces a ConfigMap.
func (w *world) put(name string, data map[string]any) {
	w.remove(name)
	w.Objects = append(w.Objects, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "shop", "name": name}, "data": data,
	}})
}

// deployment is the YAML of shop/api, with these insides of its annotations and pod spec.
func deployment(annotations, pod string) string {
	return `
		apiVersion: apps/v1
		kind: Deployment
		metadata: {namespace: shop, name: api, uid: 11111111-2222-3333-4444-555555555555, annotations: {` + annotations + `}}
		spec: {template: {spec: {` + pod + `}}}`
}
