package write

import (
	"context"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
)

// exactUpdate works by merge patch, and is nil if nothing differs. Unlike server-side
// apply, that also removes what other writers added, and needs no managedFields in the cache.
func (c *Client) exactUpdate(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired) *update {
	if live == nil {
		return &update{desiredHash: hashOf(d.Object.Object), send: func() (*unstructured.Unstructured, error) { return c.Create(ctx, w, d.Object) }}
	}
	patch := exactPatch(live, d)
	if len(patch) == 0 {
		return nil
	}
	return &update{field: firstFieldIn(patch), desiredHash: hashOf(d.Object.Object), send: func() (*unstructured.Unstructured, error) {
		if d.Expect != nil {
			d.Expect(&unstructured.Unstructured{Object: merged(live.Object, patch)})
		}
		if metadata, _ := patch["metadata"].(map[string]any); metadata["ownerReferences"] != nil {
			// The list is replaced whole, and others have entries in it.
			return c.patch(ctx, w, live, patch)
		}
		return c.merge(ctx, w, live, patch)
	}}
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
			ensureMap(patch, "metadata")[field] = change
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
