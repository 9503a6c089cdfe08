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

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
)

// sharedUpdate works by server-side apply, and is nil if that would change nothing.
// Desired has been through prepare. The watch must keep our managedFields.
func (c *Client) sharedUpdate(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured) *update {
	// The digest stands for all that the template says but a Secret's values.
	wanted := []any{desired.GetAnnotations()[wellknown.AppliedAnnotation], desired.Object["data"]}
	sharesList := sharePullSecrets(c.manager, live, desired)
	var field fieldPath
	doing := "updating"
	if live == nil {
		// No stored object has this version, so the apply can only create.
		doing = "creating"
		desired.SetResourceVersion("1")
	} else {
		if field = c.drift(ctx, w, live, desired, sharesList); field == nil {
			return nil
		}
		if desired.SetUID(live.GetUID()); sharesList {
			desired.SetResourceVersion(live.GetResourceVersion()) // or an entry that was added meanwhile would be lost
		}
	}

	apply := func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Apply(ctx, desired.GetName(), desired, metav1.ApplyOptions{FieldManager: c.manager, Force: true})
	}
	return &update{field: field, intent: intentOf(wanted...), send: func() (*unstructured.Unstructured, error) {
		result, err := c.send(ctx, w, doing, Change{Before: live, After: desired}, apply)
		if err != nil && live != nil && c.mend(ctx, w, live, desired, err) {
			return c.send(ctx, w, doing, Change{Before: live, After: desired}, apply)
		}
		return result, err
	}}
}

// drift returns a field that applying desired would change, or nil if there is none.
//
// For an arbitrary kind nobody can predict the server's defaults and rewrites,
// so values cannot be compared. Two other things can: whether we want what we
// last applied, and whether we still own all of it, for whoever changes or
// removes a field takes it from us.
func (c *Client) drift(ctx context.Context, w *watch.Watch, live, desired *unstructured.Unstructured, sharesList bool) fieldPath {
	content := ownable(desired)
	switch {
	case live.GetAnnotations()[wellknown.AppliedAnnotation] != desired.GetAnnotations()[wellknown.AppliedAnnotation]:
		return fieldPath{"f:metadata", "f:annotations", "f:" + wellknown.AppliedAnnotation}
	case isSecret(desired) && desired.Object["data"] != nil && !within(desired.Object["data"], live.Object["data"]):
		return fieldPath{"f:data"}
	case sharesList && !within(content[pullSecrets], live.Object[pullSecrets]):
		return fieldPath{"f:" + pullSecrets}
	case sharesList:
		delete(content, pullSecrets) // whoever appended to it last owns it
	}

	whole := sync.OnceValues(func() (*unstructured.Unstructured, error) { return w.Live(ctx, live.GetNamespace(), live.GetName()) })
	o := ownership{takenWhole: func(path []string) bool {
		obj, err := whole()
		return err != nil || obj == nil || holdsWhole(obj, path)
	}}
	if lost := o.lost(appliedFields(c.manager, live), content, live.Object, fieldPath{}); lost != nil {
		return lost
	}
	// A value that differs though we own it is a webhook's rewrite, unless the server has stopped tracking owners.
	if !within(content, live.Object) && c.renameRetiredVersions(ctx, w, live) {
		return fieldPath{"f:metadata", "f:managedFields"}
	}
	return nil
}

// ownable returns obj without its identity, which nobody owns.
func ownable(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	metadata := maps.Clone(child(content, "metadata"))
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
		storeAsServerWould(desired)
	}
	// The digest is of the template's own words, so that it stays the same from release to release.
	err := fingerprint(desired)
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

// storeAsServerWould lets a Secret's values be compared: base64 loses its line
// breaks, and stringData, which is never stored, becomes data. What is malformed
// stays, for the server to refuse.
func storeAsServerWould(secret *unstructured.Unstructured) {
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
			child(secret.Object, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret.Object, "stringData")
	}
}

func fingerprint(desired *unstructured.Unstructured) error {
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
	child(child(desired.Object, "metadata"), "annotations")[wellknown.AppliedAnnotation] = base64.RawURLEncoding.EncodeToString(sum[:15])
	return nil
}
