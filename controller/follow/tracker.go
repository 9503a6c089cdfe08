// Package follow lets a controller depend on objects of any kind, without their Go types,
// a field index or a map function.
//
// Read the objects inside [Tracker.Track]. The first read of a kind opens its watch, and the
// key is queued whenever something that it read appears, disappears, or changes in one of
// the fields that the read named.
//
// A read has three answers: found, absent (nil, nil) and unknown ([IsUnknown]). Act only on
// the first two.
//
// A Tracker of reconcile.Request is a controller-runtime source, so WatchesRawSource(tracker)
// is all the wiring. The package does not import controller-runtime.
package follow

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
)

// A Tracker remembers what each key has read, and queues the key when that changes.
// It serves one controller, and is safe for concurrent use.
type Tracker[K comparable] struct {
	log     *logr.Logger
	index   *mapping.Index[K]
	watches *watches
	started atomic.Pointer[started[K]] // nil before Start
}

// started is what Start was given.
type started[K comparable] struct {
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[K]
}

// New returns a Tracker for the cluster of config. It sends no request.
func New[K comparable](config *rest.Config, options ...Option) (*Tracker[K], error) {
	if config == nil {
		return nil, errors.New("follow: the rest.Config is nil")
	}
	chosen := settings{idleTimeout: watch.DefaultIdleTimeout}
	for _, option := range options {
		if err := option(&chosen); err != nil {
			return nil, fmt.Errorf("follow: %w", err)
		}
	}
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("follow: %w", err)
	}
	clients, err := watch.NewClients(config, transport)
	if err != nil {
		return nil, fmt.Errorf("follow: %w", err)
	}
	t := &Tracker[K]{log: chosen.log, index: mapping.NewIndex[K]()}
	t.watches = &watches{set: watch.NewSet(clients, router[K]{t}), namespaces: chosen.namespaces}
	t.watches.set.IdleTimeout = chosen.idleTimeout
	return t, nil
}

// Start runs the watches until ctx ends, and adds keys to queue. It does not block, and fails
// if it was called before. Reads are unknown before Start and after ctx ends.
func (t *Tracker[K]) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[K]) error {
	if queue == nil {
		return errors.New("follow: the queue is nil")
	}
	log := klog.FromContext(ctx)
	if t.log != nil {
		log = *t.log
	}
	ctx = logr.NewContext(ctx, log)
	if !t.started.CompareAndSwap(nil, &started[K]{ctx: ctx, queue: queue}) {
		return errors.New("follow: the Tracker has already been started; give each controller its own")
	}
	go t.watches.set.Run(ctx)
	return nil
}

// Track calls pass and returns its error. If that is nil, what pass read replaces the key's
// dependencies. Otherwise it is added to them, so a pass that fails half way loses none.
//
// Run one pass at a time for each key, as a workqueue does.
func (t *Tracker[K]) Track(key K, pass func(*Reader) error) error {
	reader := &Reader{ctx: context.Background(), watches: t.watches, recorder: t.index.Track(key)}
	if s := t.started.Load(); s != nil {
		reader.ctx = s.ctx
	}
	reader.requeueAfter = func(delay time.Duration) { t.started.Load().queue.AddAfter(key, delay) }
	defer reader.finished.Store(true)

	if err := pass(reader); err != nil {
		return err
	}
	reader.recorder.Commit()
	return nil
}

// Forget drops the key's dependencies. Call it when the key's own object is gone.
func (t *Tracker[K]) Forget(key K) {
	t.index.Forget(key)
}

// router is the Tracker as the watches see it. They run only after Start.
type router[K comparable] struct{ *Tracker[K] }

var _ watch.DemandListener = router[string]{}

func (r router[K]) Changed(w *watch.Watch, before, after *unstructured.Unstructured) {
	r.enqueue(r.index.Affected(store{w}.Kind(), before, after))
}

func (r router[K]) Reset(w *watch.Watch) {
	r.enqueue(r.index.OfKind(store{w}.Kind()))
}

func (r router[K]) Wants(w *watch.Watch, obj *unstructured.Unstructured) bool {
	return len(r.index.Affected(store{w}.Kind(), nil, obj)) > 0
}

func (r router[K]) Needs(w *watch.Watch) bool {
	return r.index.Follows(store{w}.Kind(), nil)
}

func (r router[K]) enqueue(keys []K) {
	if s := r.started.Load(); s.ctx.Err() == nil {
		for _, key := range keys {
			s.queue.Add(key)
		}
	}
}
