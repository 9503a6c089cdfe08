package watch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/schema"
)

var errFieldRemoved = errors.New("a field has left the schema")

// A lostFieldGuard holds back the objects that have lost a field, until a fresh schema shows that the
// field still exists. When a CRD renames a field within one version, and its objects are
// rewritten at once, their events come before any sign of the new schema.
type lostFieldGuard struct {
	fields []Field
	// held is guarded by the store's mu.
	held map[types.NamespacedName]heldBack
	// added wakes confirmLostFields.
	added chan struct{}
}

// heldBack is an object in two states: shown is what reads return, and latest is what the server has.
type heldBack struct{ shown, latest *unstructured.Unstructured }

// newLostFieldGuard returns nil for a kind whose fields cannot go, or cannot be checked.
func newLostFieldGuard(spec Spec, resource schema.Resource) *lostFieldGuard {
	fields := spec.fields(resource.Version)
	if resource.Shape == nil || len(fields) == 0 || spec.Content != Whole || spec.FieldsStay {
		return nil
	}
	return &lostFieldGuard{fields: fields, held: map[types.NamespacedName]heldBack{}, added: make(chan struct{}, 1)}
}

// lostPaths returns the paths that are set in shown and not in latest.
func (g *lostFieldGuard) lostPaths(h heldBack) (lost []schema.Path) {
	for _, field := range g.fields {
		_, had := field.Path.Get(h.shown.Object)
		if _, has := field.Path.Get(h.latest.Object); had && !has {
			lost = append(lost, field.Path)
		}
	}
	return lost
}

// visible returns what reads see in place of obj. The caller holds the store's mu.
func (g *lostFieldGuard) visible(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if g == nil || obj == nil || len(g.held) == 0 {
		return obj
	}
	if h, ok := g.held[KeyOf(obj)]; ok && !olderThan(obj.GetResourceVersion(), h.shown.GetResourceVersion()) {
		return h.shown
	}
	return obj
}

// holdIfFieldLost must see each state of an object before the store does. It sends no
// request, because an informer calls it with its queue locked.
func (s *store) holdIfFieldLost(obj *unstructured.Unstructured) {
	if s.guard == nil || obj == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := KeyOf(obj)
	h, held := s.guard.held[key]
	if !held {
		h.shown = s.newest(key.Namespace, key.Name)
		h.latest = h.shown
	}
	if h.latest == nil || olderThan(obj.GetResourceVersion(), h.latest.GetResourceVersion()) {
		return
	}
	if h.latest = obj; !held && s.guard.lostPaths(h) == nil {
		return
	}
	s.guard.held[key] = h
	select {
	case s.guard.added <- struct{}{}:
	default:
	}
}

// confirmLostFields releases held objects until ctx ends or the check fails. One fetch of the
// schema serves all that were held before it began.
func (w *Watch) confirmLostFields(ctx context.Context, resource schema.Resource, s *store) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.guard.added:
		}
		s.mu.RLock()
		batch := maps.Clone(s.guard.held)
		s.mu.RUnlock()

		var lost []schema.Path
		for _, h := range batch {
			lost = append(lost, s.guard.lostPaths(h)...)
		}
		if err := w.confirmPaths(ctx, resource, lost); err != nil {
			return err
		}
		for key, h := range batch {
			s.release(key, h)
		}
	}
}

// release shows a confirmed state. One that has come since then waits for the next batch.
func (s *store) release(key types.NamespacedName, confirmed heldBack) {
	s.mu.Lock()
	if latest := s.guard.held[key].latest; latest == confirmed.latest {
		delete(s.guard.held, key)
	} else {
		s.guard.held[key] = heldBack{shown: confirmed.latest, latest: latest}
	}
	s.mu.Unlock()
	s.announce(confirmed.shown, confirmed.latest)
}

// confirmPaths fails unless the schema, as it is now, has all the paths.
func (w *Watch) confirmPaths(ctx context.Context, resource schema.Resource, paths []schema.Path) error {
	if len(paths) == 0 {
		return nil
	}
	shape, err := w.set.clients.shapeOf(ctx, resource)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(paths, func(path schema.Path) bool { return !shape.Has(path) }) {
		return errFieldRemoved
	}
	return nil
}
