package write

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/controller/watch"
)

// changesImmutable knows the few fields for which an object is worth replacing.
// An Invalid error alone is never reason enough to delete something.
func changesImmutable(live, desired *unstructured.Unstructured) bool {
	switch desired.GetAPIVersion() + " " + desired.GetKind() {
	case "rbac.authorization.k8s.io/v1 RoleBinding", "rbac.authorization.k8s.io/v1 ClusterRoleBinding":
		was, _ := live.Object["roleRef"].(map[string]any)
		is, stated := desired.Object["roleRef"].(map[string]any)
		return stated && (was["kind"] != is["kind"] || was["name"] != is["name"])
	case "v1 ResourceQuota":
		was, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "scopes")
		is, _, _ := unstructured.NestedStringSlice(desired.Object, "spec", "scopes")
		_, stated := desired.Object["spec"]
		return stated && !slices.Equal(was, is) && !sets.New(was...).Equal(sets.New(is...))
	}
	return false
}

// replace puts a successor in live's place, with the labels and annotations that others had set.
func (c *Client) replace(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired) (*unstructured.Unstructured, error) {
	theirs := othersMetadata(c.manager, live, d.Object)
	if d.Exact {
		d.Object.Object = merged(theirs, d.Object.Object)
	}
	if err := c.makeRoom(ctx, w, live, d.Object); err != nil {
		return nil, err
	}
	if d.Exact {
		return c.applyExact(ctx, w, nil, d)
	}
	successor, err := c.applyShared(ctx, w, nil, d.Object)
	if err != nil || len(theirs) == 0 {
		return successor, err
	}
	// Not in the apply, or they would be ours, and the next one would remove them.
	return c.merge(ctx, w, successor, theirs)
}

// othersMetadata is a patch with live's labels and annotations that manager neither applied nor wants.
func othersMetadata(manager string, live, desired *unstructured.Unstructured) map[string]any {
	theirs, applied := map[string]any{}, appliedFields(manager, live)
	for _, field := range []string{"labels", "annotations"} {
		values, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key, value := range values {
			_, ours, _ := unstructured.NestedFieldNoCopy(applied, "f:metadata", "f:"+field, "f:"+key)
			if _, wanted, _ := unstructured.NestedFieldNoCopy(desired.Object, "metadata", field, key); !ours && !wanted {
				child(child(theirs, "metadata"), field)[key] = value
			}
		}
	}
	return theirs
}

// makeRoom deletes live, but only once the server has agreed to its successor.
func (c *Client) makeRoom(ctx context.Context, w *watch.Watch, live, successor *unstructured.Unstructured) error {
	action := fmt.Sprintf("replacing %s %s", live.GetKind(), cache.MetaObjectToName(live))
	if live.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s: it is held by the finalizers %v; remove them", action, live.GetFinalizers())
	}
	if !c.Previews() {
		resource, err := w.Resource()
		if err != nil {
			return err
		}
		if err := c.rehearse(ctx, c.api(w, resource, live), successor); err != nil {
			return &refusal{action: action, cause: err}
		}
	}
	return c.Delete(ctx, w, live)
}

func (c *Client) rehearse(ctx context.Context, api dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := api.Create(ctx, obj, metav1.CreateOptions{FieldManager: c.manager, DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) {
		return nil // the name is checked last, after validation and admission
	}
	return err
}
