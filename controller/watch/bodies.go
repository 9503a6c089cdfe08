package watch

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"knockon.dev/knockon/schema"
)

const fetchTimeout = 15 * time.Second

// bodies holds the few objects of a metadata-only watch that somebody reads.
// When one changes it is fetched again before the event is routed, so field
// filters see real values.
type bodies struct {
	watch    *Watch
	resource schema.Resource
	flights  singleflight.Group

	mu   sync.Mutex // guards held
	held map[types.NamespacedName]*unstructured.Unstructured
}

func newBodies(w *Watch, resource schema.Resource) *bodies {
	return &bodies{watch: w, resource: resource, held: map[types.NamespacedName]*unstructured.Unstructured{}}
}

// get returns the object whose metadata is given, at that version or a later one.
func (b *bodies) get(ctx context.Context, metadata *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	key, version := KeyOf(metadata), metadata.GetResourceVersion()
	if held := b.lookup(key); held != nil && !olderThan(held.GetResourceVersion(), version) {
		return held, nil
	}
	obj, err, _ := b.flights.Do(key.String()+"@"+version, func() (any, error) { return b.fetch(ctx, key) })
	return asObject(obj), err
}

func (b *bodies) fetch(ctx context.Context, key types.NamespacedName) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	obj, err := b.watch.set.clients.For(b.watch).Resource(b.resource.GVR()).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", b.resource.Kind, key, err)
	}
	b.watch.spec.slimBody(obj)

	b.mu.Lock()
	before := b.held[key]
	if before != nil && !olderThan(before.GetResourceVersion(), obj.GetResourceVersion()) {
		b.mu.Unlock()
		return before, nil
	}
	b.held[key] = obj
	b.mu.Unlock()

	if before != nil {
		b.watch.set.listener.Changed(b.watch, before, obj)
	}
	return obj, nil
}

func (b *bodies) lookup(key types.NamespacedName) *unstructured.Unstructured {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held[key]
}

// release drops a body and wakes all its dependents: with nothing left to
// compare, any field may have changed. The dependents of the given states are woken too.
func (b *bodies) release(key types.NamespacedName, states ...*unstructured.Unstructured) {
	b.mu.Lock()
	held := b.held[key]
	delete(b.held, key)
	b.mu.Unlock()
	for _, state := range append(states, held) {
		if state != nil {
			b.watch.set.listener.Changed(b.watch, state, nil)
		}
	}
}

// route returns the handler for the metadata informer's events. It works until ctx ends.
func (b *bodies) route(ctx context.Context, objects *store) func(before, after *unstructured.Unstructured) {
	moved := workqueue.NewTyped[types.NamespacedName]()
	context.AfterFunc(ctx, moved.ShutDown)
	go func() {
		for key, stopped := moved.Get(); !stopped; key, stopped = moved.Get() {
			b.refresh(ctx, key, objects.get(key.Namespace, key.Name))
			moved.Done(key)
		}
	}()
	return func(before, after *unstructured.Unstructured) {
		switch {
		case before == nil:
			b.watch.set.listener.Changed(b.watch, nil, after)
		case after != nil && b.lookup(KeyOf(after)) != nil:
			moved.Add(KeyOf(after))
		default:
			b.release(KeyOf(before), before, after)
		}
	}
}

func (b *bodies) refresh(ctx context.Context, key types.NamespacedName, metadata *unstructured.Unstructured) {
	if metadata != nil && b.lookup(key) != nil && b.watch.set.listener.Wants(b.watch, metadata) {
		if _, err := b.get(ctx, metadata); err == nil {
			return
		}
		// The dependents meet the same error, and retry with backoff.
	}
	b.release(key, metadata)
}

// sweep drops the bodies that nothing depends on any more.
func (b *bodies) sweep() {
	b.mu.Lock()
	held := maps.Clone(b.held)
	b.mu.Unlock()
	for key, obj := range held {
		if !b.watch.set.listener.Wants(b.watch, obj) {
			b.release(key)
		}
	}
}
