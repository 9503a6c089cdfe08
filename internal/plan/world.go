package plan

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

var (
	namespaceKind     = schema.MustParseKind("Namespace")
	resourceQuotaKind = schema.MustParseKind("ResourceQuota")
	limitRangeKind    = schema.MustParseKind("LimitRange")
	roleBindingKind   = schema.MustParseKind("RoleBinding")
)

// objects holds nil for one that is deleted.
type objects map[decide.ID]*unstructured.Unstructured

// A cluster is the objects that set limits and give access, as they are now.
type cluster struct {
	// byNamespace has Namespaces and Groups under "".
	byNamespace map[string]objects
	// boundIn gives the namespaces in which a group is bound.
	boundIn map[string]sets.Set[string]
}

func (p *Planner) readCluster(ctx context.Context) (*cluster, error) {
	c := &cluster{byNamespace: map[string]objects{}, boundIn: map[string]sets.Set[string]{}}
	for _, kind := range []schema.KindRef{namespaceKind, resourceQuotaKind, limitRangeKind, roleBindingKind, project.GroupKind} {
		w := p.watchOf(kind)
		if w == nil || w.State() == watch.Absent {
			continue
		}
		found, err := w.List(ctx, "", labels.Everything())
		if err != nil {
			return nil, err
		}
		for _, obj := range found {
			c.add(obj)
		}
	}
	return c, nil
}

func (c *cluster) add(obj *unstructured.Unstructured) {
	namespace := obj.GetNamespace()
	if c.byNamespace[namespace] == nil {
		c.byNamespace[namespace] = objects{}
	}
	c.byNamespace[namespace][decide.IDOf(obj)] = obj
	for _, s := range subjectsOf(obj) {
		if s.Kind == "Group" {
			c.boundIn[s.Name] = sets.New(namespace).Union(c.boundIn[s.Name])
		}
	}
}

// A world is the cluster after some writes.
type world struct {
	*cluster
	written objects
}

func (c *cluster) after(writes []write.Change) world {
	w := world{cluster: c, written: objects{}}
	for _, change := range writes {
		w.written[decide.IDOf(cmp.Or(change.After, change.Before))] = change.After
	}
	return w
}

func (w world) get(id decide.ID) *unstructured.Unstructured {
	if obj, written := w.written[id]; written {
		return obj
	}
	return w.byNamespace[id.Key.Namespace][id]
}

// list returns the objects of a kind in a namespace, sorted by name.
func (w world) list(kind schema.KindRef, namespace string) []*unstructured.Unstructured {
	all := objects{}
	maps.Copy(all, w.byNamespace[namespace])
	maps.Copy(all, w.written)
	maps.DeleteFunc(all, func(id decide.ID, obj *unstructured.Unstructured) bool {
		return obj == nil || id.GroupKind != kind.GroupKind() || id.Key.Namespace != namespace
	})
	return slices.SortedFunc(maps.Values(all), func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// A comparison is one project three ways. Something changes if it would be
// neither as it is now nor as the operator would make it anyway.
type comparison struct {
	project              string
	now, anyway, planned world
}

func (c *cluster) compare(name string, anyway, planned controller.Forecast) Project {
	three := comparison{project: name, now: c.after(nil), anyway: c.after(anyway.Writes), planned: c.after(planned.Writes)}
	changed := Project{Name: name, Limits: three.limits(), Objects: three.objects(planned)}
	changed.Gains, changed.Loses = three.access()
	return changed
}

// objects returns what would happen to each object, in the order of writing.
func (c comparison) objects(planned controller.Forecast) []ObjectChange {
	var changes []ObjectChange
	seen := sets.New(decide.IDOf(planned.Object))
	for _, first := range planned.Writes {
		id := decide.IDOf(cmp.Or(first.After, first.Before))
		after := c.planned.written[id]
		if anyway, written := c.anyway.written[id]; seen.Has(id) || written && reflect.DeepEqual(anyway, after) {
			continue
		}
		seen.Insert(id)
		change := ObjectChange{Action: update, Kind: id.Kind, Namespace: id.Key.Namespace, Name: id.Key.Name}
		switch {
		case after == nil:
			change.Action = remove
		case first.Before == nil:
			change.Action = create
		case first.After == nil:
			change.Action = replace
		case id.GroupKind == namespaceKind.GroupKind():
			change.Fields = slices.DeleteFunc(changedFields(authored(first.Before), authored(after)), isBookkeeping)
		}
		changes = append(changes, change)
	}
	return changes
}

func isBookkeeping(field string) bool {
	return strings.HasPrefix(field, `metadata.annotations["`+wellknown.Prefix)
}
