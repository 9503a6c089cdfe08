package watch

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// A Watch is a cache of one kind, at whatever version the cluster serves it.
// It is a [mapping.Store].
type Watch struct {
	set     *Set
	spec    Spec
	view    atomic.Pointer[view]
	recheck chan struct{}
	// interrupt stops the running informers, which the follower then replaces.
	interrupt atomic.Pointer[context.CancelCauseFunc]
}

// A view is what a watch knows at one moment. It is replaced, never changed.
type view struct {
	served
	// objects outlives a failure, as the last that was known. It is nil before the first sync.
	objects *store
	err     *Unavailable
	// closed marks an on-demand watch that has stopped for good.
	closed bool
}

func (w *Watch) current() (*view, error) {
	v := w.view.Load()
	if v.closed {
		v = w.successor()
	}
	if v.err != nil {
		return nil, v.err
	}
	return v, nil
}

// Spec returns the watch's declaration.
func (w *Watch) Spec() Spec { return w.spec }

// Kind is the kind as it was declared, which is known even before it is installed.
func (w *Watch) Kind() apischema.GroupKind { return w.spec.Kind.GroupKind() }

// State returns how the watch is doing.
func (w *Watch) State() State {
	if err := w.view.Load().err; err != nil {
		return err.State
	}
	return Synced
}

// Resource returns how the kind is served now.
func (w *Watch) Resource() (schema.Resource, error) {
	v, err := w.current()
	if err != nil {
		return schema.Resource{}, err
	}
	return v.resource, nil
}

// LastResource returns how the kind was served when the watch last worked, and false if it never has.
func (w *Watch) LastResource() (schema.Resource, bool) {
	resource := w.view.Load().resource
	return resource, resource.Plural != ""
}

// Serves reports whether apiVersion is among the kind's served versions.
func (w *Watch) Serves(apiVersion string) bool {
	return slices.Contains(w.view.Load().apiVersions, apiVersion)
}

// PreferredAPIVersion is the one that the server prefers, whichever is read. It is empty before the first sync.
func (w *Watch) PreferredAPIVersion() string {
	if served := w.view.Load().apiVersions; len(served) > 0 {
		return served[0]
	}
	return ""
}

// Get returns the object, or nil if it is absent.
func (w *Watch) Get(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	v, err := w.current()
	if err != nil {
		return nil, err
	}
	return v.objects.complete(ctx, v.objects.get(namespace, name))
}

// List returns the matching objects, sorted by namespace and name.
func (w *Watch) List(ctx context.Context, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	v, err := w.current()
	if err != nil {
		return nil, err
	}
	found := v.objects.list(namespace, selector)
	for i := range found {
		if found[i], err = v.objects.complete(ctx, found[i]); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(found, func(obj *unstructured.Unstructured) bool { return obj == nil }), nil
}

// Keys names every object, or none while the kind is unavailable.
func (w *Watch) Keys() []types.NamespacedName {
	v, err := w.current()
	if err != nil {
		return nil
	}
	var keys []types.NamespacedName
	for _, obj := range v.objects.list("", labels.Everything()) {
		keys = append(keys, KeyOf(obj))
	}
	return keys
}

// LastKnown returns the object as it was when the watch last worked. The second
// result is false if it never has.
func (w *Watch) LastKnown(namespace, name string) (*unstructured.Unstructured, bool) {
	objects := w.view.Load().objects
	if objects == nil {
		return nil, false
	}
	return objects.get(namespace, name), true
}

// Live reads the object from the server, whole and whatever its labels. It is nil if absent.
func (w *Watch) Live(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	resource, err := w.Resource()
	if err != nil {
		return nil, err
	}
	return w.LiveAt(ctx, resource.Version, namespace, name)
}

// LiveAt is Live at a version of the caller's choice.
func (w *Watch) LiveAt(ctx context.Context, version, namespace, name string) (*unstructured.Unstructured, error) {
	v, err := w.current()
	if err != nil {
		return nil, err
	}
	if w.set.clients == nil {
		return v.objects.get(namespace, name), nil
	}
	gvr := v.resource.GVR().GroupResource().WithVersion(version)
	obj, err := w.set.clients.Dynamic.Resource(gvr).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// Wrote shows the server's answer to a write to later reads, until the informer
// has caught up. It takes obj over and returns it as the cache holds it.
func (w *Watch) Wrote(obj *unstructured.Unstructured) *unstructured.Unstructured {
	w.spec.slim(obj)
	if objects := w.view.Load().objects; objects != nil {
		objects.remember(obj, false)
	}
	return obj
}

// Deleted hides obj from later reads, until the informer has caught up.
func (w *Watch) Deleted(obj *unstructured.Unstructured) {
	if objects := w.view.Load().objects; objects != nil {
		objects.remember(obj, true)
	}
}

// Recheck asks the watch to repeat discovery for its kind.
func (w *Watch) Recheck() {
	select {
	case w.recheck <- struct{}{}:
	default:
	}
}

// Metadata returns a view of the watch that fetches no bodies.
func (w *Watch) Metadata() mapping.Store { return metadataView{w} }

type metadataView struct{ *Watch }

func (m metadataView) Get(_ context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	v, err := m.current()
	if err != nil {
		return nil, err
	}
	return v.objects.get(namespace, name), nil
}

func (m metadataView) List(_ context.Context, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	v, err := m.current()
	if err != nil {
		return nil, err
	}
	return v.objects.list(namespace, selector), nil
}

// KeyOf returns the namespace and name of obj.
func KeyOf(obj *unstructured.Unstructured) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func compareKeys(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
