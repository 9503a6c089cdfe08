package plan

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"knockon.dev/knockon/schema"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// applied returns what kubectl apply would make of live, which is nil if absent.
// A dry run would tell, but needs the right to write.
func applied(live, written *unstructured.Unstructured) *unstructured.Unstructured {
	if live == nil {
		live = &unstructured.Unstructured{}
		live.SetGroupVersionKind(written.GroupVersionKind())
		live.SetName(written.GetName())
		live.SetUID(types.UID("planned-" + written.GetName()))
	}
	result := &unstructured.Unstructured{Object: merge(live.Object, appliedBefore(live), authored(written))}
	result = result.DeepCopy()
	// As the cache would hold it.
	result.SetManagedFields(nil)
	unstructured.RemoveNestedField(result.Object, "metadata", "annotations", lastApplied)

	was, _ := schema.Content.Get(live.Object)
	if is, _ := schema.Content.Get(result.Object); !reflect.DeepEqual(was, is) {
		result.SetGeneration(live.GetGeneration() + 1)
	}
	return result
}

// authored returns the part of obj that a file sets: neither its identity nor what the cluster adds.
func authored(obj *unstructured.Unstructured) map[string]any {
	part := maps.Clone(obj.Object)
	maps.DeleteFunc(part, func(key string, _ any) bool { return key == "apiVersion" || key == "kind" || key == "status" })
	metadata := asMap(part["metadata"])
	annotations := maps.Clone(asMap(metadata["annotations"]))
	delete(annotations, lastApplied)
	part["metadata"] = map[string]any{"labels": asMap(metadata["labels"]), "annotations": annotations}
	return part
}

// appliedBefore returns the fields that an earlier file set, which go if this one omits them.
// Without kubectl's own record, the file is taken to be the whole spec.
func appliedBefore(live *unstructured.Unstructured) map[string]any {
	var recorded map[string]any
	if json.Unmarshal([]byte(live.GetAnnotations()[lastApplied]), &recorded) == nil && recorded != nil {
		return authored(&unstructured.Unstructured{Object: recorded})
	}
	before := authored(live)
	metadata := asMap(before["metadata"])
	for field, pairs := range metadata {
		kept := maps.Clone(asMap(pairs))
		maps.DeleteFunc(kept, func(key string, _ any) bool { return !appliedOnServer(live, field, key) })
		metadata[field] = kept
	}
	return before
}

// appliedOnServer reports whether a label or annotation came from a server-side apply.
func appliedOnServer(live *unstructured.Unstructured, field, key string) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var owned map[string]any
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.FieldsV1 == nil {
			return false
		}
		encoded, err := entry.FieldsV1.MarshalJSON()
		return err == nil && json.Unmarshal(encoded, &owned) == nil && asMap(asMap(owned["f:metadata"])["f:"+field])["f:"+key] != nil
	})
}

// merge lays written over live, less what only before had. Lists are replaced whole.
func merge(live, before, written map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, live)
	maps.DeleteFunc(result, func(key string, _ any) bool {
		_, wasSet := before[key]
		_, isSet := written[key]
		return wasSet && !isSet
	})
	for key, value := range written {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case map[string]any:
			// Labels and annotations that a file lacks come as a nil map, which adds no empty one.
			if result[key] = merge(asMap(live[key]), asMap(before[key]), value); value == nil && len(asMap(result[key])) == 0 {
				delete(result, key)
			}
		default:
			result[key] = value
		}
	}
	return result
}
