package schema

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema/internal/yamldoc"
)

// ReadObjects reads a user's YAML or JSON file of any number of objects, with lists flattened
// and scalars typed as kubectl would send them. Errors start with name and a line.
func ReadObjects(name string, data []byte) ([]*unstructured.Unstructured, error) {
	docs, err := yamldoc.Parse(name, data)
	if err != nil {
		return nil, err
	}
	nodes, err := yamldoc.Objects(docs)
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(nodes))
	for i, n := range nodes {
		objects[i] = &unstructured.Unstructured{Object: n.Map()}
		if _, err := KindOf(objects[i].GetAPIVersion(), objects[i].GetKind()); err != nil {
			return nil, n.Errorf("%w", err)
		}
	}
	return objects, nil
}
