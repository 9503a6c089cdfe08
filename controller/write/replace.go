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

	"knockon.dev/knockon/controller/watch"
)

// changedImmutable knows the few fields for which an object is worth replacing, and returns
// the one that differs. An Invalid error alone is never reason enough to delete something.
func changedImmutable(live, desired *unstructured.Unstructured) fieldPath {
	if live == nil {
		return nil
	}
	switch desired.GetAPIVersion() + " " + desired.GetKind() {
	case "rbac.authorization.k8s.io/v1 RoleBinding", "rbac.authorization.k8s.io/v1 ClusterRoleBinding":
		was, _ := live.Object["roleRef"].(map[string]any)
		if is, stated := desired.Object["roleRef"].(map[string]any); stated && (was["kind"] != is["kind"] || was["name"] != is["name"]) {
			return fieldPath{"f:roleRef"}
		}
	case "v1 ResourceQuota":
		was, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "scopes")
		is, _, _ := unstructured.NestedStringSlice(desired.Object, "spec", "scopes")
		if _, stated := desired.Object["spec"]; stated && !slices.Equal(was, is) && !sets.New(was...).Equal(sets.New(is...)) {
			return fieldPath{"f:spec", "f:scopes"}
		}
	}
	return nil
}

// replacement puts a successor in live's place, with the labels and annotations that others had set.
func (c *Client) replacement(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired, field fieldPath) *update {
	u := &update{field: field, intent: intentOf(d.Object.Object)}
	theirs := othersMetadata(c.manager, live, d.Object)
	if d.Exact {
		d.Object.Object = merged(theirs, d.Object.Object)
	}
	u.first = func() error { return c.makeRoom(ctx, w, live, d.Object) }
	u.send = func() (*unstructured.Unstructured, error) {
		if d.Exact {
			return c.Create(ctx, w, d.Object)
		}
		successor, err := c.sharedUpdate(ctx, w, nil, d.Object).send()
		if err != nil || len(theirs) == 0 {
			return successor, err
		}
		// Not in the apply, or they would be ours, and the next one would remove them.
		return c.merge(ctx, w, successor, theirs)
	}
	return u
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
	action := "replacing " + nameOf(live)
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
	return c.remove(ctx, w, live, metav1.NewUIDPreconditions(string(live.GetUID())))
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
