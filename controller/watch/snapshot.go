package watch

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/schema"
)

// Snapshot fills every watch with one list, for commands that look and exit.
// A kind that cannot be listed is unavailable, as it would be to the operator.
func (s *Set) Snapshot(ctx context.Context) {
	var wg sync.WaitGroup
	for _, w := range s.watches {
		wg.Go(func() { w.snapshot(ctx) })
	}
	s.mu.Lock()
	s.isSnapshot = true
	for _, d := range s.demands {
		wg.Go(func() { d.listed.Do(func() { d.snapshot(ctx) }) })
	}
	s.mu.Unlock()
	wg.Wait()
}

// Glimpse is ListOnce.
//
// Deprecated: Use [Set.ListOnce].
func (s *Set) Glimpse(ctx context.Context, spec Spec) *Watch { return s.ListOnce(ctx, spec) }

// ListOnce returns a snapshot of a kind that is needed too rarely to watch. It is no part of the Set.
func (s *Set) ListOnce(ctx context.Context, spec Spec) *Watch {
	w := &Watch{set: s, spec: spec}
	if s.clients == nil {
		w.view.Store(&view{err: absent(spec.Kind)})
		return w
	}
	w.snapshot(ctx)
	return w
}

func (w *Watch) snapshot(ctx context.Context) {
	found, err := (&resolver{clients: w.set.clients, spec: w.spec}).resolve(ctx)
	var objects *store
	if err == nil {
		objects, err = w.listIntoStore(ctx, found.resource)
	}
	if err != nil {
		w.view.Store(&view{err: w.spec.explain(found.resource, err)})
		return
	}
	w.view.Store(&view{served: found, objects: objects})
}

func (w *Watch) listIntoStore(ctx context.Context, resource schema.Resource) (*store, error) {
	objects := newStaticStore(w.spec, resource)
	if w.spec.fetches() {
		objects.bodies = newBodies(w, resource)
	}
	transform := w.spec.transform(resource)
	for _, sh := range objects.shards {
		err := w.eachListed(ctx, resource, sh, w.spec.Content, func(item runtime.Object) error {
			slimmed, err := transform(item)
			if err != nil {
				return err
			}
			return sh.Add(slimmed)
		})
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Offline makes w an empty cache of resource that needs no cluster.
func (w *Watch) Offline(resource schema.Resource) {
	w.view.Store(&view{
		served:  served{resource: resource, apiVersions: []string{resource.APIVersion()}},
		objects: newStaticStore(w.spec, resource),
	})
}

// Assume puts obj, as it is, into a snapshot or an offline watch, as if the
// cluster held it. An object outside the watch's namespaces and names is ignored.
func (w *Watch) Assume(obj *unstructured.Unstructured) error {
	v, err := w.current()
	if err != nil {
		return err
	}
	sh := v.objects.shardOf(obj.GetNamespace(), obj.GetName())
	if sh == nil {
		return nil
	}
	if b := v.objects.bodies; b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.held[KeyOf(obj)] = obj
	}
	if err := sh.Add(obj); err != nil {
		return fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
	}
	return nil
}

func newStaticStore(spec Spec, resource schema.Resource) *store {
	objects := newStore(spec, resource)
	for _, sh := range objects.shards {
		sh.Indexer = cache.NewIndexer(cache.MetaNamespaceKeyFunc, objects.indexers(resource))
	}
	return objects
}
