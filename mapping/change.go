package mapping

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema"
)

// A change is one event on one object.
type change struct {
	before, after *unstructured.Unstructured
	// compared remembers each field's verdict: a thousand dependents usually
	// ask about the same two fields.
	compared map[string]bool
}

// addresses lists every place where a dependency on the object can be filed.
func (c *change) addresses(kind apischema.GroupKind) []address {
	obj := cmp.Or(c.after, c.before)
	if obj == nil {
		return nil
	}
	addresses := []address{{kind: kind}, {kind: kind, name: obj.GetName()}}
	for _, state := range []*unstructured.Unstructured{c.before, c.after} {
		if state == nil {
			continue
		}
		for key, value := range state.GetLabels() {
			if at := (address{kind: kind, label: key + "=" + value}); !slices.Contains(addresses, at) {
				addresses = append(addresses, at)
			}
		}
	}
	if namespace := obj.GetNamespace(); namespace != "" {
		for _, at := range addresses {
			at.namespace = namespace
			addresses = append(addresses, at)
		}
	}
	return addresses
}

func (c *change) concerns(d Dependency) bool {
	was, is := d.Covers(c.before), d.Covers(c.after)
	if !was || !is {
		return was != is
	}
	// A list after a broken watch shows a deletion and a creation as one update.
	if len(d.Fields) == 0 || c.before.GetUID() != c.after.GetUID() {
		return true
	}
	return slices.ContainsFunc(d.Fields, c.moved)
}

func (c *change) moved(field schema.Path) bool {
	moved, known := c.compared[field.String()]
	if !known {
		if c.compared == nil {
			c.compared = map[string]bool{}
		}
		moved = field.Differs(c.before.Object, c.after.Object)
		c.compared[field.String()] = moved
	}
	return moved
}
