package write

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// ensureMap returns the map under key, making it if need be.
func ensureMap(parent map[string]any, key string) map[string]any {
	m, ok := parent[key].(map[string]any)
	if !ok {
		m = map[string]any{}
		parent[key] = m
	}
	return m
}

// merged is what the server makes of a merge patch.
func merged(target, patch map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, target)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case map[string]any:
			old, _ := result[key].(map[string]any)
			result[key] = merged(old, value)
		default:
			result[key] = value
		}
	}
	return result
}

// quantityMaps are the fields of ResourceQuotas and LimitRanges whose values the server rewrites.
var quantityMaps = []string{"hard", "max", "min", "default", "defaultRequest", "maxLimitRequestRatio"}

// difference returns the merge patch from have to want. Missing, null and empty
// are alike, as the server stores one for another.
func difference(have, want any, quantities bool) (patch any, differs bool) {
	switch want := want.(type) {
	case map[string]any:
		haveMap, _ := have.(map[string]any)
		var changes map[string]any
		note := func(key string, change any) {
			if changes == nil {
				changes = map[string]any{}
			}
			changes[key] = change
		}
		for key, value := range want {
			if change, differs := difference(haveMap[key], value, quantities || slices.Contains(quantityMaps, key)); differs {
				note(key, change)
			}
		}
		for key, value := range haveMap {
			if _, wanted := want[key]; !wanted && !isEmpty(value) {
				note(key, nil)
			}
		}
		return changes, changes != nil
	case []any:
		haveList, _ := have.([]any)
		return want, !slices.EqualFunc(haveList, want, func(a, b any) bool {
			_, differs := difference(a, b, quantities)
			return !differs
		})
	case nil:
		return nil, !isEmpty(have)
	}
	return want, have != want && (!quantities || !sameQuantity(have, want))
}

func sameQuantity(a, b any) bool {
	textA, _ := a.(string)
	textB, _ := b.(string)
	quantityA, errA := resource.ParseQuantity(textA)
	quantityB, errB := resource.ParseQuantity(textB)
	return errA == nil && errB == nil && quantityA.Equal(quantityB)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil
}
