package follow

import (
	"context"
	"slices"
	"sync"

	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// maxNamespaceWatches bounds the single-namespace watches of one kind. A forbidden watch retries
// every few seconds, so one missing ClusterRole must not open a watch in each of a thousand namespaces.
const maxNamespaceWatches = 16

// watches opens the watches of a Tracker.
type watches struct {
	set        *watch.Set
	namespaces []string // nil is the whole cluster

	mu sync.Mutex // keeps concurrent reads within maxNamespaceWatches
}

// covers reports whether the Tracker may read the namespace.
func (ws *watches) covers(namespace string) bool {
	return ws.namespaces == nil || slices.Contains(ws.namespaces, namespace)
}

// everywhere returns the watch of kind in all of the Tracker's namespaces.
func (ws *watches) everywhere(ctx context.Context, kind schema.KindRef) store {
	return store{ws.set.Demand(ctx, watch.Spec{Kind: kind, Namespaces: ws.namespaces})}
}

// onlyIn returns the watch of kind in one namespace, or false if there may be none.
func (ws *watches) onlyIn(ctx context.Context, kind schema.KindRef, namespace string) (store, bool) {
	if !isNamespaceName(namespace) || !ws.covers(namespace) {
		return store{}, false
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var open []string
	for _, w := range ws.set.OnDemand() {
		if spec := w.Spec(); spec.Kind == kind && len(spec.Namespaces) == 1 {
			open = append(open, spec.Namespaces[0])
		}
	}
	if len(open) >= maxNamespaceWatches && !slices.Contains(open, namespace) {
		return store{}, false
	}
	return store{ws.set.Demand(ctx, watch.Spec{Kind: kind, Namespaces: []string{namespace}})}, true
}

// A store is a watch as the index knows it.
type store struct{ *watch.Watch }

// Kind is a key for this watch alone. Two versions of a kind can give one field path
// different meanings, so neither's events may reach the readers of the other.
func (s store) Kind() apischema.GroupKind {
	spec := s.Spec()
	return apischema.GroupKind{Group: spec.Kind.Group, Kind: spec.Kind.Name + "/" + spec.Kind.Version + "/" + spec.Scope()}
}
