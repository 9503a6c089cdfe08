// Package rights derives RBAC from what an operator's reconcilers declare.
package rights

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/manifests"
	"knockon.dev/knockon/schema"
)

const rbacGroup = "rbac.authorization.k8s.io"

// ErrUnknownKind is a kind whose plural nobody could tell.
var ErrUnknownKind = errors.New("unknown kind")

// A Builder collects rules.
type Builder struct {
	// Cluster may be nil. It is asked only about kinds that are not built in.
	Cluster *watch.Clients
	// Known has the plurals of the cluster-scoped kinds, beside Kubernetes' own, that need no cluster to resolve.
	Known map[schema.KindRef]string
	// Plurals are the user's word on kinds that the cluster does not serve.
	Plurals map[schema.KindRef]string
	// ClusterScoped are those of them that have no namespace.
	ClusterScoped []schema.KindRef
	// Warn is told of rights that cannot be derived.
	Warn func(message string)

	rules []manifests.Rule
	errs  []error
}

// Rules returns what was collected, unmerged.
func (b *Builder) Rules() ([]manifests.Rule, error) {
	return b.rules, errors.Join(b.errs...)
}

// Watch adds the rights for one watch and the writes that go with it.
func (b *Builder) Watch(ctx context.Context, spec watch.Spec) {
	resource, ok := b.resolve(ctx, spec.Kind)
	if !ok {
		return
	}
	rule := manifests.Rule{Group: resource.Group, Resource: resource.Plural, Names: spec.Names, Verbs: spec.AllVerbs()}
	if spec.Names != nil && len(spec.Names) == 0 {
		return // a rule with no names would cover all
	}
	b.add(resource, spec.Namespaces, rule)

	if _, builtin := schema.Builtin(spec.Kind); spec.WritesStatus && !builtin {
		rule.Verbs = []string{"patch"}
		if resource.Group+"/" != wellknown.Prefix {
			b.add(resource, spec.Namespaces, rule) // somebody else's CRD may have no status subresource, now or later
		}
		rule.Resource += "/status"
		b.add(resource, spec.Namespaces, rule)
	}
	if spec.RecordsEvents {
		events, namespaces := manifests.Rule{Resource: "events", Verbs: []string{"create", "patch"}}, spec.Namespaces
		if !resource.Namespaced {
			namespaces = []string{"default"} // where the Events of cluster-scoped objects go
		}
		b.add(schema.Resource{Namespaced: true}, namespaces, events)
	}
}

// Projects adds what the project controller needs beyond its watches.
func (b *Builder) Projects(ctx context.Context, definition schema.KindRef, roles map[string]string) {
	for _, level := range slices.Sorted(maps.Keys(roles)) {
		b.rules = append(b.rules, bind("", "clusterroles", roles[level]),
			manifests.Rule{Group: rbacGroup, Resource: "clusterroles", Names: []string{roles[level]}, Verbs: []string{"get"}})
	}
	if resource, ok := b.resolve(ctx, definition); ok {
		b.rules = append(b.rules, manifests.Rule{
			Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Names: []string{resource.GVR().GroupResource().String()}, Verbs: []string{"get"},
		})
	}
}

// Lease adds the rights for leader election.
func (b *Builder) Lease(namespace, name string) {
	b.rules = append(b.rules,
		manifests.Rule{Namespace: namespace, Group: "coordination.k8s.io", Resource: "leases", Verbs: []string{"create"}},
		manifests.Rule{Namespace: namespace, Group: "coordination.k8s.io", Resource: "leases", Names: []string{name}, Verbs: []string{"get", "update"}},
	)
}

// Pruning adds the rights to prune children of a kind that has left the templates.
func (b *Builder) Pruning(ctx context.Context, kind schema.KindRef, namespaces []string) {
	if resource, ok := b.resolve(ctx, kind); ok {
		b.add(resource, namespaces, manifests.Rule{Group: resource.Group, Resource: resource.Plural, Verbs: []string{"list", "delete"}})
	}
}

func (b *Builder) add(resource schema.Resource, namespaces []string, rule manifests.Rule) {
	if namespaces == nil || !resource.Namespaced {
		namespaces = []string{""}
	}
	for _, rule.Namespace = range namespaces {
		b.rules = append(b.rules, rule)
	}
}

func bind(namespace, resource, name string) manifests.Rule {
	return manifests.Rule{Namespace: namespace, Group: rbacGroup, Resource: resource, Names: []string{name}, Verbs: []string{"bind"}}
}

func (b *Builder) resolve(ctx context.Context, kind schema.KindRef) (schema.Resource, bool) {
	if resource, ok := schema.Builtin(kind); ok {
		return resource, true
	}
	for ref, plural := range b.Known {
		if ref.SameKind(kind) && !kind.AnyGroup {
			return schema.Resource{Group: ref.Group, Plural: plural}, true
		}
	}
	why := "there is no cluster to ask"
	if b.Cluster != nil {
		served, err := b.Cluster.Discover(ctx, kind)
		if err == nil {
			return served[0], true
		}
		if why = "the cluster does not serve it"; watch.StateOf(err) != watch.Absent {
			why = "the cluster could not be asked: " + err.Error()
		}
	}
	namespaced := !slices.ContainsFunc(b.ClusterScoped, kind.SameKind)
	for ref, plural := range b.Plurals {
		if ref.SameKind(kind) && !ref.AnyGroup {
			return schema.Resource{Group: ref.Group, Plural: plural, Namespaced: namespaced}, true
		}
	}
	if !kind.AnyGroup && kind.Name == strings.ToLower(kind.Name) && strings.HasSuffix(kind.Name, "s") {
		return schema.Resource{Group: kind.Group, Plural: kind.Name, Namespaced: namespaced}, true
	}

	name := kind.GroupKind().String()
	if kind.AnyGroup {
		name += ".GROUP"
	}
	err := fmt.Errorf("%w %s (%s); give its plural with --plural %s=PLURAL, followed by \",cluster\" if it has no namespace", ErrUnknownKind, kind, why, name)
	if !slices.ContainsFunc(b.errs, func(earlier error) bool { return earlier.Error() == err.Error() }) {
		b.errs = append(b.errs, err)
	}
	return schema.Resource{}, false
}
