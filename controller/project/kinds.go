package project

import (
	"slices"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// kinds are the watches of the project controller. Children are watched whatever
// their labels, so a stranger's object and a stripped label are seen for what they are.
type kinds struct {
	definitions, quotas                     *watch.Watch
	namespaces, resourceQuotas, limitRanges *watch.Watch
	roleBindings                            *watch.Watch
	groups                                  *watch.Watch // nil with GroupsNone
	external                                []*watch.Watch
}

func openKinds(engine *controller.Engine, options Options) kinds {
	open := engine.Watches.Open
	child := func(kind schema.KindRef, verbs ...string) watch.Spec {
		return watch.Spec{Kind: kind, Trim: new(compactor).trim, Verbs: slices.Concat([]string{"create", "patch", "delete"}, verbs)}
	}
	k := kinds{
		definitions: open(watch.Spec{
			Kind: engine.Definition, Reads: options.Layout.reads(inDefinition), FieldsStay: engine.Definition.SameKind(DefinitionKind),
			Verbs: []string{"get", "patch"}, WritesStatus: true, RecordsEvents: true,
		}),
		quotas: open(watch.Spec{
			Kind: options.Quota, Reads: options.Layout.reads(inQuota), FieldsStay: options.Quota.SameKind(QuotaKind),
			WritesStatus: true, RecordsEvents: true,
		}),
		namespaces:     open(child(schema.MustParseKind("Namespace"))),
		resourceQuotas: open(child(schema.MustParseKind("ResourceQuota"))),
		limitRanges:    open(child(schema.MustParseKind("LimitRange"))),
		roleBindings:   open(child(schema.MustParseKind("RoleBinding"), "get")),
		external:       openExternal(engine, options.Watched),
	}
	if options.Groups != GroupsNone {
		spec := child(GroupKind)
		spec.Optional = options.Groups == GroupsAuto
		k.groups = open(spec)
	}
	return k
}
