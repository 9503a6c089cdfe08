package schema

import apischema "k8s.io/apimachinery/pkg/runtime/schema"

// Resource is a kind at one version, as a server serves it.
type Resource struct {
	Group, Version, Kind, Plural string

	Namespaced bool
	HasStatus  bool   // it has a status subresource
	Shape      *Shape // nil when the schema is not known
}

// GVR returns the name under which the API serves r.
func (r Resource) GVR() apischema.GroupVersionResource {
	return apischema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Plural}
}

// GVK returns the type of r's objects.
func (r Resource) GVK() apischema.GroupVersionKind {
	return apischema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}

// APIVersion returns the apiVersion of r's objects.
func (r Resource) APIVersion() string { return r.GVK().GroupVersion().String() }

// String returns Kind.group, or Kind in the core group.
func (r Resource) String() string { return r.GVK().GroupKind().String() }
