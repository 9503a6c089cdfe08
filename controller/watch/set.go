// Package watch keeps caches of arbitrary kinds current while those kinds come,
// go, change version and fail.
//
// Each [Watch] finds its kind, starts, and stops on its own, so one missing or
// forbidden kind holds up no other. Reads never wait for a cache: until it has
// synced they fail with [*Unavailable], which means "unknown", never "absent".
package watch

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Listener hears from every watch of a Set. It must not block.
type Listener interface {
	// Changed reports one event; before is nil for a creation, after for a deletion.
	Changed(w *Watch, before, after *unstructured.Unstructured)
	// Reset reports that anything may have changed: w synced, changed version, failed or closed.
	Reset(w *Watch)
	// Wants reports whether anything still depends on obj.
	Wants(w *Watch, obj *unstructured.Unstructured) bool
}

// A Set is all the watches of one process. Declare them with Open, then call Run,
// Snapshot or Offline. Demand adds others at any time.
type Set struct {
	// IdleTimeout is how long an unused on-demand watch stays open, at least; at most it is
	// twice that. Change it before Run.
	IdleTimeout time.Duration

	clients  *Clients
	listener Listener
	watches  []*Watch // the declared ones
	running  sync.WaitGroup

	mu         sync.Mutex // guards the rest
	demands    map[string]*demand
	runCtx     context.Context // nil unless Run is running
	isSnapshot bool
}

// NewSet returns an empty Set. Clients may be nil if it will never reach a cluster.
func NewSet(clients *Clients, listener Listener) *Set {
	return &Set{IdleTimeout: DefaultIdleTimeout, clients: clients, listener: listener, demands: map[string]*demand{}}
}

// Open declares a watch, or returns an earlier one that serves the same objects.
func (s *Set) Open(spec Spec) *Watch {
	for _, w := range s.watches {
		if w.spec.sharesWith(spec) {
			w.spec.merge(spec)
			return w
		}
	}
	w := s.newWatch(spec)
	s.watches = append(s.watches, w)
	return w
}

func (s *Set) newWatch(spec Spec) *Watch {
	w := &Watch{set: s, spec: spec, recheck: make(chan struct{}, 1)}
	w.view.Store(&view{err: &Unavailable{Kind: spec.Kind, State: Pending, Cause: "not yet read"}})
	return w
}

// All returns the declared watches in the order of opening. RBAC and readiness
// are derived from these, so it leaves out those of [Set.OnDemand].
func (s *Set) All() []*Watch {
	return s.watches
}

// Run keeps every watch current until ctx ends.
func (s *Set) Run(ctx context.Context) {
	for _, w := range s.watches {
		s.running.Go(func() { w.follow(ctx) })
	}
	s.mu.Lock()
	s.runCtx = ctx
	for _, d := range s.demands {
		s.start(ctx, d)
	}
	s.mu.Unlock()

	<-ctx.Done()
	s.mu.Lock()
	s.runCtx = nil
	s.mu.Unlock()
	s.running.Wait()
}
