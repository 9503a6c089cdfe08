package watch

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/schema"
)

// startInformers fills a new store until ctx ends. It calls fail when an informer
// cannot list or watch: left alone, one would retry for ever and still say synced.
func (w *Watch) startInformers(ctx context.Context, resource schema.Resource, fail func(error)) (*store, []cache.DoneChecker, error) {
	objects := newStore(w.spec, resource)
	objects.guard = newLostFieldGuard(w.spec, resource)
	route := func(before, after *unstructured.Unstructured) { w.set.listener.Changed(w, before, after) }
	if w.spec.fetches() {
		objects.bodies = newBodies(w, resource)
		route = objects.bodies.route(ctx, objects)
	}
	objects.announce = func(before, after *unstructured.Unstructured) {
		// Nobody reads a store before it has synced, and the Reset that follows wakes every dependent.
		if w.view.Load().objects == objects {
			route(before, after)
		}
	}
	deliver := func(obj, before, after *unstructured.Unstructured) {
		objects.dropOverlay(obj.GetNamespace(), obj.GetName())
		objects.announce(before, after)
	}
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { deliver(asObject(item), nil, asObject(item)) },
		DeleteFunc: func(item any) { deliver(asObject(item), asObject(item), nil) },
		UpdateFunc: func(old, item any) {
			if before, after := asObject(old), asObject(item); before.GetResourceVersion() != after.GetResourceVersion() {
				deliver(after, before, after)
			}
		},
	}

	slim := w.spec.transform(resource)
	transform := func(item any) (any, error) {
		item, err := slim(item)
		objects.holdIfFieldLost(asObject(item))
		return item, err
	}

	var synced []cache.DoneChecker
	informers := make([]cache.SharedIndexInformer, len(objects.shards))
	for i, sh := range objects.shards {
		informer := w.newInformer(resource, sh, objects.indexers(resource))
		if err := informer.SetTransform(transform); err != nil {
			return nil, nil, fmt.Errorf("setting the transform: %w", err)
		}
		if err := informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { fail(err) }); err != nil {
			return nil, nil, fmt.Errorf("setting the error handler: %w", err)
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return nil, nil, fmt.Errorf("adding the event handler: %w", err)
		}
		sh.Indexer, informers[i] = informer.GetIndexer(), informer
		synced = append(synced, registration.HasSyncedChecker())
	}
	for _, informer := range informers {
		go informer.RunWithContext(withOutageTimer(ctx, maxOutage, fail))
	}
	if objects.guard != nil {
		go func() { fail(w.confirmLostFields(ctx, resource, objects)) }()
	}
	return objects, synced, nil
}

func (w *Watch) newInformer(resource schema.Resource, sh *shard, indexers cache.Indexers) cache.SharedIndexInformer {
	var watching atomic.Bool
	_, builtin := schema.Builtin(w.spec.Kind)
	tweak := func(options *metav1.ListOptions) {
		w.spec.narrow(sh, options)
		isWatch := options.AllowWatchBookmarks
		if watching.Swap(isWatch) && isWatch && !builtin {
			// The server ends a CRD's watches when the CRD changes.
			w.Recheck()
		}
		if !isWatch && options.ResourceVersion == "0" {
			// A list at "0" may come from a stale cache, and older objects would look like changes.
			options.ResourceVersion = ""
		}
	}
	if w.spec.Content == Whole {
		return dynamicinformer.NewFilteredDynamicInformer(w.set.clients.For(w), resource.GVR(), sh.namespace, 0, indexers, tweak).Informer()
	}

	client := w.set.clients.Metadata.Resource(resource.GVR()).Namespace(sh.namespace)
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			tweak(&options)
			return listMetadata(ctx, client, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			tweak(&options)
			return client.Watch(ctx, options)
		},
	}, &metav1.PartialObjectMetadata{}, 0, indexers)
}

// probeWatches opens each of the watches that the informers would, and closes it again.
func (w *Watch) probeWatches(ctx context.Context, resource schema.Resource) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	for i, sh := range newStore(w.spec, resource).shards {
		if err := w.probeShard(ctx, resource, sh, i == 0); err != nil {
			return err
		}
	}
	return nil
}

// probeShard opens and closes one watch. With awaitEvent it waits a moment for an error that comes as the first event.
func (w *Watch) probeShard(ctx context.Context, resource schema.Resource, sh *shard, awaitEvent bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	options := metav1.ListOptions{ResourceVersion: "0"} // from the server's cache
	w.spec.narrow(sh, &options)
	opened, err := w.set.clients.Metadata.Resource(resource.GVR()).Namespace(sh.namespace).Watch(withOutageTimer(ctx, grace, fail), options)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer opened.Stop()
	if !awaitEvent {
		return nil
	}
	select {
	case event, open := <-opened.ResultChan():
		if !open {
			return cmp.Or(context.Cause(ctx), errEndsAtOnce)
		} else if event.Type == apiwatch.Error {
			return apierrors.FromObject(event.Object)
		}
	case <-time.After(100 * time.Millisecond):
	}
	return nil
}
