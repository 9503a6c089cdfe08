package render

import (
	"cmp"
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// placeholderUID is what an expression reads of an object that no server has stored.
const placeholderUID = "00000000-0000-0000-0000-000000000000"

// A standIn answers from the user's files what a cluster would be asked.
type standIn struct {
	Options
	objects []*unstructured.Unstructured
}

// newStandIn stores objects as kubectl apply would: of two with one name, the later wins.
func newStandIn(objects []*unstructured.Unstructured, options Options) *standIn {
	given := &standIn{Options: options, objects: objects}
	stored := &standIn{Options: options}
	scopes, places := map[schema.KindRef]bool{}, map[[4]string]int{}
	for _, obj := range objects {
		kind := kindOf(obj)
		if _, known := scopes[kind]; !known {
			scopes[kind] = given.namespaced(kind)
		}
		obj = obj.DeepCopy()
		if scopes[kind] {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), options.Namespace))
		} else {
			obj.SetNamespace("")
		}
		obj.SetUID(cmp.Or(obj.GetUID(), placeholderUID))
		obj.SetGeneration(max(obj.GetGeneration(), 1))
		if kind.IsSecret() {
			encodeStringData(obj)
		}

		id := [4]string{kind.Group, kind.Name, obj.GetNamespace(), obj.GetName()}
		if i, seen := places[id]; seen {
			stored.objects[i] = obj
		} else {
			places[id], stored.objects = len(stored.objects), append(stored.objects, obj)
		}
	}
	return stored
}

// fill gives each watch its kind and its objects.
func (s *standIn) fill(all []*watch.Watch) error {
	for _, w := range all {
		kind := w.Spec().Kind
		resource, builtin := schema.Builtin(kind)
		if !builtin {
			resource = schema.Resource{Group: kind.Group, Version: kind.Version, Kind: kind.Name, Namespaced: s.namespaced(kind)}
		}
		w.Offline(resource)
		for _, obj := range s.objectsOf(kind) {
			if err := w.Assume(obj); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *standIn) objectsOf(kind schema.KindRef) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s.objects), func(obj *unstructured.Unstructured) bool { return !kindOf(obj).SameKind(kind) })
}

// namespaced goes by what is certain, and then by how the kind is used.
func (s *standIn) namespaced(kind schema.KindRef) bool {
	if resource, builtin := schema.Builtin(kind); builtin {
		return resource.Namespaced
	}
	for _, crd := range s.objectsOf(schema.MustParseKind("CustomResourceDefinition")) {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		name, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		if scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope"); kind.SameKind(schema.KindRef{Group: group, Name: name}) {
			return scope != "Cluster"
		}
	}
	if slices.ContainsFunc(s.ClusterScoped, kind.SameKind) {
		return false
	}
	return slices.ContainsFunc(s.objectsOf(kind), func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() != "" }) ||
		!slices.ContainsFunc(s.Entries, func(e *watches.Entry) bool { return e.Kind.SameKind(kind) && needsClusterScope(e) })
}

// needsClusterScope reports whether the entry has a child that no namespaced owner could have.
func needsClusterScope(e *watches.Entry) bool {
	knowsHome := e.Namespace != "" || slices.ContainsFunc(e.Reads, schema.NewPath("metadata", "namespace").Equal)
	return !knowsHome && slices.ContainsFunc(e.Templates, func(t *watches.Template) bool {
		resource, builtin := schema.Builtin(t.Kind)
		return t.HasNamespace || builtin && !resource.Namespaced
	})
}

// encodeStringData does to a Secret what the server does before any reader sees it.
func encodeStringData(secret *unstructured.Unstructured) {
	plain, _ := secret.Object["stringData"].(map[string]any)
	for key, value := range plain {
		if text, ok := value.(string); ok {
			if _, isMap := secret.Object["data"].(map[string]any); !isMap {
				secret.Object["data"] = map[string]any{}
			}
			_ = unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) // data is a map
		}
	}
	delete(secret.Object, "stringData")
}

func kindOf(obj *unstructured.Unstructured) schema.KindRef {
	gvk := obj.GroupVersionKind()
	return schema.KindRef{Group: gvk.Group, Name: gvk.Kind}
}
