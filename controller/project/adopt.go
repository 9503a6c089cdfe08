package project

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
)

// consents reports whether an existing namespace or Group is marked for this project.
func (p *pass) consents(obj *unstructured.Unstructured) bool {
	return p.hasLabelled(obj) ||
		annotationOf(obj, wellknown.AdoptAnnotation) == p.name ||
		slices.ContainsFunc(p.AdoptLabels, func(key string) bool { return labelOf(obj, key) == p.name }) ||
		p.ownedByDefinition(obj)
}

// namesDefinition matches a reference to a definition of this project's name, in any API group.
func (p *pass) namesDefinition(owner metav1.OwnerReference) bool {
	return owner.Name == p.name && (owner.Kind == DefinitionKind.Name || owner.UID == p.definition.GetUID())
}

func (p *pass) ownedByDefinition(obj *unstructured.Unstructured) bool {
	return obj != nil && slices.ContainsFunc(obj.GetOwnerReferences(), p.namesDefinition)
}

// adopt makes the namespace safe from the deletion of any definition, and only
// then lets go of a predecessor's finalizers.
func (p *pass) adopt(ctx context.Context) error {
	if !p.ours {
		return nil
	}
	if err := p.disown(ctx); err != nil {
		return p.tolerateContest(p.namespace, err)
	}
	return p.tolerateContest(p.definition, p.setFinalizers(ctx, p.DropFinalizers))
}

// disown takes a predecessor's owner references off what must outlive the definition.
// Our label goes on in the same write, as the reference may be the only consent.
func (p *pass) disown(ctx context.Context) error {
	free := func(w *watch.Watch, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if !p.ownedByDefinition(live) {
			return live, nil
		}
		patch := unstructured.Unstructured{Object: withoutOwners(live, p.namesDefinition)}
		patch.SetLabels(map[string]string{wellknown.ProjectLabel: p.name})
		return p.writer.Patch(ctx, w, live, patch.Object)
	}
	namespace, err := free(p.namespaces, p.namespace)
	if err != nil {
		return err
	}
	p.namespace = namespace
	for _, w := range []*watch.Watch{p.resourceQuotas, p.limitRanges} {
		objects, err := p.inNamespace(ctx, w)
		if err == nil {
			_, err = free(w, named(objects, limitsName))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
