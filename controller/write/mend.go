package write

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// mend works around the cases in which the server refuses a sound apply to a
// custom resource. It reports whether another try is worthwhile.
func (c *Client) mend(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured, refused error) bool {
	switch {
	case apierrors.IsInternalError(refused):
		return c.renameRetiredVersions(ctx, w, live)
	case apierrors.HasStatusCause(refused, metav1.CauseTypeTypeInvalid):
		// An apply that takes the last key out of a map leaves null, which the schema refuses.
		patch, needed := emptyingPatch(appliedFields(c.manager, live), ownable(desired), live.Object).(map[string]any)
		if needed {
			_, err := c.patch(ctx, w, live, patch)
			return err == nil
		}
	}
	return false
}

// renameRetiredVersions reports whether it mended managedFields that name a
// version which has left the CRD. While they do, the server refuses every apply,
// and newer servers take other writes without noting who made them.
func (c *Client) renameRetiredVersions(ctx context.Context, w *watch.Watch, cached *unstructured.Unstructured) bool {
	if _, builtin := schema.Builtin(w.Spec().Kind); builtin {
		return false
	}
	live, err := w.Live(ctx, cached.GetNamespace(), cached.GetName())
	if err != nil || live == nil {
		return false
	}
	entries, renamed := live.GetManagedFields(), false
	for i, entry := range entries {
		if !w.Serves(entry.APIVersion) {
			entries[i].APIVersion, renamed = live.GetAPIVersion(), true
		}
	}
	if !renamed {
		return false
	}
	patch := unstructured.Unstructured{}
	patch.SetManagedFields(entries)
	_, err = c.patch(ctx, w, live, patch.Object)
	return err == nil
}

// emptyingPatch returns the merge patch that clears each map which is desired
// empty and holds only our keys, or nil if there is none.
func emptyingPatch(owned fieldSet, desired, live any) any {
	switch desired := desired.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		patch := map[string]any{}
		for key, value := range liveMap {
			field, ours := owned["f:"+key].(fieldSet)
			switch {
			case len(desired) > 0:
				if change := emptyingPatch(field, desired[key], value); change != nil {
					patch[key] = change
				}
			case ours:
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
			for _, ours := range findItem(owned, item, liveList) {
				if patch, ok := emptyingPatch(ours.fields, item, liveList[ours.index]).(map[string]any); ok {
					liveItem, _ := liveList[ours.index].(map[string]any)
					list[ours.index], changed = merged(liveItem, patch), true
				}
			}
		}
		if changed {
			return list
		}
	}
	return nil
}
