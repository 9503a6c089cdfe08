package write

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
)

// sharedUpdate works by server-side apply, and is nil if that would change nothing.
// Desired has been through prepare. The watch must keep our managedFields.
func (c *Client) sharedUpdate(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured) *update {
	// The digest stands for all that the template says but a Secret's values.
	wanted := []any{desired.GetAnnotations()[wellknown.AppliedAnnotation], desired.Object["data"]}
	sharesList := sharePullSecrets(c.manager, live, desired)
	u := &update{}
	doing := "updating"
	if live == nil {
		// No stored object has this version, so the apply can only create.
		doing = "creating"
		desired.SetResourceVersion("1")
	} else {
		content := withoutIdentity(desired)
		if sharesList {
			delete(content, pullSecrets) // whoever appended to it last owns it
		}
		if u.field = c.drift(ctx, w, live, desired, content); u.field == nil && !isSubset(content, live.Object) {
			// A value that differs though we own it is a webhook's rewrite, unless the server has stopped tracking owners.
			if fetched, patch := retiredVersionsPatch(ctx, w, live); patch != nil {
				u.field, u.before = firstFieldIn(patch), func() error {
					_, err := c.patch(ctx, w, fetched, patch)
					return err
				}
			}
		}
		if u.field == nil {
			return nil
		}
		if desired.SetUID(live.GetUID()); sharesList {
			desired.SetResourceVersion(live.GetResourceVersion()) // or an entry that was added meanwhile would be lost
		}
	}

	apply := func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Apply(ctx, desired.GetName(), desired, metav1.ApplyOptions{FieldManager: c.manager, Force: true})
	}
	u.desiredHash, u.send = hashOf(wanted...), func() (*unstructured.Unstructured, error) {
		result, err := c.send(ctx, w, doing, Change{Before: live, After: desired}, apply)
		if err != nil && live != nil && c.workAround(ctx, w, live, desired, err) {
			return c.send(ctx, w, doing, Change{Before: live, After: desired}, apply)
		}
		return result, err
	}
	return u
}

// drift returns a field that applying desired would change, or nil if there is none. It writes nothing.
// Content is the part of desired that we should own.
//
// For an arbitrary kind nobody can predict the server's defaults and rewrites,
// so values cannot be compared. Two other things can: whether we want what we
// last applied, and whether we still own all of it, for whoever changes or
// removes a field takes it from us.
func (c *Client) drift(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured, content map[string]any) fieldpath.Path {
	switch {
	case live.GetAnnotations()[wellknown.AppliedAnnotation] != desired.GetAnnotations()[wellknown.AppliedAnnotation]:
		return fieldpath.MakePathOrDie("metadata", "annotations", wellknown.AppliedAnnotation)
	case isSecret(desired) && desired.Object["data"] != nil && !isSubset(desired.Object["data"], live.Object["data"]):
		return fieldpath.MakePathOrDie("data")
	case content[pullSecrets] == nil && desired.Object[pullSecrets] != nil && !isSubset(desired.Object[pullSecrets], live.Object[pullSecrets]):
		return fieldpath.MakePathOrDie(pullSecrets) // shared with others, so compared by value
	}
	fetch := sync.OnceValues(func() (*unstructured.Unstructured, error) { return w.Live(ctx, live.GetNamespace(), live.GetName()) })
	// The path has room to grow, or each step down would allocate.
	return firstUnowned(leavesOf(appliedFieldsV1(c.manager, live)), content, live.Object, make(fieldpath.Path, 0, 12), func(path fieldpath.Path) bool {
		obj, err := fetch()
		return err != nil || obj == nil || ownedAtomically(obj, path)
	})
}

// withoutIdentity returns obj without its kind and name, which no field manager owns.
func withoutIdentity(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	metadata := maps.Clone(ensureMap(content, "metadata"))
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(metadata, "name")
	delete(metadata, "namespace")
	content["metadata"] = metadata
	return content
}

// prepare takes out of desired what the server would not record as ours, and adds the digest.
func prepare(desired *unstructured.Unstructured) error {
	dropNulls(desired.Object)
	delete(desired.Object, "status")
	for _, field := range []string{"creationTimestamp", "generation", "selfLink"} {
		unstructured.RemoveNestedField(desired.Object, "metadata", field)
	}
	if isSecret(desired) {
		normalizeSecret(desired)
	}
	// The digest is of the template's own words, so that it stays the same from release to release.
	err := addDigest(desired)
	leaveToOthers(desired)
	return err
}

func isSecret(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Secret" && obj.GetAPIVersion() == "v1"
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

// normalizeSecret lets a Secret's values be compared: base64 loses its line
// breaks, and stringData, which is never stored, becomes data. What is malformed
// stays, for the server to reject.
func normalizeSecret(secret *unstructured.Unstructured) {
	data, _ := secret.Object["data"].(map[string]any)
	for key, value := range data {
		if text, ok := value.(string); ok {
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				data[key] = base64.StdEncoding.EncodeToString(decoded)
			}
		}
	}
	plain, _ := secret.Object["stringData"].(map[string]any)
	for key, value := range plain {
		if text, ok := value.(string); ok {
			ensureMap(secret.Object, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret.Object, "stringData")
	}
}

func addDigest(desired *unstructured.Unstructured) error {
	unstructured.RemoveNestedField(desired.Object, "metadata", "annotations", wellknown.AppliedAnnotation)
	content := desired.Object
	if data, ok := content["data"].(map[string]any); ok && isSecret(desired) {
		content = maps.Clone(content)
		content["data"] = slices.Sorted(maps.Keys(data))
	}
	encoded, err := json.Marshal(content)
	if err != nil {
		return fmt.Errorf("encoding %s %s: %w", desired.GetKind(), desired.GetName(), err)
	}
	sum := sha256.Sum256(encoded)
	ensureMap(ensureMap(desired.Object, "metadata"), "annotations")[wellknown.AppliedAnnotation] = base64.RawURLEncoding.EncodeToString(sum[:15])
	return nil
}
