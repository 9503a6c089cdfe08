package write

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
)

// applyExact works by merge patch. Unlike server-side apply, that also removes
// what other writers added, and needs no managedFields in the cache.
func (c *Client) applyExact(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired) (*unstructured.Unstructured, error) {
	if live == nil {
		return c.Create(ctx, w, d.Object)
	}
	patch := exactPatch(live, d)
	if len(patch) == 0 {
		return live, nil
	}
	if metadata, _ := patch["metadata"].(map[string]any); metadata["ownerReferences"] != nil {
		// The list is replaced whole, and others have entries in it.
		return c.Patch(ctx, w, live, patch)
	}
	return c.merge(ctx, w, live, patch)
}

func exactPatch(live *unstructured.Unstructured, d Desired) map[string]any {
	patch := map[string]any{}
	for key, want := range d.Object.Object {
		if key == "apiVersion" || key == "kind" || key == "metadata" {
			continue
		}
		if change, differs := difference(live.Object[key], want, false); differs {
			patch[key] = change
		}
	}

	have, _ := live.Object["metadata"].(map[string]any)
	want, _ := d.Object.Object["metadata"].(map[string]any)
	for field, drop := range map[string][]string{"labels": d.DropLabels, "annotations": d.DropAnnotations} {
		if change := sharedMapPatch(have[field], want[field], drop); change != nil {
			child(patch, "metadata")[field] = change
		}
	}
	if owners, differ := ownersOf(live, d); differ {
		holder := unstructured.Unstructured{Object: patch}
		holder.SetOwnerReferences(owners)
	}
	return patch
}

// sharedMapPatch sets and drops the given keys, and leaves the rest.
func sharedMapPatch(have, want any, drop []string) map[string]any {
	haveMap, _ := have.(map[string]any)
	wantMap, _ := want.(map[string]any)
	var patch map[string]any
	set := func(key string, value any) {
		if haveMap[key] != value {
			if patch == nil {
				patch = map[string]any{}
			}
			patch[key] = value
		}
	}
	for key, value := range wantMap {
		set(key, value)
	}
	for _, key := range drop {
		if wantMap[key] == nil {
			set(key, nil)
		}
	}
	return patch
}

func ownersOf(live *unstructured.Unstructured, d Desired) (owners []metav1.OwnerReference, differ bool) {
	wanted := d.Object.GetOwnerReferences()
	owners = []metav1.OwnerReference{}
	for _, existing := range live.GetOwnerReferences() {
		switch i := slices.IndexFunc(wanted, func(o metav1.OwnerReference) bool { return o.UID == existing.UID }); {
		case i >= 0:
			owners, differ = append(owners, wanted[i]), differ || !reflect.DeepEqual(existing, wanted[i])
			wanted = slices.Delete(wanted, i, i+1)
		case d.Disown != nil && d.Disown(existing):
			differ = true
		default:
			owners = append(owners, existing)
		}
	}
	return append(owners, wanted...), differ || len(wanted) > 0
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
