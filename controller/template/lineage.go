package template

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// Templates that render their own kind, or each other's, make owners that make owners.
// These bound such a tree. They stop it from growing, and remove nothing from it.
const (
	maxGenerations = 5
	maxDescendants = 500
	// roomPoll is how often a full tree is counted again, as a deletion elsewhere in it wakes only that parent.
	roomPoll = time.Minute
)

// A lineage is the reconcilers whose templates lead to each other's kinds, and back.
type lineage struct {
	members []*reconciler
	// growing is held from the count of a tree until its new members exist.
	growing sync.Mutex
	// full holds the UIDs of roots whose trees were found full a moment ago, as each leaf would count them again.
	full *cache.Expiring
}

// linkLineages finds the cycles among the kinds of owners and children.
func linkLineages(all []*reconciler) {
	for _, r := range all {
		if r.lineage != nil {
			continue
		}
		l := &lineage{full: cache.NewExpiring()}
		for _, other := range r.leadsTo(all) {
			if slices.Contains(other.leadsTo(all), r) {
				l.members, other.lineage = append(l.members, other), l
			}
		}
	}
}

// leadsTo returns the reconcilers of r's children, of their children, and so on.
func (r *reconciler) leadsTo(all []*reconciler) []*reconciler {
	var reached []*reconciler
	for pending := []*reconciler{r}; len(pending) > 0; pending = pending[1:] {
		for _, w := range pending[0].children {
			if next := reconcilerOf(all, w.Spec().Kind); next != nil && !slices.Contains(reached, next) {
				reached, pending = append(reached, next), append(pending, next)
			}
		}
	}
	return reached
}

func reconcilerOf(all []*reconciler, kind schema.KindRef) *reconciler {
	for _, r := range all {
		if r.owners.Spec().Kind.SameKind(kind) {
			return r
		}
	}
	return nil
}

func (l *lineage) memberOf(apiVersion, kind string) *reconciler {
	ref, _ := schema.KindOf(apiVersion, kind) // the zero kind is nobody's
	return reconcilerOf(l.members, ref)
}

// rootOf returns the owner at the top of obj's tree, and the number of generations between them.
// It is nil if an ancestor is gone or going: the garbage collector is then taking the tree down.
func (l *lineage) rootOf(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, int, error) {
	for generations := 0; ; generations++ {
		ref := metav1.GetControllerOfNoCopy(obj)
		if generations == maxGenerations || ref == nil || obj.GetLabels()[wellknown.OwnerLabel] != string(ref.UID) {
			return obj, generations, nil
		}
		member := l.memberOf(ref.APIVersion, ref.Kind)
		if member == nil {
			return obj, generations, nil
		}
		parent, err := ownerNamed(ctx, member.owners, obj.GetNamespace(), ref.Name)
		if err != nil || parent == nil || parent.GetUID() != ref.UID || parent.GetDeletionTimestamp() != nil {
			return nil, 0, err
		}
		obj = parent
	}
}

func ownerNamed(ctx context.Context, w *watch.Watch, namespace, name string) (*unstructured.Unstructured, error) {
	resource, err := w.Resource()
	if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		namespace = ""
	}
	if owner, err := w.Metadata().Get(ctx, namespace, name); owner != nil || err != nil {
		return owner, err
	}
	return w.Live(ctx, namespace, name) // the entry's selector may hide it
}

// descendants counts the owners below obj.
func (l *lineage) descendants(ctx context.Context, obj *unstructured.Unstructured, generations int) (int, error) {
	member, count := l.memberOf(obj.GetAPIVersion(), obj.GetKind()), 0
	if member == nil || generations == 0 {
		return 0, nil
	}
	for _, w := range member.children {
		if reconcilerOf(l.members, w.Spec().Kind) == nil {
			continue
		}
		children, err := w.List(ctx, "", childrenOf(member.engine.Name, string(obj.GetUID())))
		if err != nil {
			return 0, err
		}
		for _, child := range children {
			below, err := l.descendants(ctx, child, generations-1)
			if err != nil {
				return 0, err
			}
			count += 1 + below
		}
	}
	return count, nil
}

// A growth is the new owners that one Apply adds to a tree.
type growth struct {
	*Rendering
	counted bool
	err     error
	root    *unstructured.Unstructured
	// generation is the owner's own, and size is that of the whole tree.
	generation, size int
}

// admit reports whether c, which does not exist, may be created. A limit becomes the Setback.
func (g *growth) admit(ctx context.Context, c *child) (bool, error) {
	l := g.set.lineage
	if l == nil || reconcilerOf(l.members, c.watch.Spec().Kind) == nil {
		return true, nil
	}
	if !g.counted {
		l.growing.Lock()
		g.counted, g.err = true, g.count(ctx)
	}
	const cause = "%s is not created: the templates lead back to their own kind, and %s may have at most %d %s below it; end the recursion with knockon.dev/when or a selector"
	var limit error
	switch {
	case g.err != nil:
		return false, g.err
	case g.generation >= maxGenerations:
		limit = controller.Problemf(reasonRecursionLimit, cause, controller.Describe(c.desired), controller.Describe(g.root), maxGenerations, "generations")
	case g.size >= maxDescendants:
		limit = controller.Problemf(reasonRecursionLimit, cause, controller.Describe(c.desired), controller.Describe(g.root), maxDescendants, "owners")
		g.repeatWithin(roomPoll)
	default:
		g.size++
	}
	g.Setback = controller.Gravest(g.Setback, limit)
	return limit == nil, nil
}

func (g *growth) count(ctx context.Context) (err error) {
	if g.root, g.generation, err = g.set.lineage.rootOf(ctx, g.owner.Object); err != nil {
		return err
	} else if g.root == nil {
		return controller.Problemf(reasonRecursionLimit, "an owner above %s is being deleted, so it gets no new children", controller.Describe(g.owner.Object))
	}
	l := g.set.lineage
	if _, full := l.full.Get(g.root.GetUID()); full || g.generation >= maxGenerations {
		g.size = maxDescendants
		return nil
	}
	if g.size, err = l.descendants(ctx, g.root, maxGenerations); g.size >= maxDescendants {
		l.full.Set(g.root.GetUID(), nil, roomPoll/2)
	}
	return err
}

func (g *growth) end() {
	if g.counted {
		g.set.lineage.growing.Unlock()
	}
}
