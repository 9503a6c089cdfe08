package project

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// applyDeletionPolicy keeps our finalizer on a definition with Delete, and off any other. It goes on only once
// there is a binding, as orphaned cannot do without one: that of a level, or else the witness.
func (p *pass) applyDeletionPolicy(namespace *decide.Step, access accessSteps, prerequisites []*decide.Step) {
	ours := []string{wellknown.DeleteFinalizer}
	if !p.spec.deletesNamespace {
		p.setFinalizers(ours, nil)
	}
	if !p.ours && !p.creates {
		return
	}
	if p.ours {
		namespace = nil
	}
	// A first witness would be deleted again in a moment, when the limits are enforced. With the finalizer on, there must always be a binding.
	if p.hasDeleteFinalizer() {
		prerequisites = nil
	}
	settled := p.Add(nil, decide.Done(namespace), decide.NotDone(p.Add(nil, decide.Failed(decide.IsBrief, prerequisites...))))
	witness := p.applyWitness(access, settled)
	if p.spec.deletesNamespace {
		p.setFinalizers(nil, ours, decide.Done(settled), decide.NotFailed(access.steps...), decide.NotFailed(witness))
	}
}

// finalize lets a deleted definition go. Its access is removed once it is gone.
func (p *pass) finalize() {
	if p.gather(); decide.Transient(p.namespaceErr) {
		p.Fail(p.namespaceErr)
		return
	}
	switch {
	case slices.Contains(p.finalizers, metav1.FinalizerDeleteDependents) && !p.awaitsVerdict():
		p.removeAccess(p.Decision, p.reader, p.name, p.accessOf(p.reader, p.name))
	case !p.spec.suspended:
		// A finalizer may hold the definition for long, and revoking does not wait.
		never := p.Fail(errDeleted)
		never.Silent = true
		p.rendering, _ = p.extras.Render(p.reader, p.extrasOwner())
		p.applyAccess(never, nil)
	}
	p.release()
}

var errDeleted = errors.New("the definition is being deleted")

// release settles the fate of the namespace, and then removes the finalizers that are ours to remove.
func (p *pass) release() {
	settled := []*decide.Step{p.Fail(p.namespaceErr)}
	switch {
	case p.ours:
		if settled = p.disown(); p.hasDeleteFinalizer() {
			settled = append(settled, p.deleteNamespace(decide.Uncontested(settled...)))
		}
	case p.ownedByDefinition(p.namespace) && p.namespace.GetDeletionTimestamp() == nil:
		// A protected namespace would go with its owner. Whoever set that up must undo it.
		p.setFinalizers([]string{wellknown.DeleteFinalizer}, nil)
		return
	}
	p.setFinalizers(append(slices.Clip(p.DropFinalizers), wellknown.DeleteFinalizer), nil, decide.Uncontested(settled...))
}

func (p *pass) hasDeleteFinalizer() bool {
	return slices.Contains(p.definition.GetFinalizers(), wellknown.DeleteFinalizer)
}

func (p *pass) deleteNamespace(when decide.Need) *decide.Step {
	reason, err := p.reasonToKeep()
	switch {
	case err != nil:
		return p.Fail(fmt.Errorf("checking that Namespace %s is to be deleted: %w", p.name, err))
	case reason != "":
		return p.Add(decide.Log("Keeping the namespace of a deleted definition", "namespace", p.name, "because", reason), when)
	}
	p.Add(decide.Log("Deleting the namespace of a deleted definition", "namespace", p.name), when)
	return p.Add(decide.Delete{Watch: p.namespaces, Live: p.namespace}, when)
}

// reasonToKeep decides from live reads alone: no lag of a cache may cost a namespace.
func (p *pass) reasonToKeep() (string, error) {
	live, err := p.reader.Live(p.definitions, "", p.name)
	if err != nil {
		return "", err
	}
	if live == nil || live.GetUID() != p.definition.GetUID() || !slices.Contains(live.GetFinalizers(), wellknown.DeleteFinalizer) {
		return "", write.ErrStale
	}
	switch spec := p.Layout.readDefinition(live); {
	case !spec.deletesNamespace:
		return "it is invalid, or its policy is no longer Delete", nil
	case spec.suspended:
		return "it is suspended", nil
	}
	if orphaned, err := p.orphaned(live); orphaned || err != nil {
		return "it was deleted with --cascade=orphan", err
	}
	if stays, err := p.reader.CRDOutlives(p.definitions, live); !stays || err != nil {
		return "it was deleted with its CRD", err
	}
	return "", nil
}

// setFinalizers writes the whole list, so it waits for an earlier step that changes it.
func (p *pass) setFinalizers(remove, add []string, when ...decide.Need) {
	after := slices.DeleteFunc(slices.Clone(p.finalizers), func(f string) bool { return slices.Contains(remove, f) })
	for _, finalizer := range add {
		if !slices.Contains(after, finalizer) {
			after = append(after, finalizer)
		}
	}
	if !slices.Equal(p.finalizers, after) {
		patch := decide.Patch{Watch: p.definitions, Live: p.definition, Patch: map[string]any{"metadata": map[string]any{"finalizers": after}}}
		p.finalizers, p.finalizersSet = after, p.Add(patch, append(when, decide.Uncontested(p.finalizersSet))...)
	}
}
