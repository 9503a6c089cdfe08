package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
)

// DefaultIdleTimeout is the [Set.IdleTimeout] of a new Set.
const DefaultIdleTimeout = 5 * time.Minute

// A DemandListener is a Listener that lets unused on-demand watches close. Under any other they stay open.
type DemandListener interface {
	Listener
	// Needs reports whether any dependent still follows something that w serves.
	Needs(w *Watch) bool
}

// A demand is a watch that a read has opened.
type demand struct {
	*Watch
	key string
	// used says that the watch was asked for or needed since the last idle check. The Set's mu guards it.
	used bool
	// listed makes concurrent readers of a snapshot share one list.
	listed sync.Once
}

// Demand returns a watch for spec, and opens one if there is none. Call it for each read;
// it is safe for concurrent use.
//
// In a running Set it does not block: reads fail as Pending until the watch syncs, and then the
// Listener gets Reset. After [Set.Snapshot] the first demand lists the kind, under ctx. In a Set
// without clients the kind is Absent.
//
// A declared watch is returned if it has the same objects and spec has no Reads. Otherwise
// Secrets and ConfigMaps are never watched Whole but as Bodies, and Trim is ignored.
func (s *Set) Demand(ctx context.Context, spec Spec) *Watch {
	spec.Trim = nil
	for _, w := range s.watches {
		if w.spec.Kind == spec.Kind && spec.Reads == nil && w.spec.sharesWith(spec) {
			return w
		}
	}
	if spec.Content == Whole && (spec.Kind.IsSecret() || spec.Kind.IsConfigMap()) {
		spec.Content = Bodies
	}
	// A running watch cannot take on more fields, so other fields get another watch.
	key := fmt.Sprint(spec.identity(), spec.fields(spec.Kind.Version))

	s.mu.Lock()
	d := s.demands[key]
	if d == nil {
		d = &demand{Watch: s.newWatch(spec), key: key}
		s.demands[key] = d
		if s.clients == nil {
			d.view.Store(&view{err: absent(spec.Kind)})
		} else if s.runCtx != nil {
			s.start(s.runCtx, d)
		}
	}
	d.used = true
	isSnapshot := s.isSnapshot
	s.mu.Unlock()

	if isSnapshot {
		d.listed.Do(func() { d.snapshot(ctx) })
	}
	return d.Watch
}

// OnDemand returns the watches that [Set.Demand] has opened and that have not closed, sorted by kind.
func (s *Set) OnDemand() []*Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	var watches []*Watch
	for _, key := range slices.Sorted(maps.Keys(s.demands)) {
		watches = append(watches, s.demands[key].Watch)
	}
	return watches
}

// start runs d until it is idle or ctx ends. The caller holds mu.
func (s *Set) start(ctx context.Context, d *demand) {
	ctx, stop := context.WithCancel(ctx)
	s.running.Go(func() {
		defer stop()
		if s.removeWhenIdle(ctx, d) {
			logr.FromContextOrDiscard(ctx).Info("Closing an unused watch", "kind", d.spec.Kind.String(), "scope", d.spec.Scope())
		}
	})
	s.running.Go(func() {
		d.follow(ctx)
		d.view.Store(&view{closed: true, err: &Unavailable{Kind: d.spec.Kind, State: Pending, Cause: "its watch is closed"}})
		// Somebody may have read it since the idle check. Their next read opens it again.
		s.listener.Reset(d.Watch)
	})
}

// removeWhenIdle waits until d has gone unused for a whole IdleTimeout, and takes it out of the Set.
// It returns false if ctx ends first.
func (s *Set) removeWhenIdle(ctx context.Context, d *demand) bool {
	listener, canTell := s.listener.(DemandListener)
	for sleep(ctx, s.IdleTimeout) {
		needed := !canTell || listener.Needs(d.Watch)
		s.mu.Lock()
		idle := !needed && !d.used
		d.used = needed
		if idle {
			delete(s.demands, d.key)
		}
		s.mu.Unlock()
		if idle {
			return true
		}
	}
	return false
}

// successor returns the view of the watch that replaces a closed one, and opens it if need be.
// So a reader that got w just before it closed is still woken.
func (w *Watch) successor() *view {
	// Only a running Set closes watches, and there Demand does not use its context.
	return w.set.Demand(context.Background(), w.spec).view.Load()
}
