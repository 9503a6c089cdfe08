package stamp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/schema"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func objectsIn(t tester, yaml string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := schema.ReadObjects("test", []byte(strings.ReplaceAll(yaml, "\t", "")))
	must(t, err)
	return objects
}

// A world is one Deployment and the objects around it, with no cluster.
type world struct {
	t        tester
	options  Options
	workload *unstructured.Unstructured
	objects  []*unstructured.Unstructured
	engine   *controller.Engine
}

// newWorld takes the workload first. The digest key is the bytes of "0123456789abcdef0123456789abcdef".
func newWorld(t tester, yaml string) *world {
	t.Helper()
	objects := objectsIn(t, yaml+`
		---
		apiVersion: v1
		kind: Secret
		metadata: {namespace: state, name: knockon-digest-key}
		data: {key: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}`)
	options := Options{Reloader: true, Workloads: []schema.KindRef{schema.MustParseKind("Deployment")}, StateNamespace: "state"}
	return &world{t: t, options: options, workload: objects[0], objects: objects[1:]}
}

// start stands for a new process, which knows only what the objects say.
func (w *world) start() {
	w.t.Helper()
	writer := write.NewPreview("knockon", func(change write.Change) { w.workload = change.After })
	w.engine = controller.New(controller.Options{Name: "knockon"}, nil, writer, metrics.New())
	Add(w.engine, w.options)
}

// pass reconciles the workload once, and reports whether that restarted it.
func (w *world) pass() bool {
	w.t.Helper()
	before := lastRestart(w.workload)
	must(w.t, w.reconcile())
	return !lastRestart(w.workload).Equal(before)
}

func (w *world) reconcile() (err error) {
	w.t.Helper()
	hasher := watch.NewSet(nil, nil).Open(watch.Spec{Content: watch.Bodies})
	for _, cache := range w.engine.Watches.All() {
		resource, _ := schema.Builtin(cache.Spec().Kind)
		cache.Offline(resource)
		for _, obj := range append(slices.Clip(w.objects), w.workload) {
			if obj.GetKind() != resource.Kind {
				continue
			}
			if cache.Spec().Content == watch.Digests {
				obj = hasher.Digested(obj)
			}
			must(w.t, cache.Assume(obj.DeepCopy()))
		}
	}
	for visit := range w.engine.Survey(w.t.Context()) {
		err = errors.Join(err, visit.Err)
	}
	return err
}

// restarts is a pass by a new process.
func (w *world) restarts() bool {
	w.t.Helper()
	w.start()
	return w.pass()
}

func (w *world) record() string {
	return w.workload.GetAnnotations()["knockon.dev/restart-record.knockon"]
}

func (w *world) remove(name string) {
	w.objects = slices.DeleteFunc(w.objects, func(obj *unstructured.Unstructured) bool { return obj.GetName() == name })
}

// put creates or replaces a ConfigMap.
func (w *world) put(name string, data map[string]any) {
	w.remove(name)
	w.objects = append(w.objects, &unstructured.Unstructured{Object: map[string]any{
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
