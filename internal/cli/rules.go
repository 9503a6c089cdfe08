package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/manifests"
	"knockon.dev/knockon/schema"
)

// rules derives the RBAC from the very watches that `run` would open.
func (c *config) rules(ctx context.Context, cluster *watch.Clients, warn func(string)) ([]manifests.Rule, error) {
	builder := &rights.Builder{Cluster: cluster, Plurals: c.plurals, Warn: warn,
		ClusterScoped: append(c.clusterScoped, c.engine.Definition, c.project.Quota)}
	opened := c.newEngine(nil, nil, metrics.New()).Watches.All()
	if len(opened) == 0 {
		return nil, usageError{errNothingToDo}
	}
	for _, w := range opened {
		builder.Watch(ctx, w.Spec())
	}
	if c.projects {
		builder.Projects(ctx, c.engine.Definition, c.project.Roles)
	}
	if c.flags.leaderElect || !c.flags.set.Changed("leader-elect") {
		builder.Lease(c.flags.stateNamespace, c.flags.name)
	}
	for _, entry := range slices.Concat(c.templates, c.project.Templates) {
		builder.TemplateRoles(entry.Templates, c.engine.Namespaces)
	}
	for _, kind := range c.pruneKinds {
		builder.Pruning(ctx, kind, c.engine.Namespaces)
	}
	for _, kind := range c.recordedKinds(ctx, cluster) {
		if !slices.ContainsFunc(opened, func(w *watch.Watch) bool { return w.Spec().Manager != "" && w.Spec().Kind.SameKind(kind) }) {
			warn(fmt.Sprintf("%s has left the templates, but children of that kind remain; the rights to prune them are included", kind))
			builder.Pruning(ctx, kind, c.engine.Namespaces)
		}
	}
	return builder.Rules()
}

// recordedKinds asks the cluster, if there is one, of which kinds the install
// has made children so far. Those that have left the templates must still be pruned.
func (c *config) recordedKinds(ctx context.Context, cluster *watch.Clients) []schema.KindRef {
	if cluster == nil || c.file == nil {
		return nil
	}
	var ledgers []schema.KindRef
	for _, entry := range c.templates {
		ledgers = append(ledgers, entry.Kind)
	}
	if c.projects {
		ledgers = append(ledgers, schema.MustParseKind("Namespace"))
	}
	recorded := sets.New[schema.KindRef]()
	set := watch.NewSet(cluster, nil)
	for _, ledger := range ledgers {
		owners, _ := set.ListOnce(ctx, watch.Spec{Kind: ledger, Namespaces: c.engine.Namespaces, Content: watch.Metadata}).List(ctx, "", labels.Everything())
		for _, owner := range owners {
			recorded.Insert(templates.RecordedKinds(c.flags.name, owner)...)
		}
	}
	kinds := slices.SortedFunc(maps.Keys(recorded), func(a, b schema.KindRef) int { return strings.Compare(a.String(), b.String()) })
	// Tenants can edit the annotation, so a kind counts only if it is served and the install really has such children.
	if served, err := set.ServedKinds(ctx); err == nil {
		kinds = slices.DeleteFunc(kinds, func(kind schema.KindRef) bool { return kind.Version != "" || !served(kind.GroupKind()) })
	}
	return slices.DeleteFunc(kinds, func(kind schema.KindRef) bool {
		spec := watch.Spec{Kind: kind, Namespaces: c.engine.Namespaces, Labels: templates.ChildSelector(c.flags.name), Content: watch.Metadata}
		return len(set.ListOnce(ctx, spec).Keys()) == 0
	})
}
