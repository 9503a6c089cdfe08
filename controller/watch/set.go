// Package watch keeps caches of arbitrary kinds current while those kinds come,
// go, change version and fail.
//
// Each [Watch] finds its kind, starts, and stops on its own, so one missing or
// forbidden kind holds up no other. Reads never wait for a cache: until it is
// in step they fail with [*Unavailable], which means "unknown", never "absent".
package watch

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Listener hears from every watch of a Set. It must not block.
type Listener interface {
	// Changed reports one event; before is nil for a creation, after for a deletion.
	Changed(w *Watch, before, after *unstructured.Unstructured)
	// Reset reports that anything may have changed: w synced, moved or failed.
	Reset(w *Watch)
	// Wants reports whether anything still depends on obj.
	Wants(w *Watch, obj *unstructured.Unstructured) bool
}

// A Set is all the watches of one process. Open them first, then call Run,
// Snapshot or Offline.
type Set struct {
	clients  *Clients
	listener Listener
	watches  []*Watch
}

// NewSet returns an empty Set. Clients may be nil if it will never reach a cluster.
func NewSet(clients *Clients, listener Listener) *Set {
	return &Set{clients: clients, listener: listener}
}

// Open declares a watch, or returns an earlier one that serves the same objects.
func (s *Set) Open(spec Spec) *Watch {
	for _, w := range s.watches {
		if w.spec.sharesWith(spec) {
			w.spec.absorb(spec)
			return w
		}
	}
	w := &Watch{set: s, spec: spec, recheck: make(chan struct{}, 1)}
	w.view.Store(&view{err: &Unavailable{Kind: spec.Kind, State: Pending, Cause: "not yet read"}})
	s.watches = append(s.watches, w)
	return w
}

// All returns the watches in the order of opening.
func (s *Set) All() []*Watch {
	return s.watches
}

// Run keeps every watch current until ctx ends.
func (s *Set) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, w := range s.watches {
		wg.Go(func() { w.follow(ctx) })
	}
	wg.Wait()
}
