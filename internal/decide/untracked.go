package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
)

// The reads in this file wake nobody. They confirm what a tracked read has shown, or count
// what other passes look after. All but the two that peek at a cache cost a request.

// Peek reads an object from the cache.
func (r *Reader) Peek(store mapping.Store, namespace, name string) (*unstructured.Unstructured, error) {
	return store.Get(r.ctx, namespace, name)
}

// PeekAll lists objects from the cache.
func (r *Reader) PeekAll(store mapping.Store, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	return store.List(r.ctx, namespace, selector)
}

// Live is [watch.Watch.Live].
func (r *Reader) Live(w *watch.Watch, namespace, name string) (*unstructured.Unstructured, error) {
	return w.Live(r.ctx, namespace, name)
}

// LiveAt is [watch.Watch.LiveAt].
func (r *Reader) LiveAt(w *watch.Watch, version, namespace, name string) (*unstructured.Unstructured, error) {
	return w.LiveAt(r.ctx, version, namespace, name)
}

// SharesRevisions is [watch.Watch.SharesRevisions].
func (r *Reader) SharesRevisions(w, other *watch.Watch) (bool, error) {
	return w.SharesRevisions(r.ctx, other)
}

// Confirm is [watch.Watch.Confirm].
func (r *Reader) Confirm(w *watch.Watch) error { return w.Confirm(r.ctx) }

// CRDOutlives is [watch.Watch.CRDOutlives].
func (r *Reader) CRDOutlives(w *watch.Watch, obj *unstructured.Unstructured) (bool, error) {
	return w.CRDOutlives(r.ctx, obj)
}

// Lacks is [watch.Set.Lacks].
func (r *Reader) Lacks(resource apischema.GroupVersionResource, name string) (bool, error) {
	return r.watches.Lacks(r.ctx, resource, name)
}

// ServedKinds is [watch.Set.ServedKinds].
func (r *Reader) ServedKinds() (func(apischema.GroupKind) bool, error) {
	return r.watches.ServedKinds(r.ctx)
}

// ListOnce returns a snapshot of a kind that is needed too rarely to watch.
func (r *Reader) ListOnce(spec watch.Spec) *watch.Watch { return r.watches.ListOnce(r.ctx, spec) }
