package templates

import (
	"cmp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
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

// A lineage is the reconcilers of all templates, which may lead to each other's kinds.
type lineage struct {
	engine  *controller.Engine
	members []*reconciler

	mu sync.Mutex // makes a count and the admission that follows it one step
	// trees has, by the UID of a root, the IDs of the owners that are below it or about to be.
	trees *cache.Expiring
}

var namespaceKind = schema.MustParseKind("Namespace")

// memberFor returns the reconciler that a new object of the kind brings to work, or nil. A definition does so through its namespace.
func (l *lineage) memberFor(kind schema.KindRef) *reconciler {
	if kind.SameKind(l.engine.Definition) {
		kind = namespaceKind
	}
	for _, r := range l.members {
		// An entry may give a short name, which only the server can match to a kind.
		if served, _ := r.owners.Resource(); r.owners.Spec().Kind.SameKind(kind) || served.GVK().GroupKind() == kind.GroupKind() {
			return r
		}
	}
	return nil
}

// leadsTo reports whether children of a kind are owners whose templates are, or in the end render owners for, the given ones.
func (l *lineage) leadsTo(kind schema.KindRef, goal *Set) bool {
	reached := sets.New[*reconciler](nil)
	for pending := []schema.KindRef{kind}; len(pending) > 0; pending = pending[1:] {
		if r := l.memberFor(pending[0]); !reached.Has(r) {
			if reached.Insert(r); r.Set == goal {
				return true
			}
			for _, w := range r.children {
				pending = append(pending, w.Spec().Kind)
			}
		}
	}
	return false
}

func kindOf(apiVersion, kind string) schema.KindRef {
	ref, _ := schema.KindOf(apiVersion, kind) // the zero kind is nobody's
	return ref
}

// rootOf returns the owner at the top of obj's tree, and the number of generations between them.
// It is nil if an ancestor is gone or going: the garbage collector is then taking the tree down.
func (l *lineage) rootOf(reader *decide.Reader, obj *unstructured.Unstructured) (*unstructured.Unstructured, int, error) {
	for generations := 0; ; generations++ {
		kind, child := kindOf(obj.GetAPIVersion(), obj.GetKind()), obj
		if kind.SameKind(namespaceKind) {
			child = cmp.Or(l.renderedDefinition(reader, obj.GetLabels()[wellknown.ProjectLabel]), obj)
		}
		ref := metav1.GetControllerOfNoCopy(child)
		if generations == maxGenerations || ref == nil || child.GetLabels()[wellknown.OwnerLabel] != string(ref.UID) {
			return obj, generations, nil
		}
		above := l.memberFor(kindOf(ref.APIVersion, ref.Kind))
		if above == nil || !l.leadsTo(kind, above.Set) {
			return obj, generations, nil
		}
		parent, err := ownerNamed(reader, above.owners, obj.GetNamespace(), ref.Name)
		if err != nil || parent == nil || parent.GetUID() != ref.UID || parent.GetDeletionTimestamp() != nil {
			return nil, 0, err
		}
		obj = parent
	}
}

// renderedDefinition returns the definition of that name if a template has made it, or nil.
func (l *lineage) renderedDefinition(reader *decide.Reader, name string) *unstructured.Unstructured {
	for _, r := range l.members {
		for _, w := range r.children {
			if definition, _ := reader.Peek(w, "", name); definition != nil && w.Spec().Kind.SameKind(l.engine.Definition) {
				return definition
			}
		}
	}
	return nil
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

// collect adds to tree the owners below obj that lead back to the given templates.
func (l *lineage) collect(reader *decide.Reader, obj *unstructured.Unstructured, cycle *Set, tree sets.Set[decide.ID]) error {
	kind := kindOf(obj.GetAPIVersion(), obj.GetKind())
	member := l.memberFor(kind)
	if member == nil {
		return nil // its kind has just become unavailable
	} else if kind.SameKind(l.engine.Definition) {
		if obj, _ = reader.Peek(member.owners.Metadata(), "", obj.GetName()); obj == nil {
			return nil
		}
	}
	for _, w := range member.children {
		if !l.leadsTo(w.Spec().Kind, cycle) {
			continue
		}
		children, err := reader.PeekAll(w, "", childrenOf(l.engine.Name, string(obj.GetUID())))
		for _, child := range children {
			if id := decide.IDOf(child); err == nil && !tree.Has(id) {
				err = l.collect(reader, child, cycle, tree.Insert(id))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// admit fails if c, a child from those templates that does not exist, may not be created. Otherwise it keeps a place in the tree for it.
func (l *lineage) admit(reader *decide.Reader, from *Set, owner *unstructured.Unstructured, c *child) error {
	if l == nil || !l.leadsTo(c.watch.Spec().Kind, from) {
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
		if err := l.collect(reader, root, from, tree); err != nil {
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
