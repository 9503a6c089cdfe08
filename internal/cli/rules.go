package cli

import (
	"context"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/manifests"
	"knockon.dev/knockon/schema"
)

// rules derives the RBAC from the very watches that `run` would open.
func (c *config) rules(ctx context.Context, cluster *watch.Clients, warn func(string)) ([]manifests.Rule, error) {
	builder := &rights.Builder{Cluster: cluster, Plurals: c.plurals, Warn: warn,
		ClusterScoped: append(c.clusterScoped, c.engine.Definition, c.project.Quota),
		Known:         map[schema.KindRef]string{project.DefinitionKind: "projectdefinitions", project.QuotaKind: "projectquotas", project.GroupKind: "groups"}}
	engine := c.newEngine(nil, nil, metrics.New())
	opened := engine.Watches.All()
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
	for _, a := range c.actions {
		a.Rights(ctx, builder, engine, c.entries)
	}
	return builder.Rules()
}
