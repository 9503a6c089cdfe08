package templates

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Action renders templates.
type Action struct {
	// HasFile is set if the install has a watches file, even an empty one.
	HasFile bool
	// PruneKinds have left the templates, but may still have children.
	PruneKinds []schema.KindRef
}

// Keys are templates and status.
func (Action) Keys() []watches.Key { return []watches.Key{watches.TemplatesKey, watches.StatusKey} }

// Add leaves the templates of project definitions to the project reconciler.
func (Action) Add(engine *controller.Engine, entries []*watches.Entry) {
	Add(engine, slices.DeleteFunc(slices.Clone(entries), func(e *watches.Entry) bool { return e.Kind.SameKind(engine.Definition) }))
}

// Explain adds nothing to an owner's Ready condition.
func (Action) Explain(*unstructured.Unstructured) string { return "" }

// Rights are those to create the roles among the templates, and to prune kinds that are no longer watched.
func (a Action) Rights(ctx context.Context, b *rights.Builder, engine *controller.Engine, entries []*watches.Entry) {
	for _, entry := range entries {
		b.TemplateRoles(entry.Templates, engine.Namespaces)
	}
	for _, kind := range a.PruneKinds {
		b.Pruning(ctx, kind, engine.Namespaces)
	}
	if b.Cluster == nil || !a.HasFile {
		return
	}
	for _, kind := range existingChildKinds(ctx, watch.NewSet(b.Cluster, nil), engine, entries) {
		if !slices.ContainsFunc(engine.Watches.All(), func(w *watch.Watch) bool { return w.Spec().Manager != "" && w.Spec().Kind.SameKind(kind) }) {
			b.Warn(fmt.Sprintf("%s has left the templates, but children of that kind remain; the rights to prune them are included", kind))
			b.Pruning(ctx, kind, engine.Namespaces)
		}
	}
}

// existingChildKinds asks the cluster of which kinds the install has children.
func existingChildKinds(ctx context.Context, cluster *watch.Set, engine *controller.Engine, entries []*watches.Entry) []schema.KindRef {
	var ownerKinds []schema.KindRef
	for _, entry := range entries {
		if entry.Renders && !entry.Kind.SameKind(engine.Definition) {
			ownerKinds = append(ownerKinds, entry.Kind)
		}
	}
	if engine.Has(Role, engine.Definition) {
		ownerKinds = append(ownerKinds, namespaceKind) // where a project lists its children's kinds
	}
	recorded := sets.New[schema.KindRef]()
	for _, kind := range ownerKinds {
		owners, _ := cluster.ListOnce(ctx, watch.Spec{Kind: kind, Namespaces: engine.Namespaces, Content: watch.Metadata}).List(ctx, "", labels.Everything())
		for _, owner := range owners {
			recorded.Insert(RecordedKinds(engine.Name, owner)...)
		}
	}
	kinds := slices.SortedFunc(maps.Keys(recorded), func(a, b schema.KindRef) int { return strings.Compare(a.String(), b.String()) })
	// Tenants can edit the annotation, so a kind counts only if it is served and the install really has such children.
	if served, err := cluster.ServedKinds(ctx); err == nil {
		kinds = slices.DeleteFunc(kinds, func(kind schema.KindRef) bool { return kind.Version != "" || !served(kind.GroupKind()) })
	}
	return slices.DeleteFunc(kinds, func(kind schema.KindRef) bool {
		spec := watch.Spec{Kind: kind, Namespaces: engine.Namespaces, Labels: ChildSelector(engine.Name), Content: watch.Metadata}
		return len(cluster.ListOnce(ctx, spec).Keys()) == 0
	})
}
