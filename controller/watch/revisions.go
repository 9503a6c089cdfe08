package watch

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// SharesRevisions asks the server whether the resource versions of two kinds come from one
// counter, and so tell the order of their writes. They do in one etcd, but Kubernetes does not
// promise it: --etcd-servers-overrides or an aggregated API can give a kind a store of its own.
//
// A consistent list reports its store's counter. In one store, a list of other
// that is made between two lists of w reports a value between theirs.
func (w *Watch) SharesRevisions(ctx context.Context, other *Watch) (bool, error) {
	if w.set.clients == nil {
		return false, nil
	}
	var previous string
	for i, listed := range []*Watch{w, other, w} {
		revision, err := listed.currentRevision(ctx)
		if err != nil {
			return false, err
		}
		if order, err := resourceversion.CompareResourceVersion(previous, revision); i > 0 && (err != nil || order > 0) {
			return false, nil //nolint:nilerr // Versions that are not numbers have no order.
		}
		previous = revision
	}
	return true, nil
}

// currentRevision is empty for a watch that is confined to no namespace at all.
func (w *Watch) currentRevision(ctx context.Context) (string, error) {
	v, err := w.current()
	if err != nil || len(v.objects.shards) == 0 {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	// Narrowed as the informer's list is, which RBAC allows.
	sh, options := v.objects.shards[0], metav1.ListOptions{Limit: 1}
	w.spec.narrow(sh, &options)
	list, err := w.set.clients.Metadata.Resource(v.resource.GVR()).Namespace(sh.namespace).List(ctx, options)
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", v.resource.Plural, err)
	}
	return list.ResourceVersion, nil
}
