package templates

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// Templates that render their own kind, or each other's, make owners that make owners.
// These bound such a tree. They stop it from growing, and remove nothing from it.
const (
	maxGenerations = 5
	maxDescendants = 500
	// recountPeriod is how often a full tree is counted again, as a deletion elsewhere in it wakes only that parent.
	recountPeriod = time.Minute
)

// A lineage is the reconcilers whose templates lead to each other's kinds, and back.
type lineage struct {
	members []*reconciler

	mu sync.Mutex // makes a count and the admission that follows it one step
	// trees has, by the UID of a root, the IDs of the owners that are below it or about to be.
	trees *cache.Expiring
}

// linkLineages finds the cycles among the kinds of owners and children.
func linkLineages(all []*reconciler) {
	for _, r := range all {
		if r.lineage != nil {
			continue
		}
		l := &lineage{trees: cache.NewExpiring()}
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
func (l *lineage) rootOf(reader *decide.Reader, obj *unstructured.Unstructured) (*unstructured.Unstructured, int, error) {
	for generations := 0; ; generations++ {
		ref := metav1.GetControllerOfNoCopy(obj)
		if generations == maxGenerations || ref == nil || obj.GetLabels()[wellknown.OwnerLabel] != string(ref.UID) {
			return obj, generations, nil
		}
		member := l.memberOf(ref.APIVersion, ref.Kind)
		if member == nil {
			return obj, generations, nil
		}
		parent, err := ownerNamed(reader, member.owners, obj.GetNamespace(), ref.Name)
		if err != nil || parent == nil || parent.GetUID() != ref.UID || parent.GetDeletionTimestamp() != nil {
			return nil, 0, err
		}
		obj = parent
	}
}

func ownerNamed(reader *decide.Reader, w *watch.Watch, namespace, name string) (*unstructured.Unstructured, error) {
	resource, err := w.Resource()
	if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		namespace = ""
	}
	if owner, err := reader.Peek(w.Metadata(), namespace, name); owner != nil || err != nil {
		return owner, err
	}
	return reader.Live(w, namespace, name) // the entry's selector may hide it
}

// collect adds the owners below obj to tree.
func (l *lineage) collect(reader *decide.Reader, obj *unstructured.Unstructured, tree sets.Set[decide.ID]) error {
	member := l.memberOf(obj.GetAPIVersion(), obj.GetKind())
	if member == nil {
		return nil
	}
	for _, w := range member.children {
		if reconcilerOf(l.members, w.Spec().Kind) == nil {
			continue
		}
		children, err := reader.PeekAll(w, "", childrenOf(member.engine.Name, string(obj.GetUID())))
		for _, child := range children {
			if id := decide.IDOf(child); err == nil && !tree.Has(id) {
				err = l.collect(reader, child, tree.Insert(id))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// admit fails if c, which does not exist, may not be created. Otherwise it keeps a place in the tree for it.
func (l *lineage) admit(reader *decide.Reader, owner *unstructured.Unstructured, c *child) error {
	if l == nil || reconcilerOf(l.members, c.watch.Spec().Kind) == nil {
		return nil
	}
	root, generations, err := l.rootOf(reader, owner)
	if err != nil {
		return err
	} else if root == nil {
		return decide.Problemf(reasonRecursionLimit, "an owner above %s is being deleted, so it gets no new children", decide.Describe(owner))
	}
	const cause = "%s is not created: the templates lead back to their own kind, and %s may have at most %d %s below it; end the recursion with knockon.dev/when or a selector"
	if generations >= maxGenerations {
		return decide.Problemf(reasonRecursionLimit, cause, decide.Describe(c.desired), decide.Describe(root), maxGenerations, "generations")
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	stored, _ := l.trees.Get(root.GetUID())
	tree, counted := stored.(sets.Set[decide.ID])
	if !counted {
		tree = sets.New[decide.ID]()
		if err := l.collect(reader, root, tree); err != nil {
			return err
		}
	}
	id := decide.IDOf(c.desired)
	grows := !tree.Has(id) && tree.Len() < maxDescendants
	if grows {
		tree.Insert(id)
	}
	if grows || !counted {
		l.trees.Set(root.GetUID(), tree, recountPeriod/2) // long enough for the new owner to reach the cache
	}
	if !tree.Has(id) {
		return decide.Problemf(reasonRecursionLimit, cause, decide.Describe(c.desired), decide.Describe(root), maxDescendants, "owners")
	}
	return nil
}
