package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
)

// changedImmutable knows the few fields for which an object is worth replacing, and returns
// the one that differs. An Invalid error alone is never reason enough to delete something.
func changedImmutable(live, desired *unstructured.Unstructured) fieldpath.Path {
	if live == nil {
		return nil
	}
	switch desired.GetAPIVersion() + " " + desired.GetKind() {
	case "rbac.authorization.k8s.io/v1 RoleBinding", "rbac.authorization.k8s.io/v1 ClusterRoleBinding":
		was, _ := live.Object["roleRef"].(map[string]any)
		if is, stated := desired.Object["roleRef"].(map[string]any); stated && (was["kind"] != is["kind"] || was["name"] != is["name"]) {
			return fieldpath.MakePathOrDie("roleRef")
		}
	case "v1 ResourceQuota":
		was, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "scopes")
		is, _, _ := unstructured.NestedStringSlice(desired.Object, "spec", "scopes")
		if _, stated := desired.Object["spec"]; stated && !slices.Equal(was, is) && !sets.New(was...).Equal(sets.New(is...)) {
			return fieldpath.MakePathOrDie("spec", "scopes")
		}
	}
	return nil
}

// replacement puts a successor in live's place, with the labels and annotations that others had set.
func (c *Client) replacement(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired, field fieldpath.Path) *update {
	u := &update{field: field, desiredHash: hashOf(d.Object.Object)}
	theirs := othersMetadata(c.manager, live, d.Object)
	if d.Exact {
		d.Object.Object = merged(theirs, d.Object.Object)
	}
	u.before = func() error { return c.deleteForReplacement(ctx, w, live, d.Object) }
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
	theirs, applied := map[string]any{}, cmp.Or(leavesOf(appliedFieldsV1(manager, live)), leaf)
	for _, field := range []string{"labels", "annotations"} {
		values, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key, value := range values {
			ours := applied.Has(fieldpath.MakePathOrDie("metadata", field, key))
			if _, wanted, _ := unstructured.NestedFieldNoCopy(desired.Object, "metadata", field, key); !ours && !wanted {
				ensureMap(ensureMap(theirs, "metadata"), field)[key] = value
			}
		}
	}
	return theirs
}

// deleteForReplacement deletes live, but only once a dry run has shown that the server accepts its successor.
func (c *Client) deleteForReplacement(ctx context.Context, w *watch.Watch, live, successor *unstructured.Unstructured) error {
	action := "replacing " + nameOf(live)
	if live.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s: it is held by the finalizers %v; remove them", action, live.GetFinalizers())
	}
	if !c.Previews() {
		resource, err := w.Resource()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err = c.api(w, resource, live).Create(ctx, successor, metav1.CreateOptions{FieldManager: c.manager, DryRun: []string{metav1.DryRunAll}})
		if err != nil && !apierrors.IsAlreadyExists(err) { // the name is checked last, after validation and admission
			return &requestError{action: action, cause: err}
		}
	}
	return c.remove(ctx, w, live, nil)
}
