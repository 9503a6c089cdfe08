package decide

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/watch"
)

// An ID names an object, at whatever version.
type ID struct {
	apischema.GroupKind
	Key types.NamespacedName
}

// IDOf returns the ID of obj.
func IDOf(obj *unstructured.Unstructured) ID {
	return ID{GroupKind: obj.GroupVersionKind().GroupKind(), Key: watch.KeyOf(obj)}
}

// ObjectName is "namespace/name", or the name alone for a cluster-scoped object.
func ObjectName(key types.NamespacedName) string {
	if key.Namespace == "" {
		return key.Name
	}
	return key.String()
}

// Describe names obj for a message: "Kind namespace/name".
func Describe(obj *unstructured.Unstructured) string {
	return fmt.Sprintf("%s %s", obj.GetKind(), ObjectName(watch.KeyOf(obj)))
}
