package plan

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/schema"
)

// unknownFields returns the paths in obj for which shape has no place, sorted.
func unknownFields(shape *schema.Shape, obj *unstructured.Unstructured) []string {
	var unknown []string
	for key, value := range authored(obj) {
		kept, _ := shape.Prune(key, value)
		switch {
		case key == "metadata":
		case !shape.Has(schema.NewPath(key)):
			unknown = append(unknown, key)
		default:
			unknown = append(unknown, dropped(key, value, kept)...)
		}
	}
	slices.Sort(unknown)
	return unknown
}

// dropped returns the paths below path that value has and kept has not.
func dropped(path string, value, kept any) []string {
	var paths []string
	for key, inner := range asMap(value) {
		if keptInner, found := asMap(kept)[key]; found {
			paths = append(paths, dropped(path+"."+key, inner, keptInner)...)
		} else if inner != nil {
			paths = append(paths, path+"."+key)
		}
	}
	items, _ := value.([]any)
	keptItems, _ := kept.([]any)
	for i := range min(len(items), len(keptItems)) {
		paths = append(paths, dropped(fmt.Sprintf("%s[%d]", path, i), items[i], keptItems[i])...)
	}
	return paths
}

// changedFields returns the deepest paths at which two objects differ, sorted.
func changedFields(before, after map[string]any, at ...string) []string {
	var fields []string
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		path := append(slices.Clip(at), key)
		_, wasMap := before[key].(map[string]any)
		_, isMap := after[key].(map[string]any)
		switch {
		case wasMap && isMap, len(asMap(before[key]))+len(asMap(after[key])) > 0:
			fields = append(fields, changedFields(asMap(before[key]), asMap(after[key]), path...)...)
		case !reflect.DeepEqual(before[key], after[key]):
			fields = append(fields, schema.NewPath(path...).String())
		}
	}
	return fields
}

func asMap(value any) map[string]any {
	m, _ := value.(map[string]any)
	return m
}
