package project

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
)

// applyDeletionPolicy keeps our finalizer on a definition with Delete, and off any other.
// It goes on only once the bindings are written, as orphaned cannot do without them.
func (p *pass) applyDeletionPolicy(ctx context.Context, bound bool) error {
	switch {
	case !p.spec.deletesNamespace:
		return p.setFinalizers(ctx, []string{wellknown.DeleteFinalizer})
	case p.ours && bound:
		return p.setFinalizers(ctx, nil, wellknown.DeleteFinalizer)
	}
	return nil
}

// finalize lets a deleted definition go. Its access is removed once it is gone.
func (p *pass) finalize(ctx context.Context) error {
	err := p.release(ctx)
	if controller.Transient(err) || len(p.definition.GetFinalizers()) == 0 {
		return err
	}
	switch {
	case slices.Contains(p.definition.GetFinalizers(), metav1.FinalizerDeleteDependents) && !p.awaitsVerdict():
		err = controller.Gravest(err, p.removeAccess(ctx, p.name, p.accessOf(ctx, p.name)))
	case !p.spec.suspended:
		// A finalizer may hold the definition for long, and revoking does not wait.
		err = controller.Gravest(err, controller.Unsettled(p.applyAccess(ctx, false)), p.setback)
	}
	if err == nil || controller.Transient(err) {
		return err
	}
	return controller.Gravest(err, p.report(ctx, err))
}

// release settles the fate of the namespace, and then removes the finalizers that are ours to remove.
func (p *pass) release(ctx context.Context) error {
	if err := p.readNamespace(ctx); err != nil {
		return err
	}
	switch {
	case p.ours:
		if err := p.disown(ctx); err != nil {
			return err
		}
		if p.hasDeleteFinalizer() {
			if err := p.deleteNamespace(ctx); err != nil {
				return err
			}
		}
	case p.ownedByDefinition(p.namespace) && p.namespace.GetDeletionTimestamp() == nil:
		// A protected namespace would go with its owner. Whoever set that up must undo it.
		return p.setFinalizers(ctx, []string{wellknown.DeleteFinalizer})
	}
	return p.setFinalizers(ctx, append(slices.Clip(p.DropFinalizers), wellknown.DeleteFinalizer))
}

func (p *pass) hasDeleteFinalizer() bool {
	return slices.Contains(p.definition.GetFinalizers(), wellknown.DeleteFinalizer)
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
	if live == nil || live.GetUID() != p.definition.GetUID() || !slices.Contains(live.GetFinalizers(), wellknown.DeleteFinalizer) {
		return "", write.ErrStale
	}
	switch spec := p.Layout.readDefinition(live); {
	case !spec.deletesNamespace:
		return "it is invalid, or its policy is no longer Delete", nil
	case spec.suspended:
		return "it is suspended", nil
	}
	if orphaned, err := p.orphaned(ctx, live); orphaned || err != nil {
		return "it was deleted with --cascade=orphan", err
	}
	if stays, err := p.definitions.CRDOutlives(ctx, live); !stays || err != nil {
		return "it was deleted with its CRD", err
	}
	return "", nil
}

func (p *pass) setFinalizers(ctx context.Context, remove []string, add ...string) error {
	before := p.definition.GetFinalizers()
	after := slices.DeleteFunc(slices.Clone(before), func(f string) bool { return slices.Contains(remove, f) })
	for _, finalizer := range add {
		if !slices.Contains(after, finalizer) {
			after = append(after, finalizer)
		}
	}
	if slices.Equal(before, after) {
		return nil
	}
	definition, err := p.writer.Patch(ctx, p.definitions, p.definition, map[string]any{"metadata": map[string]any{"finalizers": after}})
	if err == nil {
		p.definition = definition
	}
	return err
}
