package project

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// found is what the cluster has of one project.
type found struct {
	// namespace is nil while it does not exist, or is unknown.
	namespace    *unstructured.Unstructured
	namespaceErr error
	// ours says that the namespace exists, and that we may write in it.
	ours bool
	// creates says that it does not exist, and that this pass is to create it.
	creates bool
	// previous is the namespace's record.
	previous namespaceRecord

	liveQuotas, liveRanges, liveBindings listed
}

// listed is the objects of one kind in the project's namespace, ours and others'. With err they are unknown.
type listed struct {
	objects []*unstructured.Unstructured
	err     error
}

// named returns the object of that name, or nil.
func (l listed) named(name string) *unstructured.Unstructured {
	for _, obj := range l.objects {
		if obj.GetName() == name {
			return obj
		}
	}
	return nil
}

// asChild declares the fields in which a child can drift, and where quota admission reads a ResourceQuota's limits.
var asChild = decide.Child.Following(
	schema.Content, enforcedPath, schema.NewPath("metadata", "labels"), schema.NewPath("metadata", "annotations"),
	schema.NewPath("metadata", "ownerReferences"), schema.NewPath("metadata", "finalizers"), schema.NewPath("metadata", "deletionTimestamp"),
)

var enforcedPath = schema.NewPath("status", "hard")

func (p *pass) gather() {
	list := func(w *watch.Watch) (l listed) {
		l.objects, l.err = p.reader.List(w, p.name, nil, asChild)
		return l
	}
	p.namespace, p.namespaceErr = p.reader.Get(p.namespaces, "", p.name, asChild)
	p.liveQuotas, p.liveRanges, p.liveBindings = list(p.resourceQuotas), list(p.limitRanges), list(p.roleBindings)
	if p.namespace == nil {
		return
	}
	p.previous = p.record()
	p.ours = !p.Protects(p.name) && p.namespace.GetDeletionTimestamp() == nil &&
		(p.consents(p.namespace) || p.established() || p.states.heldNamespace(p.name) == p.namespace.GetUID())
	if p.ours {
		p.states.holdNamespace(p.name, p.namespace.GetUID())
	}
}
