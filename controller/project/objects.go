package project

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/wellknown"
)

// child begins one of the project's objects.
func (p *pass) child(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	metadata := map[string]any{"name": name, "labels": map[string]any{wellknown.ProjectLabel: p.name}}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}}
}

// hasLabelled reports whether obj exists and bears the project's label.
func (p *pass) hasLabelled(obj *unstructured.Unstructured) bool {
	return obj != nil && labelOf(obj, wellknown.ProjectLabel) == p.name
}

// named returns the object of that name, or nil.
func named(objects []*unstructured.Unstructured, name string) *unstructured.Unstructured {
	for _, obj := range objects {
		if obj.GetName() == name {
			return obj
		}
	}
	return nil
}

// labelOf and annotationOf spare the copy that GetLabels and GetAnnotations make.
func labelOf(obj *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "labels", key)
	return value
}

func annotationOf(obj *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", key)
	return value
}
