package write

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"knockon.dev/knockon/controller/watch"
)

// appliedAnnotation holds a digest of what was last applied, a Secret's values left out.
const appliedAnnotation = "knockon.dev/applied"

// applyShared works by server-side apply. The watch must keep our managedFields.
//
// For an arbitrary kind nobody can predict the server's defaults and rewrites,
// so values cannot be compared. Two other things can: whether we want what we
// last applied, and whether we still own all of it, for whoever changes or
// removes a field takes it from us.
func (c *Client) applyShared(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	dropNulls(desired.Object)
	delete(desired.Object, "status")
	secret := w.Spec().Kind.IsSecret()
	if secret {
		foldStringData(desired)
	}
	if err := fingerprint(desired, secret); err != nil {
		return nil, err
	}
	if live != nil && upToDate(live, desired, secret) {
		return live, nil
	}

	doing := "updating"
	if live != nil {
		desired.SetUID(live.GetUID())
	} else {
		// No stored object has this version, so the apply can only create.
		doing = "creating"
		desired.SetResourceVersion("1")
	}
	apply := func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Apply(ctx, desired.GetName(), desired, metav1.ApplyOptions{FieldManager: c.manager, Force: true})
	}
	result, err := c.send(ctx, w, doing, Change{Before: live, After: desired}, apply)
	if _, refused := errors.AsType[*refusal](err); refused && live != nil && c.renameRetiredVersions(ctx, w, live) {
		return c.send(ctx, w, doing, Change{Before: live, After: desired}, apply)
	}
	return result, err
}

// renameRetiredVersions reports whether it mended managedFields that name a
// version which has left the CRD. The server refuses every apply while they do.
func (c *Client) renameRetiredVersions(ctx context.Context, w *watch.Watch, cached *unstructured.Unstructured) bool {
	if !strings.Contains(cached.GroupVersionKind().Group, ".") {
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
	_, err = c.Patch(ctx, w, live, patch.Object)
	return err == nil
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, item any) bool { return item == nil })
		for _, item := range value {
			dropNulls(item)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// foldStringData does the server's work beforehand: stringData is never stored, so its drift would not show.
func foldStringData(secret *unstructured.Unstructured) {
	plain, _ := secret.Object["stringData"].(map[string]any)
	for key, value := range plain {
		if text, ok := value.(string); ok {
			child(secret.Object, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret.Object, "stringData")
	}
}

func fingerprint(desired *unstructured.Unstructured, secret bool) error {
	unstructured.RemoveNestedField(desired.Object, "metadata", "annotations", appliedAnnotation)
	content := desired.Object
	if data, ok := content["data"].(map[string]any); ok && secret {
		content = maps.Clone(content)
		content["data"] = slices.Sorted(maps.Keys(data))
	}
	encoded, err := json.Marshal(content)
	if err != nil {
		return fmt.Errorf("encoding %s %s: %w", desired.GetKind(), desired.GetName(), err)
	}
	sum := sha256.Sum256(encoded)
	child(child(desired.Object, "metadata"), "annotations")[appliedAnnotation] = base64.RawURLEncoding.EncodeToString(sum[:15])
	return nil
}

func upToDate(live, desired *unstructured.Unstructured, secret bool) bool {
	if live.GetAnnotations()[appliedAnnotation] != desired.GetAnnotations()[appliedAnnotation] ||
		secret && desired.Object["data"] != nil && !within(desired.Object["data"], live.Object["data"]) {
		return false
	}
	entries, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields")
	ours, _ := entries.([]any)
	if len(ours) == 0 {
		return false
	}
	entry, _ := ours[0].(map[string]any)
	owned, _ := entry["fieldsV1"].(map[string]any)

	// Nobody owns an object's identity.
	content := maps.Clone(desired.Object)
	metadata := maps.Clone(child(content, "metadata"))
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(metadata, "name")
	delete(metadata, "namespace")
	content["metadata"] = metadata
	return owns(owned, content, live.Object)
}

// owns reports whether the field set, in managedFields' notation, covers all of desired.
func owns(owned map[string]any, desired, live any) bool {
	if owned == nil {
		return isEmpty(desired) // an empty map or list need not be recorded
	}
	switch desired := desired.(type) {
	case map[string]any:
		if len(owned) == 0 {
			// An atomic map, or one all of whose fields were taken from us.
			return within(desired, live)
		}
		liveMap, _ := live.(map[string]any)
		for key, value := range desired {
			field, _ := owned["f:"+key].(map[string]any)
			if !owns(field, value, liveMap[key]) {
				return false
			}
		}
	case []any:
		liveList, _ := live.([]any)
		for _, item := range desired {
			if len(owned) > 0 && !ownsItem(owned, item, liveList) {
				return false
			}
		}
	}
	return true
}

// ownsItem looks for item in an associative list ("k:") or a set ("v:").
func ownsItem(owned map[string]any, item any, live []any) bool {
	for notation, fields := range owned {
		prefix, encoded, _ := strings.Cut(notation, ":")
		var key any
		if utiljson.Unmarshal([]byte(encoded), &key) != nil {
			continue
		}
		if prefix == "v" && within(item, key) {
			return true
		}
		if prefix != "k" || !hasKey(item, key) {
			continue
		}
		itemFields, _ := fields.(map[string]any)
		if i := slices.IndexFunc(live, func(liveItem any) bool { return within(key, liveItem) }); i >= 0 && owns(itemFields, item, live[i]) {
			return true
		}
	}
	return false
}

// hasKey allows item to leave out a part of its key, as a port does its protocol.
func hasKey(item, key any) bool {
	itemMap, _ := item.(map[string]any)
	keyMap, _ := key.(map[string]any)
	for name, value := range keyMap {
		if stated, ok := itemMap[name]; ok && !within(stated, value) {
			return false
		}
	}
	return true
}

// within reports whether whole has all that part has, allowing for the zero values that the server omits.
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
	}
	return part == whole || whole == nil && (part == "" || part == false || part == int64(0))
}
