package write

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// AppliedBy reports whether manager has written obj by server-side apply. Unlike
// labels and owner references, that does not carry over to a copy of obj.
func AppliedBy(manager string, obj *unstructured.Unstructured) bool {
	return appliedFieldsV1(manager, obj) != nil
}

func appliedFieldsV1(manager string, obj *unstructured.Unstructured) any {
	for _, entry := range managedFields(obj) {
		if entry["manager"] == manager && entry["operation"] == string(metav1.ManagedFieldsOperationApply) && entry["subresource"] == nil {
			return entry["fieldsV1"]
		}
	}
	return nil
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

// leavesOf is Set.FromJSON and Set.Leaves for a FieldsV1 that the cache has already decoded.
// Encoding it again would take half as many allocations more in BenchmarkApplyUnchanged. It is nil for none.
func leavesOf(fieldsV1 any) *fieldpath.Set {
	tree, ok := fieldsV1.(map[string]any)
	if !ok {
		return nil
	}
	set := &fieldpath.Set{}
	for key, subtree := range tree {
		switch element, err := fieldpath.DeserializePathElement(key); {
		case err != nil: // "." for the parent itself, or a notation of a later Kubernetes
		case isEmpty(subtree):
			set.Members.Insert(element)
		default:
			*set.Children.Descend(element) = *cmp.Or(leavesOf(subtree), leaf)
		}
	}
	return set
}

// leaf is what lies below a field that is owned as one value.
var leaf = &fieldpath.Set{}

// below returns the part of set under element: empty for a leaf, and nil if set lacks it.
func below(set *fieldpath.Set, element fieldpath.PathElement) *fieldpath.Set {
	if set == nil {
		return nil
	} else if set.Members.Has(element) {
		return leaf
	}
	subset, _ := set.Children.Get(element)
	return subset
}

// ownedAtomically reports whether some manager of obj owns the field at path as one value.
func ownedAtomically(obj *unstructured.Unstructured, path fieldpath.Path) bool {
	return slices.ContainsFunc(managedFields(obj), func(entry map[string]any) bool { return cmp.Or(leavesOf(entry["fieldsV1"]), leaf).Has(path) })
}

// An atomicCheck is ownedAtomically for the live object. The cache has only our own managedFields, so it costs a request.
type atomicCheck func(fieldpath.Path) bool

// firstUnowned returns the first field of desired that is not among owned, our fields at path. It is nil if we own all.
func firstUnowned(owned *fieldpath.Set, desired, live any, path fieldpath.Path, isAtomic atomicCheck) (first fieldpath.Path) {
	switch {
	case owned == nil && isEmpty(desired) && (isEmpty(live) || !isAtomic(path)):
		// An empty list or map need not be recorded. Items that others add to it are
		// theirs, but one that is replaced whole, like a selector, has drifted.
		return nil
	case owned == nil:
		return firstDifference(desired, live, path)
	case owned.Empty():
		// A map with no fields of ours is atomic, or they were all taken from us.
		if _, isMap := desired.(map[string]any); isMap && !isSubset(desired, live) {
			return firstDifference(desired, live, path)
		}
		return nil
	}
	switch desired := desired.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		for key, value := range desired {
			field := fieldpath.FieldNameElement(key)
			unowned := firstUnowned(below(owned, field), value, liveMap[key], append(path, field), isAtomic)
			if unowned != nil && (first == nil || unowned.Compare(first) < 0) {
				first = unowned.Copy()
			}
		}
	case []any:
		liveList, _ := live.([]any)
		for i := 0; i < len(desired) && first == nil; i++ {
			first = path
			for element, liveIndex := range ownedItems(owned, desired[i], liveList) {
				if first != nil {
					first = firstUnowned(below(owned, element), desired[i], liveList[liveIndex], append(path, element), isAtomic)
				}
			}
		}
	}
	return first
}

// firstDifference narrows path to the first field within it that live lacks or has another value for.
func firstDifference(desired, live any, path fieldpath.Path) fieldpath.Path {
	desiredMap, _ := desired.(map[string]any)
	liveMap, _ := live.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(desiredMap)) {
		if !isSubset(desiredMap[key], liveMap[key]) {
			return firstDifference(desiredMap[key], liveMap[key], append(path, fieldpath.FieldNameElement(key)))
		}
	}
	return path
}

// ownedItems yields our items of an associative list or a set that the desired one may be, each
// with its index in live. There are several only where desired leaves out a part of its key.
func ownedItems(owned *fieldpath.Set, desired any, live []any) iter.Seq2[fieldpath.PathElement, int] {
	return func(yield func(fieldpath.PathElement, int) bool) {
		more := true
		visit := func(element fieldpath.PathElement) {
			if more && hasKey(desired, element, true) {
				i := slices.IndexFunc(live, func(item any) bool { return hasKey(item, element, false) })
				more = i < 0 || yield(element, i)
			}
		}
		owned.Members.Iterate(visit)
		owned.Children.Iterate(visit)
	}
}

// hasKey reports whether element names item. A partial item may leave out a part of its key, as a port does its protocol.
func hasKey(item any, element fieldpath.PathElement, partial bool) bool {
	equal := func(stated any, key value.Value) bool {
		return partial && isSubset(stated, key.Unstructured()) || !partial && isSubset(key.Unstructured(), stated)
	}
	if element.Key == nil {
		return element.Value != nil && equal(item, *element.Value)
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		stated, ok := fields[key.Name]
		return (ok || !partial) && !equal(stated, key.Value)
	})
}

// isSubset reports whether whole has all that part has. It allows for the zero values that the server
// omits, the bare numbers that it turns into quantities, and the float64 that fieldpath makes of an integer.
func isSubset(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		wholeMap, _ := whole.(map[string]any)
		for key, value := range part {
			if !isSubset(value, wholeMap[key]) {
				return false
			}
		}
		return true
	case []any:
		wholeList, _ := whole.([]any)
		return slices.EqualFunc(part, wholeList, isSubset)
	case int64, float64:
		return part == whole || whole == nil && (part == int64(0) || part == 0.0) ||
			value.Equals(value.NewValueInterface(part), value.NewValueInterface(whole)) || sameQuantity(fmt.Sprint(part), fmt.Sprint(whole))
	}
	return part == whole || whole == nil && (part == "" || part == false)
}
