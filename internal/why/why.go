// Package why shows an object among those that it depends on and those that depend on it.
//
// It has every reconciler decide once over a snapshot, on an engine that cannot write. The purpose
// of each read says how two objects are linked, and what a pass would write is overdue.
package why

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// A Target is the object asked about. Namespace is ignored for a cluster-scoped kind.
type Target struct {
	Kind            schema.KindRef
	Namespace, Name string
}

// Explain returns the tree around target, and warnings about what it may lack.
func Explain(ctx context.Context, engine *controller.Engine, actions []action.Action, target Target) (*Node, []string, error) {
	g := newGraph(engine)
	id, err := g.addTarget(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	engine.Watches.Snapshot(ctx)
	forecasts, err := engine.Forecast(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range forecasts {
		g.add(ctx, f)
	}
	g.explainActions(actions)

	tree, warnings := g.tree(id), unreadKinds(engine)
	if len(tree.DependsOn)+len(tree.Dependents) == 0 {
		if tree.State == stateMissing {
			return nil, warnings, fmt.Errorf("%s does not exist, and nothing waits for it", tree.title())
		}
		warnings = append(warnings, "nothing is linked to it under these flags; give those that the operator runs with, such as --config or --restarts")
	}
	return tree, warnings, nil
}

// addTarget reads the target by itself, as no reconciler need watch its kind.
func (g *graph) addTarget(ctx context.Context, target Target) (decide.ID, error) {
	w := g.engine.Watches.ListOnce(ctx, watch.Spec{
		Kind: target.Kind, Namespaces: []string{target.Namespace}, Names: []string{target.Name}, Content: controller.ContentFor(target.Kind, nil, nil),
	})
	resource, err := w.Resource()
	if err != nil {
		return decide.ID{}, fmt.Errorf("kind %s: %s", target.Kind, whyUnread(w))
	}
	id := decide.ID{GroupKind: resource.GVK().GroupKind(), Key: types.NamespacedName{Name: target.Name}}
	if resource.Namespaced {
		id.Key.Namespace = target.Namespace
	}
	g.vertex(id).object, err = w.Get(ctx, id.Key.Namespace, id.Key.Name)
	return id, err
}

func unreadKinds(engine *controller.Engine) []string {
	var warnings []string
	for _, w := range slices.Concat(engine.Watches.All(), engine.Watches.OnDemand()) {
		spec := w.Spec()
		if w.State() != watch.Synced && (w.State() != watch.Absent || !spec.Optional) && !spec.OwnState {
			warnings = append(warnings, fmt.Sprintf("links through kind %s may be missing: %s", spec.Kind, whyUnread(w)))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
