package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/decide"
)

// A Limit is one number of a ResourceQuota or LimitRange.
type Limit struct {
	Kind string `json:"kind"`
	// Scope is what a quota counts, if not everything, or a range's type and bound, as in "Container max".
	Scope    string `json:"scope,omitempty"`
	Resource string `json:"resource"`
}

// A LimitChange is a limit that would move. Old or New is empty for no limit.
type LimitChange struct {
	Limit
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

// An Excess is a resource of which a project already uses more than its new limit.
type Excess struct {
	Resource string `json:"resource"`
	Used     string `json:"used"`
	Limit    string `json:"limit"`
}

type amounts map[Limit]*resource.Quantity

func (c comparison) limits() []LimitChange {
	now, anyway, planned := c.amounts(c.now), c.amounts(c.anyway), c.amounts(c.planned)
	var changes []LimitChange
	for limit := range sets.KeySet(now).Union(sets.KeySet(planned)) {
		if !same(planned[limit], now[limit]) && !same(planned[limit], anyway[limit]) {
			changes = append(changes, LimitChange{Limit: limit, Old: spell(now[limit]), New: spell(planned[limit])})
		}
	}
	slices.SortFunc(changes, func(a, b LimitChange) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Resource, b.Resource))
	})
	return changes
}

// amounts returns the limits of the project's objects and of those that they
// replace, so a limit that only moves into another object is no change.
func (c comparison) amounts(w world) amounts {
	found := amounts{}
	for _, obj := range slices.Concat(w.list(resourceQuotaKind, c.project), w.list(limitRangeKind, c.project)) {
		if _, touched := c.planned.written[decide.IDOf(obj)]; !touched && project.NameOf(obj) != c.project {
			continue
		}
		spec := asMap(obj.Object["spec"])
		found.add(Limit{Kind: obj.GetKind(), Scope: scopeOf(obj)}, spec["hard"])
		items, _ := spec["limits"].([]any)
		for _, item := range items {
			for bound, values := range asMap(item) {
				found.add(Limit{Kind: obj.GetKind(), Scope: fmt.Sprint(asMap(item)["type"], " ", bound)}, values)
			}
		}
	}
	return found
}

// add keeps the stricter of two values for one limit.
func (a amounts) add(limit Limit, values any) {
	stricter := -1
	if strings.HasSuffix(limit.Scope, " min") {
		stricter = 1
	}
	for name, value := range asMap(values) {
		limit.Resource = name
		if quantity, err := resource.ParseQuantity(fmt.Sprint(value)); err == nil && (a[limit] == nil || quantity.Cmp(*a[limit]) == stricter) {
			a[limit] = &quantity
		}
	}
}

// scopeOf says which objects a quota counts, in the same words however it is spelt.
func scopeOf(quota *unstructured.Unstructured) string {
	scopes, _, _ := unstructured.NestedStringSlice(quota.Object, "spec", "scopes")
	expressions, _ := asMap(asMap(quota.Object["spec"])["scopeSelector"])["matchExpressions"].([]any)
	for _, item := range expressions {
		scope, operator := fmt.Sprint(asMap(item)["scopeName"]), asMap(item)["operator"]
		if values, _, _ := unstructured.NestedStringSlice(asMap(item), "values"); operator != "Exists" {
			scope += fmt.Sprintf(" %s (%s)", operator, strings.Join(slices.Sorted(slices.Values(values)), ", "))
		}
		scopes = append(scopes, scope)
	}
	return strings.Join(sets.List(sets.New(scopes...)), ", ")
}

func same(a, b *resource.Quantity) bool {
	return a == b || a != nil && b != nil && a.Equal(*b)
}

func spell(quantity *resource.Quantity) string {
	if quantity == nil {
		return ""
	}
	return quantity.String()
}

// measure holds each new limit against what is in use. It lists the quotas again, as a cache holds no status.
func (p *Planner) measure(ctx context.Context, c *cluster, projects []Project) error {
	if !slices.ContainsFunc(projects, func(p Project) bool { return len(p.Limits) > 0 }) {
		return nil
	}
	kind, err := p.watchOf(resourceQuotaKind).Resource()
	if err != nil {
		return err
	}
	quotas, err := p.listLive(ctx, kind)
	if err != nil {
		return err
	}
	used := usageOf(quotas)
	for i := range projects {
		name := projects[i].Name
		// Nothing runs yet in a namespace that is still to be made.
		if c.after(nil).get(decide.ID{GroupKind: namespaceKind.GroupKind(), Key: types.NamespacedName{Name: name}}) != nil {
			projects[i].measure(used[name])
		}
	}
	return nil
}

// usageOf returns, by namespace, what any quota there has counted.
func usageOf(quotas []*unstructured.Unstructured) map[string]amounts {
	byNamespace := map[string]amounts{}
	for _, quota := range quotas {
		counted := amounts{}
		counted.add(Limit{Kind: resourceQuotaKind.Name, Scope: scopeOf(quota)}, asMap(quota.Object["status"])["used"])
		maps.Copy(counted, byNamespace[quota.GetNamespace()])
		byNamespace[quota.GetNamespace()] = counted
	}
	return byNamespace
}

func (p *Project) measure(usage amounts) {
	for _, change := range p.Limits {
		limit, err := resource.ParseQuantity(change.New)
		if change.Kind != resourceQuotaKind.Name || err != nil {
			continue
		}
		alias := change.Limit
		alias.Resource = aliasOf(change.Resource)
		switch used := cmp.Or(usage[change.Limit], usage[alias]); {
		case used == nil:
			p.Unmeasured = append(p.Unmeasured, change.Resource)
		case used.Cmp(limit) > 0:
			p.OverLimit = append(p.OverLimit, Excess{Resource: change.Resource, Used: used.String(), Limit: change.New})
		}
	}
}

// aliasOf returns the other name under which a quota counts the same thing, or "".
func aliasOf(name string) string {
	for prefix, names := range map[string][]string{
		"requests.": {"cpu", "memory", "ephemeral-storage"},
		"count/":    {"configmaps", "persistentvolumeclaims", "replicationcontrollers", "resourcequotas", "secrets", "services"},
	} {
		switch short, long := strings.CutPrefix(name, prefix); {
		case !slices.Contains(names, short):
		case long:
			return short
		default:
			return prefix + name
		}
	}
	return ""
}
