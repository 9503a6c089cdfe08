package project

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

type fataler interface{ Fatal(...any) }

// A world is the objects of the project atlas, by "Kind name". Decisions are walked over it with no cluster.
type world struct {
	t       fataler
	groups  GroupMode
	objects map[string]*unstructured.Unstructured
}

const definitionKey, quotaKey = "ProjectDefinition atlas", "ResourceQuota default"

func keyOf(obj *unstructured.Unstructured) string { return obj.GetKind() + " " + obj.GetName() }

func newWorld(t fataler, groups GroupMode) *world {
	return &world{t: t, groups: groups, objects: map[string]*unstructured.Unstructured{}}
}

func (w *world) put(format string, args ...any) *unstructured.Unstructured {
	objects, err := schema.ReadObjects("objects", fmt.Appendf(nil, format, args...))
	if err != nil {
		w.t.Fatal(err)
	}
	obj := objects[0]
	obj.SetUID(types.UID(keyOf(obj)))
	if old := w.objects[keyOf(obj)]; old != nil {
		obj.SetGeneration(old.GetGeneration() + 1)
		obj.Object["status"] = old.Object["status"]
	}
	w.objects[keyOf(obj)] = obj
	return obj
}

func (w *world) define(spec string) {
	w.put(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: atlas}, spec: {%s}}`, spec)
}

func (w *world) setQuota(name, hard string) {
	w.put(`{apiVersion: knockon.dev/v1beta1, kind: ProjectQuota, metadata: {name: %s}, spec: {resourceQuota: {hard: {%s}}, limitRange: {limits: [{type: Pod, max: {cpu: 1}}]}}}`, name, hard)
}

// enforce does what kube-controller-manager does.
func (w *world) enforce() {
	if quota := w.objects[quotaKey]; quota != nil {
		quota.Object["status"] = quota.Object["spec"]
	}
}

func (w *world) enforcedPods() (pods string) {
	if quota := w.objects[quotaKey]; quota != nil {
		pods, _, _ = unstructured.NestedString(quota.Object, "status", "hard", "pods")
	}
	return pods
}

// settle makes passes until the project is Ready.
func (w *world) settle() {
	_, _ = w.pass() // which may end in a wait for enforcement
	w.enforce()
	if _, problem := w.pass(); problem != nil {
		w.t.Fatal(problem)
	}
	definition := w.objects[definitionKey]
	definition.Object["status"] = map[string]any{"conditions": []any{
		map[string]any{"type": write.Ready, "status": "True", "observedGeneration": definition.GetGeneration()},
	}}
}

// decider returns the Decide of a new process.
func (w *world) decider() func() *decide.Decision {
	layout, err := ParseLayout(nil)
	engine := controller.New(controller.Options{Name: "knockon", Definition: DefinitionKind}, nil, nil, metrics.New())
	r := add(engine, Options{Quota: QuotaKind, Layout: layout, Groups: w.groups, Roles: map[string]string{"admin": "admin", "member": "edit", "reader": "view"}, Protected: []string{"kube-*"}})
	for _, watch := range engine.Watches.All() {
		kind := watch.Spec().Kind
		resource, builtin := schema.Builtin(kind)
		if !builtin {
			resource = schema.Resource{Group: kind.Group, Version: "v1beta1", Kind: kind.Name, HasStatus: true}
		}
		watch.Offline(resource)
		for _, obj := range w.objects {
			if obj.GetKind() == kind.Name {
				err = errors.Join(err, watch.Assume(obj))
			}
		}
	}
	if err != nil {
		w.t.Fatal(err)
	}
	index := mapping.NewIndex[string]()
	return func() *decide.Decision {
		return r.decide(decide.NewReader(context.Background(), index.Track("atlas"), engine.Watches), w.objects[definitionKey])
	}
}

var errRejected = errors.New("rejected")

// pass decides once, and makes the writes except those to objects whose keys have one of the rejected prefixes.
func (w *world) pass(rejected ...string) (writes []string, problem error) {
	change := func(verb string, obj, result *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if slices.ContainsFunc(rejected, func(prefix string) bool { return strings.HasPrefix(keyOf(obj), prefix) }) {
			return nil, errRejected
		}
		if writes, w.objects[keyOf(obj)] = append(writes, verb+" "+keyOf(obj)), result; result == nil {
			delete(w.objects, keyOf(obj))
		}
		return result, nil
	}
	preview := write.NewPreview("knockon", func(write.Change) {})
	outcome := w.decider()().Walk(false, func(action decide.Action) (*unstructured.Unstructured, error) {
		switch a := action.(type) {
		case decide.Apply:
			live := w.objects[keyOf(a.Desired.Object)]
			result, err := preview.Apply(context.Background(), a.Watch, live, a.Desired)
			if err != nil || result == live {
				return result, err
			}
			return change("write", result, result)
		case decide.Patch:
			result, err := preview.Patch(context.Background(), a.Watch, w.objects[keyOf(a.Live)], a.Patch)
			if err != nil {
				return nil, err
			}
			return change("write", result, result)
		case decide.Delete:
			if a.Live != nil {
				return change("delete", a.Live, nil)
			}
		}
		return nil, nil
	})
	return writes, outcome.Problem
}

// holders returns the users who have a level of access, directly or through its Group.
func (w *world) holders(level string) []string {
	users := map[string]bool{}
	for _, s := range subjectsOf(w.objects["RoleBinding "+accessName("atlas", level)]) {
		if s.kind == "User" {
			users[s.name] = true
		}
		for _, user := range usersOf(w.objects[s.kind+" "+s.name]) {
			users[user] = true
		}
	}
	return slices.Sorted(maps.Keys(users))
}
