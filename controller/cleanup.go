package controller

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
)

// A Cleanup removes the children of a deleted owner without waiting for the garbage
// collector. It needs no finalizer: after downtime, the children lead to their owners.
type Cleanup struct {
	Children []*watch.Watch
	// OwnerOf returns the key of a child's owner, and false for an object that is no child.
	OwnerOf func(child *unstructured.Unstructured) (types.NamespacedName, bool)
	// Decide is given an owner that the cache lacks.
	Decide func(reader *decide.Reader, owner types.NamespacedName) *decide.Decision
}

func (c *Cleanup) covers(w *watch.Watch) bool { return c != nil && slices.Contains(c.Children, w) }

func (l *Loop) enqueueDeletedOwners() {
	if l.Cleanup == nil {
		return
	}
	for _, w := range l.Cleanup.Children {
		// An unavailable watch comes here again when it returns.
		children, _ := w.Metadata().List(context.Background(), "", labels.Everything())
		for _, child := range children {
			l.enqueueIfDeletedOwner(child)
		}
	}
}

func (l *Loop) enqueueIfDeletedOwner(child *unstructured.Unstructured) {
	key, owned := l.Cleanup.OwnerOf(child)
	if !owned {
		return
	}
	owner, err := l.Objects.Metadata().Get(context.Background(), key.Namespace, key.Name)
	if owner == nil && err == nil || watch.StateOf(err) == watch.Absent {
		l.enqueue(key, true)
	}
}
