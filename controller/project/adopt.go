package project

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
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
func (p *pass) adopt() []*decide.Step {
	if !p.ours {
		return nil // a namespace that this pass creates brings another
	}
	disowned := p.disown()
	p.setFinalizers(p.DropFinalizers, nil, decide.Uncontested(disowned...))
	return disowned
}

// disown takes a predecessor's owner references off what must outlive the definition.
// Our label goes on in the same write, as the reference may be the only consent.
func (p *pass) disown() []*decide.Step {
	free := func(w *watch.Watch, live *unstructured.Unstructured, unknown error) *decide.Step {
		if !p.ownedByDefinition(live) {
			return p.Fail(unknown)
		}
		patch := unstructured.Unstructured{Object: withoutOwners(live, p.namesDefinition)}
		patch.SetLabels(map[string]string{wellknown.ProjectLabel: p.name})
		return p.Add(decide.Patch{Watch: w, Live: live, Patch: patch.Object})
	}
	return []*decide.Step{
		free(p.namespaces, p.namespace, nil),
		free(p.resourceQuotas, p.liveQuotas.named(limitsName), p.liveQuotas.err),
		free(p.limitRanges, p.liveRanges.named(limitsName), p.liveRanges.err),
	}
}
