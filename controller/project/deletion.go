package project

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
)

const (
	deleteFinalizer = "knockon.dev/delete-namespace"
	// witnessName is an empty RoleBinding for a project with Delete and no other binding; see orphaned.
	witnessName = "knockon-witness"
)

// finalize lets a deleted definition go. The garbage collector then removes its access.
func (p *pass) finalize(ctx context.Context) error {
	if err := p.readNamespace(ctx); err != nil {
		return err
	}
	release := append(slices.Clip(p.DropFinalizers), deleteFinalizer)
	switch {
	case p.ours:
		if err := p.disown(ctx); err != nil {
			return err
		}
	case p.ownedByDefinition(p.namespace) && p.namespace.GetDeletionTimestamp() == nil:
		// A protected namespace would go with its owner. Whoever set that up must undo it.
		release = []string{deleteFinalizer}
	}

	if p.ours && slices.Contains(p.definition.GetFinalizers(), deleteFinalizer) {
		if err := p.deleteNamespace(ctx); err != nil {
			p.writer.Event(p.definition, true, controller.ReasonApplyFailed, err.Error())
			return err
		}
	}
	if err := p.setFinalizers(ctx, release); err != nil {
		return err
	}
	if len(p.definition.GetFinalizers()) == 0 || p.spec.suspended {
		return nil
	}
	// Somebody else's finalizer may hold the definition for long, and revoking does not wait.
	return controller.Unsettled(p.applyAccess(ctx, false))
}

func (p *pass) deleteNamespace(ctx context.Context) error {
	reason, err := p.reasonToKeep(ctx)
	if err != nil {
		return fmt.Errorf("checking that Namespace %s is to be deleted: %w", p.name, err)
	}
	log := logr.FromContextOrDiscard(ctx).WithValues("namespace", p.name)
	if reason != "" {
		log.Info("Keeping the namespace of a deleted definition", "because", reason)
		return nil
	}
	log.Info("Deleting the namespace of a deleted definition")
	return p.writer.Delete(ctx, p.namespaces, p.namespace)
}

// reasonToKeep decides from live reads alone: no lag of a cache may cost a namespace.
func (p *pass) reasonToKeep(ctx context.Context) (string, error) {
	live, err := p.definitions.Live(ctx, "", p.name)
	if err != nil {
		return "", err
	}
	if live == nil || live.GetUID() != p.definition.GetUID() || !slices.Contains(live.GetFinalizers(), deleteFinalizer) {
		return "", write.ErrStale
	}
	switch spec := p.Layout.readDefinition(live); {
	case !spec.deletesNamespace:
		return "its policy is no longer Delete", nil
	case spec.suspended || spec.invalid != nil:
		return "it is suspended or invalid", nil
	}
	if orphaned, err := p.orphaned(ctx, live); orphaned || err != nil {
		return "it was deleted with --cascade=orphan", err
	}
	if stays, err := p.definitions.CRDStays(ctx); !stays || err != nil {
		return "its CRD is being deleted", err
	}
	return "", nil
}

// orphaned tells whether the definition was deleted with --cascade=orphan. The
// garbage collector removes that finalizer within moments, perhaps while no
// operator runs. What remains is a binding of ours without its owner reference.
func (p *pass) orphaned(ctx context.Context, definition *unstructured.Unstructured) (bool, error) {
	if slices.Contains(definition.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		return true, nil
	}
	for _, name := range p.bindingNames() {
		binding, err := p.roleBindings.Live(ctx, p.name, name)
		if err != nil {
			return false, err
		}
		if binding != nil && labelOf(binding, projectLabel) == p.name && !p.ownedByDefinition(binding) {
			return true, nil
		}
	}
	return false, nil
}

// applyWitness sees to it that a project with Delete has a binding for orphaned to look at.
func (p *pass) applyWitness(ctx context.Context, hasBinding bool, live *unstructured.Unstructured) error {
	switch {
	case !p.ours || p.definition.GetDeletionTimestamp() != nil:
		return nil
	case hasBinding || !slices.Contains(p.definition.GetFinalizers(), deleteFinalizer):
		return p.writer.Delete(ctx, p.roleBindings, live)
	}
	return p.writeBinding(ctx, witnessName, live, clusterRole(p.Roles["reader"]), nil)
}
