// Package controller is the engine under the reconcilers: it routes the events
// of every watch through one reverse index to the queues of the objects that
// must follow, and runs the workers.
//
// Of the packages that Knockon exports, only mapping and controller/follow are
// meant for reuse. The others are exported for the commands.
package controller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// fanOut is the number of dependents beyond which an event is bulk work, which
// direct edits overtake.
const fanOut = 16

// Options are the settings that all reconcilers share.
type Options struct {
	// Name tells this install's records and objects from another's.
	Name string
	// Namespaces confines watches-file entries, triggers and restarts; nil is the whole cluster.
	Namespaces []string
	// Definition is the kind whose objects are projects, each at home in the namespace of its name.
	Definition schema.KindRef
}

// An Engine is what reconcilers stand on. Add them, then call Run or Survey.
type Engine struct {
	Options
	Watches *watch.Set
	Writer  *write.Client
	Metrics *metrics.Metrics

	index   *mapping.Index[task]
	loops   []*Loop
	running atomic.Bool
}

// A task is one object of one loop: a dependent in the index.
type task struct {
	loop *Loop
	key  types.NamespacedName
}

// New returns an Engine with no reconcilers. Clients is nil when there is no cluster.
func New(options Options, clients *watch.Clients, writer *write.Client, m *metrics.Metrics) *Engine {
	e := &Engine{Options: options, Writer: writer, Metrics: m, index: mapping.NewIndex[task]()}
	e.Watches = watch.NewSet(clients, router{e})
	m.ReportWatches(e.Watches)
	return e
}

// Add registers a reconciler.
func (e *Engine) Add(r Reconciler) *Loop {
	loop := newLoop(e, r)
	e.loops = append(e.loops, loop)
	return loop
}

// Has reports whether a reconciler of that role has been added for the kind.
func (e *Engine) Has(role string, kind schema.KindRef) bool {
	return slices.ContainsFunc(e.loops, func(l *Loop) bool { return l.Role == role && l.Objects.Spec().Kind.SameKind(kind) })
}

// Run reconciles with the given number of workers for each reconciler, until
// stop is closed, and returns when they have finished what they began. Ending
// ctx cuts their requests short. The watches run apart from it, so a standby's
// caches are warm.
func (e *Engine) Run(ctx context.Context, stop <-chan struct{}, workers int) {
	e.Watches.CatchUp(ctx)
	for _, loop := range e.loops {
		loop.open()
	}
	e.running.Store(true)

	var wg sync.WaitGroup
	for _, loop := range e.loops {
		loop.enqueueAll()
		for range workers {
			wg.Go(func() { loop.work(ctx, stop) })
		}
	}
	<-stop
	for _, loop := range e.loops {
		loop.queue.ShutDown()
	}
	wg.Wait()
}

// router is the Engine as the watches see it.
type router struct{ *Engine }

var _ watch.DemandListener = router{}

func (r router) Changed(w *watch.Watch, before, after *unstructured.Unstructured) {
	if !r.running.Load() {
		return
	}
	if before == nil {
		// A new object has read nothing yet, not even itself.
		for _, loop := range r.loops {
			if loop.Objects == w {
				loop.Wake(watch.KeyOf(after))
			} else if loop.Cleanup.covers(w) {
				loop.enqueueIfDeletedOwner(after)
			}
		}
	}
	affected := r.index.Affected(w.Kind(), before, after)
	for _, t := range affected {
		t.loop.enqueue(t.key, len(affected) <= fanOut)
	}
}

func (r router) Reset(w *watch.Watch) {
	if !r.running.Load() {
		return
	}
	for _, loop := range r.loops {
		if loop.Objects == w {
			loop.enqueueAll()
		} else if loop.Cleanup.covers(w) {
			loop.enqueueDeletedOwners()
		}
	}
	for _, t := range r.index.OfKind(w.Kind()) {
		t.loop.enqueue(t.key, false)
	}
}

func (r router) Wants(w *watch.Watch, obj *unstructured.Unstructured) bool {
	return len(r.index.Affected(w.Kind(), nil, obj)) > 0
}

func (r router) Needs(w *watch.Watch) bool {
	return r.index.Follows(w.Kind(), w.Spec().Namespaces)
}
