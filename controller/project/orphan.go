package project

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/decide"
)

// witnessName is an empty RoleBinding for a project with Delete and no other binding; see orphaned.
const witnessName = "knockon-witness"

// orphaned tells whether the definition was deleted with --cascade=orphan. The
// garbage collector removes that finalizer within moments, perhaps while no
// operator runs. What remains is a binding of ours without its owner reference.
func (p *pass) orphaned(definition *unstructured.Unstructured) (bool, error) {
	if slices.Contains(definition.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		return true, nil
	}
	for _, name := range bindingNames(p.name) {
		binding, err := p.reader.Live(p.roleBindings, p.name, name)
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
func (p *pass) applyWitness(access accessSteps, after *decide.Step) *decide.Step {
	var written *decide.Step
	live := p.liveBindings.named(witnessName)
	if p.spec.deletesNamespace && !access.keepsOne {
		written = p.Add(p.binding(witnessName, live, clusterRole(p.Roles["reader"]), nil), decide.Done(after), decide.NotDone(access.binds...))
	}
	p.setSubjects(witnessName, live, nil, nil, decide.Done(after), decide.NotDone(written), decide.NotFailed(written))
	return written
}

// awaitsVerdict reports whether orphaned has yet to look at the bindings, so none may be deleted.
func (p *pass) awaitsVerdict() bool {
	return p.definition.GetDeletionTimestamp() != nil && p.hasDeleteFinalizer()
}
