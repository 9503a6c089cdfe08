package mapping

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// An Index maps objects to the dependents, of type K, that read them. It is
// safe for concurrent use, provided that each dependent has one Reader at a time.
type Index[K comparable] struct {
	mu          sync.RWMutex // guards both maps and their edges
	byAddress   map[address][]*edge[K]
	byDependent map[K][]*edge[K]
}

type edge[K comparable] struct {
	Dependency
	dependent K
	slot      int  // position in byAddress, for removal in constant time
	current   bool // read since the dependent's last Track
	// expected is what the dependent is making of an object that it has read; see [Reader.Expect].
	expected atomic.Pointer[unstructured.Unstructured]
}

// foresaw reports whether a change that concerns e is the one that it expects. Only the first can be.
func (e *edge[K]) foresaw(c change) bool {
	if c.before == nil {
		return false
	}
	expected := e.expected.Swap(nil)
	return expected != nil && !(&change{before: expected, after: c.after}).concerns(e.Dependency)
}

// NewIndex returns an empty Index.
func NewIndex[K comparable]() *Index[K] {
	return &Index[K]{byAddress: map[address][]*edge[K]{}, byDependent: map[K][]*edge[K]{}}
}

// Track begins a pass for dependent and returns the Reader that records it.
// Earlier dependencies stay until [Reader.Commit], so a pass that fails half
// way loses none.
func (ix *Index[K]) Track(dependent K) *Reader {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, e := range ix.byDependent[dependent] {
		e.current = false
		e.expected.Store(nil)
	}
	return &Reader{
		record: func(d Dependency) { ix.add(dependent, d) },
		expect: func(kind apischema.GroupKind, obj *unstructured.Unstructured) { ix.expect(dependent, kind, obj) },
		commit: func() { ix.remove(dependent, func(e *edge[K]) bool { return !e.current }) },
	}
}

// Forget drops every dependency of dependent.
func (ix *Index[K]) Forget(dependent K) {
	ix.remove(dependent, func(*edge[K]) bool { return true })
}

// Affected returns, once each, the dependents that must follow when an object
// goes from before to after. Before is nil for a creation, after for a deletion.
func (ix *Index[K]) Affected(kind apischema.GroupKind, before, after *unstructured.Unstructured) []K {
	c := change{before: before, after: after}
	addresses := c.addresses(kind)

	ix.mu.RLock()
	defer ix.mu.RUnlock()
	var woken distinct[K]
	for _, at := range addresses {
		for _, e := range ix.byAddress[at] {
			if c.concerns(e.Dependency) && !e.foresaw(c) {
				woken.add(e.dependent)
			}
		}
	}
	return woken.items
}

// OfKind returns every dependent of a kind, for when all that was known about
// the kind is in doubt. It scans the whole index.
func (ix *Index[K]) OfKind(kind apischema.GroupKind) []K {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	var dependents []K
	for dependent, edges := range ix.byDependent {
		if slices.ContainsFunc(edges, func(e *edge[K]) bool { return e.Kind == kind }) {
			dependents = append(dependents, dependent)
		}
	}
	return dependents
}

// Follows reports whether any dependent has read the kind in one of these namespaces,
// or in any if namespaces is nil. It scans the whole index.
func (ix *Index[K]) Follows(kind apischema.GroupKind, namespaces []string) bool {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	for at := range ix.byAddress {
		if at.kind == kind && (namespaces == nil || at.namespace == "" || slices.Contains(namespaces, at.namespace)) {
			return true
		}
	}
	return false
}

// Dependencies returns what dependent read, in the order of first reading.
func (ix *Index[K]) Dependencies(dependent K) []Dependency {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	var dependencies []Dependency
	for _, e := range ix.byDependent[dependent] {
		dependencies = append(dependencies, e.Dependency)
	}
	return dependencies
}

func (ix *Index[K]) add(dependent K, d Dependency) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, e := range ix.byDependent[dependent] {
		if e.equal(d) {
			e.current = true
			return
		}
	}
	at := d.address()
	e := &edge[K]{Dependency: d, dependent: dependent, slot: len(ix.byAddress[at]), current: true}
	ix.byAddress[at] = append(ix.byAddress[at], e)
	ix.byDependent[dependent] = append(ix.byDependent[dependent], e)
}

func (ix *Index[K]) expect(dependent K, kind apischema.GroupKind, obj *unstructured.Unstructured) {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	for _, e := range ix.byDependent[dependent] {
		if e.Kind == kind && e.Covers(obj) {
			e.expected.Store(obj)
		}
	}
}

func (ix *Index[K]) remove(dependent K, unwanted func(*edge[K]) bool) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	kept := slices.DeleteFunc(ix.byDependent[dependent], func(e *edge[K]) bool {
		if !unwanted(e) {
			return false
		}
		ix.unfile(e)
		return true
	})
	if len(kept) == 0 {
		delete(ix.byDependent, dependent)
		return
	}
	ix.byDependent[dependent] = kept
}

func (ix *Index[K]) unfile(e *edge[K]) {
	at := e.address()
	edges := ix.byAddress[at]
	last := len(edges) - 1
	if last == 0 {
		delete(ix.byAddress, at)
		return
	}
	edges[e.slot] = edges[last]
	edges[e.slot].slot = e.slot
	edges[last] = nil
	ix.byAddress[at] = edges[:last]
}

// distinct collects items without repeats, in order of arrival.
type distinct[K comparable] struct {
	items []K
	seen  sets.Set[K]
}

func (d *distinct[K]) add(item K) {
	if d.seen == nil {
		d.seen = sets.New[K]()
	}
	if !d.seen.Has(item) {
		d.seen.Insert(item)
		d.items = append(d.items, item)
	}
}
