package yamldoc

import (
	"slices"
	"strings"
)

// Objects returns the Kubernetes objects in docs, with lists flattened.
// Each has an apiVersion and a kind, and metadata of the types that the API demands.
// directives are annotations that the caller takes out, which may hold any type.
func Objects(docs []*Node, directives ...string) ([]*Node, error) {
	var objects []*Node
	for _, doc := range docs {
		if items, ok := listItems(doc); ok {
			inner, err := Objects(items, directives...)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inner...)
			continue
		}
		if err := checkObject(doc, directives); err != nil {
			return nil, err
		}
		objects = append(objects, doc)
	}
	return objects, nil
}

func listItems(n *Node) ([]*Node, bool) {
	if n.Kind == List {
		return n.Items, true
	}
	kind, items := n.Get("kind"), n.Get("items")
	if kind == nil || items == nil || !strings.HasSuffix(kind.Text, "List") {
		return nil, false
	}
	return items.Items, items.Kind == List || items.IsNull()
}

func checkObject(n *Node, directives []string) error {
	if n.Kind != Map {
		return n.Errorf("want a Kubernetes object, not %s", n.Describe())
	}
	for _, key := range []string{"apiVersion", "kind"} {
		if v := n.Get(key); v.IsNull() || v.Text == "" {
			return n.Errorf("the object has no %s", key)
		}
	}
	metadata := n.Get("metadata")
	if !metadata.IsNull() && metadata.Kind != Map {
		return metadata.Errorf("metadata must be a map, not %s", metadata.Describe())
	}
	// The accessors of an unstructured object read a value of another type as nothing at all.
	for _, key := range []string{"name", "namespace"} {
		if err := checkText("metadata."+key, metadata.Get(key)); err != nil {
			return err
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		pairs := metadata.Get(key)
		if pairs == nil {
			continue
		}
		for _, f := range pairs.Fields {
			if slices.Contains(directives, f.Key) {
				continue
			}
			if err := checkText("the value of "+f.Key, f.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkText(what string, n *Node) error {
	if n.IsNull() {
		return nil
	}
	if _, ok := n.Scalar.(string); !ok {
		return n.Errorf("%s must be text, not %s; put it in quotes", what, n.Describe())
	}
	return nil
}
