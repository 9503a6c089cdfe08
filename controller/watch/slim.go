package watch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/schema"
)

// lastApplied holds a whole copy of the object: for a Secret, its values.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// slim reduces obj, in place, to what the informer's cache holds of it.
func (s Spec) slim(obj *unstructured.Unstructured) {
	if s.Content != Whole {
		maps.DeleteFunc(obj.Object, func(key string, _ any) bool {
			return key != "apiVersion" && key != "kind" && key != "metadata"
		})
	}
	s.slimMetadata(obj)
	if s.Trim != nil {
		s.Trim(obj)
	}
}

// slimBody reduces a fetched object, in place, to what is held of it.
func (s Spec) slimBody(obj *unstructured.Unstructured) {
	s.slimMetadata(obj)
	if s.Content == Digests {
		digestValues(obj)
	}
}

// Digested returns a Secret or ConfigMap of this watch as a Digests watch would hold it.
func (w *Watch) Digested(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if w.spec.Content == Bodies {
		obj = obj.DeepCopy()
		digestValues(obj)
	}
	return obj
}

func digestValues(obj *unstructured.Unstructured) {
	for _, field := range []string{"data", "binaryData"} {
		values, _ := obj.Object[field].(map[string]any)
		for key, value := range values {
			sum := sha256.Sum256(fmt.Append(nil, value))
			values[key] = hex.EncodeToString(sum[:])
		}
	}
}

func (s Spec) slimMetadata(obj *unstructured.Unstructured) {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	if annotations, ok := metadata["annotations"].(map[string]any); ok {
		delete(annotations, lastApplied)
		if len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
	if s.Manager == "" {
		delete(metadata, "managedFields")
	} else if entries, ok := metadata["managedFields"].([]any); ok {
		metadata["managedFields"] = slices.DeleteFunc(entries, func(item any) bool {
			entry, _ := item.(map[string]any)
			return entry["manager"] != s.Manager || entry["operation"] != "Apply" || entry["subresource"] != nil
		})
	}
}

// dropLargeMetadata removes the parts of metadata that can be as large as the object.
func dropLargeMetadata(partial *metav1.PartialObjectMetadata) {
	delete(partial.Annotations, lastApplied)
	partial.ManagedFields = nil
}

// transform is the informers' hook for slim. It also gives metadata-only
// objects their real kind and the same Go type as all others.
func (s Spec) transform(resource schema.Resource) func(any) (any, error) {
	apiVersion := resource.APIVersion()
	return func(item any) (any, error) {
		if partial, ok := item.(*metav1.PartialObjectMetadata); ok {
			dropLargeMetadata(partial)
			metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&partial.ObjectMeta)
			if err != nil {
				return nil, fmt.Errorf("converting the metadata of %s: %w", partial.Name, err)
			}
			item = &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": resource.Kind, "metadata": metadata}}
		}
		if obj, ok := item.(*unstructured.Unstructured); ok {
			s.slim(obj)
		}
		return item, nil
	}
}
