package follow

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	knockon "knockon.dev/knockon/schema"
)

// forbiddenRetry is how soon a key is queued again after a forbidden get, whose end no watch reports.
const forbiddenRetry = 3 * time.Second

// IsUnknown reports whether err is, or wraps, the error of a read that has no answer yet: the
// kind's watch has not synced or is failing, the kind is not served, or reading it is forbidden.
// The key is queued when that ends, so the caller need not retry.
func IsUnknown(err error) bool {
	return watch.StateOf(err) != ""
}

// A Reader reads from the Tracker's caches for one pass, and records each read, a miss too.
// It returns copies, which the caller may change.
//
// A gvk with an empty version is read at the version that the server prefers. Fields are paths
// such as spec.ports[*].port or metadata.labels["example.com/tier"]. They choose which updates
// queue the key; with none, every update does. The namespace of a cluster-scoped kind is ignored.
type Reader struct {
	ctx          context.Context
	watches      *watches
	recorder     *mapping.Reader
	requeueAfter func(time.Duration)
	finished     atomic.Bool
}

// Get returns the object, or nil, nil if it is absent. An empty name is absent.
func (r *Reader) Get(gvk schema.GroupVersionKind, namespace, name string, fields ...string) (*unstructured.Unstructured, error) {
	kind, paths, err := parse(gvk, fields)
	if err != nil || name == "" {
		return nil, err
	}
	from, namespaced, err := r.open(kind, namespace)
	switch {
	case err != nil:
		return nil, err
	case !namespaced:
		namespace = ""
	case namespace == "":
		return nil, fmt.Errorf("follow: getting %s %q needs a namespace", kind, name)
	}
	obj, err := r.recorder.Get(r.ctx, from, namespace, name, paths...)
	return obj.DeepCopy(), r.unknownIfForbidden(kind, err)
}

// List returns the objects that selector matches, sorted by namespace and name. An empty
// namespace means every namespace, and a nil selector matches everything.
func (r *Reader) List(gvk schema.GroupVersionKind, namespace string, selector labels.Selector, fields ...string) ([]*unstructured.Unstructured, error) {
	kind, paths, err := parse(gvk, fields)
	if err != nil {
		return nil, err
	}
	from, namespaced, err := r.open(kind, namespace)
	if err != nil {
		return nil, err
	}
	if !namespaced {
		namespace = ""
	}
	if selector != nil {
		selector = selector.DeepCopySelector() // the index keeps it
	}
	found, err := r.recorder.List(r.ctx, from, namespace, selector, paths...)
	for i, obj := range found {
		found[i] = obj.DeepCopy()
	}
	return found, r.unknownIfForbidden(kind, err)
}

func parse(gvk schema.GroupVersionKind, fields []string) (knockon.KindRef, []knockon.Path, error) {
	kind, err := knockon.ParseKind(gvk.Group + "/" + gvk.Version + "/" + gvk.Kind)
	if err != nil {
		return kind, nil, fmt.Errorf("follow: %w", err)
	}
	paths := make([]knockon.Path, len(fields))
	for i, field := range fields {
		if paths[i], err = knockon.ParsePath(field); err != nil {
			return kind, nil, fmt.Errorf("follow: reading %s: %w", kind, err)
		}
	}
	return kind, paths, nil
}

// open returns a synced watch that has the kind's objects in namespace.
func (r *Reader) open(kind knockon.KindRef, namespace string) (from store, namespaced bool, err error) {
	if r.finished.Load() {
		return from, false, errors.New("follow: the Reader was used after its pass returned")
	}
	if r.ctx.Err() != nil {
		return from, false, &watch.Unavailable{Kind: kind, State: watch.Pending, Cause: "the Tracker has stopped"}
	}
	from = r.watches.everywhere(r.ctx, kind)
	resource, err := r.resourceOf(from)
	if watch.StateOf(err) == watch.Forbidden {
		// A Role may allow what no ClusterRole does.
		if narrow, ok := r.watches.onlyIn(r.ctx, kind, namespace); ok {
			from = narrow
			resource, err = r.resourceOf(from)
		} else if namespace != "" {
			r.requeueAfter(forbiddenRetry) // no event tells that another namespace's watch has closed
		}
	}
	if err == nil && resource.Namespaced && namespace != "" && !r.watches.covers(namespace) {
		// Its objects would look absent.
		err = fmt.Errorf("follow: reading %s: namespace %q is not among those of WithNamespaces", kind, namespace)
	}
	return from, resource.Namespaced, err
}

// resourceOf returns how the kind is served. If that is unknown, the key is queued when it changes.
func (r *Reader) resourceOf(from store) (knockon.Resource, error) {
	if resource, err := from.Resource(); err == nil {
		return resource, nil
	}
	// A list that matches nothing depends on the state of the watch alone.
	if _, err := r.recorder.List(r.ctx, from, "", labels.Nothing()); err != nil {
		return knockon.Resource{}, err
	}
	return from.Resource()
}

// unknownIfForbidden covers a Secret or ConfigMap that may be watched but not fetched.
func (r *Reader) unknownIfForbidden(kind knockon.KindRef, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.requeueAfter(forbiddenRetry)
	return &watch.Unavailable{Kind: kind, State: watch.Forbidden, Cause: err.Error()}
}
