package watch

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// LiveMetadata reads an object's metadata from the server, with everybody's managedFields.
// It is nil if the object is absent. Unlike Live, it takes no right beyond the watch's own.
func (w *Watch) LiveMetadata(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	resource, err := w.Resource()
	if err != nil || w.set.clients == nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	list, err := w.set.clients.Metadata.Resource(resource.GVR()).Namespace(namespace).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&list.Items[0])
	return &unstructured.Unstructured{Object: content}, err
}

// Lacks reports whether the server says that it has no such cluster-scoped object.
// It takes only the right to get that object. It is false where there is no cluster.
func (s *Set) Lacks(ctx context.Context, resource apischema.GroupVersionResource, name string) (bool, error) {
	if s.clients == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	_, err := s.clients.Metadata.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, err
}

// ServedKinds asks the server once, and returns a test for any number of kinds.
// Every kind passes in a group whose own discovery is failing.
func (s *Set) ServedKinds(ctx context.Context) (func(apischema.GroupKind) bool, error) {
	if s.clients == nil {
		return func(apischema.GroupKind) bool { return false }, nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	_, resources, failed, err := s.clients.discovery.GroupsAndMaybeResourcesWithContext(ctx)
	served, unknown := sets.New[apischema.GroupKind](), sets.New[string]()
	for version := range failed {
		unknown.Insert(version.Group)
	}
	for version, list := range resources {
		for _, resource := range list.APIResources {
			served.Insert(version.WithKind(resource.Kind).GroupKind())
		}
	}
	// Resources is nil from a server without aggregated discovery.
	return func(kind apischema.GroupKind) bool {
		return resources == nil || served.Has(kind) || unknown.Has(kind.Group)
	}, err
}
