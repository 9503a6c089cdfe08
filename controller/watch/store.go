package watch

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/schema"
)

const labelIndex = "label"

// A store holds one kind at one version: what the informers have delivered,
// overlaid with our own writes that they have not delivered yet.
type store struct {
	spec Spec
	// selector is the spec's Labels, without which the informers never see an object.
	selector labels.Selector
	shards   []*shard
	bodies   *bodies         // nil unless the spec fetches
	guard    *lostFieldGuard // nil unless informers run, and the kind's schema can lose fields
	// announce routes a change to the dependents. It is nil where no informer runs.
	announce func(before, after *unstructured.Unstructured)

	mu      sync.RWMutex                   // guards written, and guard.held
	written map[string]map[string]ownWrite // by namespace, then name
}

// A shard is one informer's part of a store: one namespace or all, one name or all.
type shard struct {
	namespace, name string
	cache.Indexer
}

// newStore lays out the shards; the caller gives each its Indexer.
func newStore(spec Spec, resource schema.Resource) *store {
	namespaces, names := spec.Namespaces, spec.Names
	if namespaces == nil || !resource.Namespaced {
		namespaces = []string{""}
	}
	if names == nil {
		names = []string{""}
	}
	selector, err := labels.Parse(spec.Labels)
	if err != nil {
		selector = labels.Nothing() // the server refuses it too, which the watch reports
	}
	s := &store{spec: spec, selector: selector, written: map[string]map[string]ownWrite{}}
	for _, namespace := range namespaces {
		for _, name := range names {
			s.shards = append(s.shards, &shard{namespace: namespace, name: name})
		}
	}
	return s
}

func (s *store) indexers(resource schema.Resource) cache.Indexers {
	indexers := cache.Indexers{}
	if resource.Namespaced {
		indexers[cache.NamespaceIndex] = cache.MetaNamespaceIndexFunc
	}
	if label := s.spec.IndexLabel; label != "" {
		indexers[labelIndex] = func(item any) ([]string, error) {
			return []string{asObject(item).GetLabels()[label]}, nil
		}
	}
	return indexers
}

func (s *store) shardOf(namespace, name string) *shard {
	for _, sh := range s.shards {
		if (sh.namespace == "" || sh.namespace == namespace) && (sh.name == "" || sh.name == name) {
			return sh
		}
	}
	return nil
}

func (s *store) get(namespace, name string) *unstructured.Unstructured {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.guard.visible(s.newest(namespace, name))
}

// newest returns our own write or the informer's object, whichever is later. The caller holds mu.
func (s *store) newest(namespace, name string) *unstructured.Unstructured {
	sh := s.shardOf(namespace, name)
	if sh == nil {
		return nil
	}
	if write, ok := s.written[namespace][name]; ok && !sh.hasSeen(write) {
		if write.deleted {
			return nil
		}
		return write.obj
	}
	return sh.get(namespace, name)
}

func (s *store) list(namespace string, selector labels.Selector) []*unstructured.Unstructured {
	found := map[types.NamespacedName]*unstructured.Unstructured{}
	s.mu.RLock()
	// Writes first: one that the informer delivers in between is then in both, not in neither.
	overlay := func(writes map[string]ownWrite) {
		for _, write := range writes {
			key := KeyOf(write.obj)
			switch {
			case s.shardOf(key.Namespace, key.Name).hasSeen(write):
			case write.deleted:
				found[key] = nil
			default:
				found[key] = s.guard.visible(write.obj)
			}
		}
	}
	if namespace != "" {
		overlay(s.written[namespace])
	} else {
		for _, writes := range s.written {
			overlay(writes)
		}
	}
	for _, sh := range s.shards {
		for _, item := range s.candidates(sh, namespace, selector) {
			obj := asObject(item)
			key := KeyOf(obj)
			if _, overlaid := found[key]; !overlaid && (namespace == "" || key.Namespace == namespace) {
				found[key] = s.guard.visible(obj)
			}
		}
	}
	s.mu.RUnlock()

	keys := make([]types.NamespacedName, 0, len(found))
	for key, obj := range found {
		if obj != nil && (selector.Empty() || selector.Matches(labels.Set(obj.GetLabels()))) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, compareKeys)
	objects := make([]*unstructured.Unstructured, len(keys))
	for i, key := range keys {
		objects[i] = found[key]
	}
	return objects
}

func (s *store) isEmpty() bool {
	return s == nil || len(s.list("", labels.Everything())) == 0
}

// candidates narrows a list with the best index there is. An index that is
// missing (namespaces, for a cluster-scoped kind) has no objects.
func (s *store) candidates(sh *shard, namespace string, selector labels.Selector) []any {
	if namespace != "" {
		items, _ := sh.ByIndex(cache.NamespaceIndex, namespace)
		return items
	}
	if value, exact := selector.RequiresExactMatch(s.spec.IndexLabel); exact {
		items, _ := sh.ByIndex(labelIndex, value)
		return items
	}
	return sh.List()
}

// complete adds the body to obj, where only metadata is watched.
func (s *store) complete(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if obj == nil || s.bodies == nil {
		return obj, nil
	}
	return s.bodies.get(ctx, obj)
}

func (sh *shard) get(namespace, name string) *unstructured.Unstructured {
	item, _, _ := sh.GetByKey(cache.NewObjectName(namespace, name).String()) // an in-memory indexer has no errors
	return asObject(item)
}

// asObject unwraps what an informer hands out. It is nil for nil.
func asObject(item any) *unstructured.Unstructured {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	obj, _ := item.(*unstructured.Unstructured)
	return obj
}
