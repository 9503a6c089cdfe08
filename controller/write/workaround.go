package write

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// workAround handles the cases in which the server rejects a valid apply to a
// custom resource. It reports whether another try is worthwhile.
func (c *Client) workAround(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured, rejection error) bool {
	var patch map[string]any
	switch {
	case apierrors.IsInternalError(rejection):
		live, patch = retiredVersionsPatch(ctx, w, live)
	case apierrors.HasStatusCause(rejection, metav1.CauseTypeTypeInvalid):
		// An apply that takes the last key out of a map leaves null, which the schema rejects.
		patch, _ = emptyingPatch(leavesOf(appliedFieldsV1(c.manager, live)), withoutIdentity(desired), live.Object).(map[string]any)
	}
	if patch == nil {
		return false
	}
	_, err := c.patch(ctx, w, live, patch)
	return err == nil
}

// retiredVersionsPatch fetches an object, and returns the patch for those of its managedFields
// that name a version which has left the CRD, or nil if none does. While one does, the server
// rejects every apply, and newer servers take other writes without noting who made them.
func retiredVersionsPatch(ctx context.Context, w *watch.Watch, cached *unstructured.Unstructured) (*unstructured.Unstructured, map[string]any) {
	if _, builtin := schema.Builtin(w.Spec().Kind); builtin {
		return nil, nil
	}
	live, err := w.Live(ctx, cached.GetNamespace(), cached.GetName())
	if err != nil || live == nil {
		return nil, nil
	}
	entries, patch := live.GetManagedFields(), unstructured.Unstructured{}
	for i, entry := range entries {
		if !w.Serves(entry.APIVersion) {
			entries[i].APIVersion = live.GetAPIVersion()
			patch.SetManagedFields(entries)
		}
	}
	return live, patch.Object
}

// emptyingPatch returns the merge patch that clears each map which is desired
// empty and holds only our keys, or nil if there is none.
func emptyingPatch(owned *fieldpath.Set, desired, live any) any {
	switch desired := desired.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		patch := map[string]any{}
		for key, value := range liveMap {
			switch field := below(owned, fieldpath.FieldNameElement(key)); {
			case len(desired) > 0:
				if change := emptyingPatch(field, desired[key], value); change != nil {
					patch[key] = change
				}
			case field != nil:
				patch[key] = nil
			default:
				return nil
			}
		}
		if len(patch) > 0 {
			return patch
		}
	case []any:
		// A merge patch replaces a list whole.
		liveList, _ := live.([]any)
		list, changed := slices.Clone(liveList), false
		for _, item := range desired {
			for element, i := range ownedItems(cmp.Or(owned, leaf), item, liveList) {
				if patch, ok := emptyingPatch(below(owned, element), item, liveList[i]).(map[string]any); ok {
					liveItem, _ := liveList[i].(map[string]any)
					list[i], changed = merged(liveItem, patch), true
				}
			}
		}
		if changed {
			return list
		}
	}
	return nil
}
