package project

import (
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxShared bounds the values kept for sharing. Past it, sharing starts afresh.
const maxShared = 256

// A compactor shrinks cached children, which are most of the operator's memory
// and nearly alike: a thousand ResourceQuotas of one tier can hold one spec
// between them. That is safe because nobody changes a cached object.
type compactor struct {
	mu     sync.Mutex // guards shared
	shared map[string]any
}

// trim is a watch.Spec.Trim.
func (c *compactor) trim(obj *unstructured.Unstructured) {
	hard, _ := enforcedPath.Get(obj.Object)
	if delete(obj.Object, "status"); hard != nil {
		obj.Object["status"] = map[string]any{"hard": hard}
	}
	unstructured.RemoveNestedField(obj.Object, "metadata", "creationTimestamp")
	if obj.GetKind() == "Namespace" {
		delete(obj.Object, "spec")
	}
	for _, key := range []string{"spec", "roleRef", "status"} {
		if value, ok := obj.Object[key]; ok {
			obj.Object[key] = c.share(value)
		}
	}
}

func (c *compactor) share(value any) any {
	encoded, err := json.Marshal(value)
	if err != nil {
		return value
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier, ok := c.shared[string(encoded)]; ok {
		return earlier
	}
	if c.shared == nil || len(c.shared) >= maxShared {
		c.shared = map[string]any{}
	}
	c.shared[string(encoded)] = value
	return value
}
