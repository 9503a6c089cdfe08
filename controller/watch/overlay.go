package watch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// An ownWrite is the server's answer to one of our writes. Reads see it until the informer has caught up.
type ownWrite struct {
	obj     *unstructured.Unstructured
	deleted bool
}

func (s *store) remember(obj *unstructured.Unstructured, deleted bool) {
	key := KeyOf(obj)
	if s.shardOf(key.Namespace, key.Name) != nil {
		s.holdIfFieldLost(obj)
		s.recordWrite(key, ownWrite{obj: obj, deleted: deleted})
		s.dropOverlay(key.Namespace, key.Name)
	}
}

// recordWrite keeps the later of two writes to an object, whose responses may come in either order.
func (s *store) recordWrite(key types.NamespacedName, write ownWrite) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held, ok := s.written[key.Namespace][key.Name]; ok && held.newerThan(write) {
		return
	}
	if s.written[key.Namespace] == nil {
		s.written[key.Namespace] = map[string]ownWrite{}
	}
	s.written[key.Namespace][key.Name] = write
}

func (w ownWrite) newerThan(other ownWrite) bool {
	if other.deleted && other.obj.GetUID() == w.obj.GetUID() {
		return false // a deletion has only the resource version of the object that was deleted
	}
	return olderThan(other.obj.GetResourceVersion(), w.obj.GetResourceVersion())
}

// dropOverlay drops the overlay for one object once the informer has overtaken it.
//
// A list after a broken watch may skip the state that we wrote. If somebody undid the write
// meanwhile, the informer reports no change, so the difference from our write is announced here.
func (s *store) dropOverlay(namespace, name string) {
	write, dropped := s.dropIfSeen(namespace, name)
	if !dropped || write.deleted || s.announce == nil {
		return
	}
	sh, version := s.shardOf(namespace, name), write.obj.GetResourceVersion()
	if !olderThan(version, sh.LastStoreSyncResourceVersion()) || !s.selector.Matches(labels.Set(write.obj.GetLabels())) {
		return
	}
	if now := sh.get(namespace, name); now == nil || olderThan(version, now.GetResourceVersion()) {
		s.announce(write.obj, now)
	}
}

func (s *store) dropIfSeen(namespace, name string) (ownWrite, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	write, held := s.written[namespace][name]
	if !held || !s.shardOf(namespace, name).hasSeen(write) {
		return write, false
	}
	delete(s.written[namespace], name)
	if len(s.written[namespace]) == 0 {
		delete(s.written, namespace)
	}
	return write, true
}

// sweep drops the overlays for which no event came, as when an object was created and deleted between two lists.
func (s *store) sweep() {
	var keys []types.NamespacedName
	s.mu.RLock()
	for namespace, writes := range s.written {
		for name := range writes {
			keys = append(keys, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	s.mu.RUnlock()
	for _, key := range keys {
		s.dropOverlay(key.Namespace, key.Name)
	}
}

// hasSeen reports whether the informer is at least as current as write.
func (sh *shard) hasSeen(write ownWrite) bool {
	version := write.obj.GetResourceVersion()
	if olderThan(sh.LastStoreSyncResourceVersion(), version) {
		return false
	}
	if !write.deleted {
		return true
	}
	// A deletion has no version of its own: it shows when the object is gone or has moved on.
	cached := sh.get(write.obj.GetNamespace(), write.obj.GetName())
	return cached == nil || cached.GetResourceVersion() != version
}

// olderThan is false for resource versions that do not compare, as an aggregated API's may not.
func olderThan(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
