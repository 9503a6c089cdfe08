package mapping

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema"
)

// A Store holds the objects of one kind. They are shared: do not change them.
//
// A read has three answers: found, absent (nothing, and no error) and unknown
// (an error). Only the first two may be acted on.
type Store interface {
	// Kind is the key under which the store's events reach the Index. It must never change.
	Kind() apischema.GroupKind
	Get(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error)
	// List reads every namespace when namespace is empty.
	List(ctx context.Context, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error)
}

// A Reader reads stores on behalf of one dependent, for one pass.
//
// It records each dependency before it reads. A change is therefore either
// seen by the read, foreseen with Expect, or routed to the dependent afterwards.
type Reader struct {
	record func(Dependency)
	expect func(apischema.GroupKind, *unstructured.Unstructured)
	commit func()
}

// Get returns the named object, or nil if it is absent, and makes the dependent
// follow the given fields of it: all of it, if none is given.
func (r *Reader) Get(ctx context.Context, store Store, namespace, name string, fields ...schema.Path) (*unstructured.Unstructured, error) {
	if name == "" {
		// In a Dependency an empty name would mean every object.
		return nil, nil
	}
	r.record(Dependency{Kind: store.Kind(), Namespace: namespace, Name: name, Fields: fields})
	return store.Get(ctx, namespace, name)
}

// List returns the objects that selector matches (all, if it is nil), and makes
// the dependent follow their coming and going and the given fields of them.
func (r *Reader) List(ctx context.Context, store Store, namespace string, selector labels.Selector, fields ...schema.Path) ([]*unstructured.Unstructured, error) {
	if selector != nil && selector.Empty() {
		selector = nil
	}
	r.record(Dependency{Kind: store.Kind(), Namespace: namespace, Selector: selector, Fields: fields})
	if selector == nil {
		selector = labels.Everything()
	}
	return store.List(ctx, namespace, selector)
}

// Expect says that the dependent is about to update an object that it has read, so
// that it becomes obj, and needs no pass to learn of that. If the next change to the
// fields that it follows leaves them as obj has them, it is not woken. Any other
// outcome wakes it as usual. A write that fails is the dependent's own to retry.
func (r *Reader) Expect(store Store, obj *unstructured.Unstructured) {
	r.expect(store.Kind(), obj)
}

// Commit ends a complete pass: dependencies that it did not read again are dropped.
func (r *Reader) Commit() {
	r.commit()
}
