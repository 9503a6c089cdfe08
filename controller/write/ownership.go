package write

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A fieldSet is a tree in the notation of managedFields: "f:" names a field, "k:"
// an item of an associative list, and "v:" a member of a set. A leaf is empty.
type fieldSet = map[string]any

// AppliedBy reports whether manager has written obj by server-side apply. Unlike
// labels and owner references, that does not carry over to a copy of obj.
func AppliedBy(manager string, obj *unstructured.Unstructured) bool {
	return appliedFields(manager, obj) != nil
}

func appliedFields(manager string, obj *unstructured.Unstructured) fieldSet {
	for _, entry := range managedFields(obj) {
		if entry["manager"] == manager && entry["operation"] == string(metav1.ManagedFieldsOperationApply) && entry["subresource"] == nil {
			fields, _ := entry["fieldsV1"].(fieldSet)
			return fields
		}
	}
	return nil
}

// holdsWhole reports whether some manager of obj owns the field at path as one value.
func holdsWhole(obj *unstructured.Unstructured, path []string) bool {
	return slices.ContainsFunc(managedFields(obj), func(entry map[string]any) bool {
		field, found, _ := unstructured.NestedFieldNoCopy(entry, append([]string{"fieldsV1"}, path...)...)
		return found && isEmpty(field)
	})
}

// managedFields is GetManagedFields without encoding each field set.
func managedFields(obj *unstructured.Unstructured) []map[string]any {
	list, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "managedFields")
	items, _ := list.([]any)
	entries := make([]map[string]any, len(items))
	for i, item := range items {
		entries[i], _ = item.(map[string]any)
	}
	return entries
}

// ownership tells whether an applied configuration is still in force.
type ownership struct {
	// takenWhole reports whether another writer owns the field at path as one value.
	// The cache has only our own fields, so the answer costs a request.
	takenWhole func(path []string) bool
}

// lost returns the first field of desired that is not among owned, our fields at path. It is nil if we own all.
func (o ownership) lost(owned fieldSet, desired, live any, path fieldPath) fieldPath {
	if owned == nil {
		// An empty list or map need not be recorded. Items that others add to it are
		// theirs, but one that is replaced whole, like a selector, has drifted.
		if isEmpty(desired) && (isEmpty(live) || !o.takenWhole(path)) {
			return nil
		}
		return firstDifference(desired, live, path)
	}
	var first fieldPath
	switch desired := desired.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		for key, value := range desired {
			var lost fieldPath
			if len(owned) > 0 {
				field, _ := owned["f:"+key].(fieldSet)
				lost = o.lost(field, value, liveMap[key], append(path, "f:"+key))
			} else if !within(value, liveMap[key]) {
				// An atomic map, or one all of whose fields were taken from us.
				lost = firstDifference(value, liveMap[key], append(path, "f:"+key))
			}
			if lost != nil && (first == nil || slices.Compare(lost, first) < 0) {
				first = slices.Clone(lost)
			}
		}
	case []any:
		liveList, _ := live.([]any)
		for _, item := range desired {
			if len(owned) > 0 && first == nil {
				first = o.lostItem(owned, item, liveList, path)
			}
		}
	}
	return first
}

// firstDifference narrows path to the first field within it that live lacks or has another value for.
func firstDifference(desired, live any, path fieldPath) fieldPath {
	desiredMap, _ := desired.(map[string]any)
	liveMap, _ := live.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(desiredMap)) {
		if !within(desiredMap[key], liveMap[key]) {
			return firstDifference(desiredMap[key], liveMap[key], append(path, "f:"+key))
		}
	}
	return path
}

func (o ownership) lostItem(owned fieldSet, desired any, live []any, path fieldPath) fieldPath {
	lost := path
	for _, ours := range findItem(owned, desired, live) {
		if lost = o.lost(ours.fields, desired, live[ours.index], append(path, ours.notation)); lost == nil {
			break
		}
	}
	return lost
}

// A listItem is an item of ours in an associative list or a set.
type listItem struct {
	notation string
	fields   fieldSet
	index    int // in the live list
}

// findItem returns the owned items that the desired one may be. There are several
// only where it leaves out a part of its key.
func findItem(owned fieldSet, desired any, live []any) []listItem {
	var found []listItem
	for notation, fields := range owned {
		_, encoded, _ := strings.Cut(notation, ":")
		var key any
		if utiljson.Unmarshal([]byte(encoded), &key) != nil || !hasKey(desired, key) {
			continue
		}
		if i := slices.IndexFunc(live, func(item any) bool { return within(key, item) }); i >= 0 {
			itemFields, _ := fields.(fieldSet)
			found = append(found, listItem{notation: notation, fields: itemFields, index: i})
		}
	}
	return found
}

// hasKey allows item to leave out a part of its key, as a port does its protocol.
func hasKey(item, key any) bool {
	itemMap, _ := item.(map[string]any)
	keyMap, associative := key.(map[string]any)
	if !associative {
		return within(item, key)
	}
	for name, value := range keyMap {
		if stated, ok := itemMap[name]; ok && !within(stated, value) {
			return false
		}
	}
	return true
}

// within reports whether whole has all that part has, allowing for the zero
// values that the server omits and the bare numbers that it turns into quantities.
func within(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		wholeMap, _ := whole.(map[string]any)
		for key, value := range part {
			if !within(value, wholeMap[key]) {
				return false
			}
		}
		return true
	case []any:
		wholeList, _ := whole.([]any)
		return slices.EqualFunc(part, wholeList, within)
	case int64, float64:
		return part == whole || whole == nil && part == int64(0) || sameQuantity(fmt.Sprint(part), fmt.Sprint(whole))
	}
	return part == whole || whole == nil && (part == "" || part == false)
}
