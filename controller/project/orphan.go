package project

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// witnessName is an empty RoleBinding for a project with Delete and no other binding; see orphaned.
const witnessName = "knockon-witness"

// orphaned tells whether the definition was deleted with --cascade=orphan. The
// garbage collector removes that finalizer within moments, perhaps while no
// operator runs. What remains is a binding of ours without its owner reference.
func (p *pass) orphaned(ctx context.Context, definition *unstructured.Unstructured) (bool, error) {
	if slices.Contains(definition.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		return true, nil
	}
	for _, name := range bindingNames(p.name) {
		binding, err := p.roleBindings.Live(ctx, p.name, name)
		if err != nil {
			return false, err
		}
		if p.hasLabelled(binding) && !p.ownedByDefinition(binding) {
			return true, nil
		}
	}
	return false, nil
}

// applyWitness sees to it that a project with Delete has a binding for orphaned to look at.
func (p *pass) applyWitness(ctx context.Context, hasBinding bool, live *unstructured.Unstructured) error {
	switch {
	case !p.ours || p.definition.GetDeletionTimestamp() != nil || p.accessIsImminent():
		return nil
	case hasBinding || !p.spec.deletesNamespace:
		return p.setSubjects(ctx, witnessName, live, nil, nil)
	}
	return p.writeBinding(ctx, witnessName, live, clusterRole(p.Roles["reader"]), nil)
}

// awaitsVerdict reports whether orphaned has yet to look at the bindings, so none may be deleted.
func (p *pass) awaitsVerdict() bool {
	return p.definition.GetDeletionTimestamp() != nil && p.hasDeleteFinalizer()
}
