package templates

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A Rendering is everything that one owner should have. Making one changes nothing.
type Rendering struct {
	// Status holds the entries' own status fields.
	Status map[string]any
	// Period is the shortest reconcilePeriod, or 0.
	Period time.Duration

	set      *Set
	owner    Owner
	reader   *decide.Reader
	children []*child
	byID     map[decide.ID]*child
	inputs   []*watch.Watch

	// recording notes the children's kinds before any is written. It is nil if they are noted already.
	recording *decide.Step
	// revoking has the steps that Revoke decided on, by binding.
	revoking map[decide.ID][]*decide.Step
}

type child struct {
	watch     *watch.Watch
	desired   *unstructured.Unstructured
	sensitive bool
	// step writes it. It is nil unless Apply has picked the child.
	step *decide.Step
}

// Render reads owner's dependencies and evaluates every entry that selects it.
// With an error it returns a Rendering that has no children, and is good only for Revoke.
func (s *Set) Render(reader *decide.Reader, owner Owner) (*Rendering, error) {
	r := &Rendering{set: s, owner: owner, reader: reader, byID: map[decide.ID]*child{}}
	for _, e := range s.entries {
		if !s.engine.Covers(e.Entry, owner.Object) {
			continue
		}
		if err := r.add(e); err != nil {
			return &Rendering{set: s, owner: owner, reader: reader}, err
		}
	}
	return r, nil
}

// Children returns the rendered objects in the order of the templates.
func (r *Rendering) Children() []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(r.children))
	for i, c := range r.children {
		objects[i] = c.desired
	}
	return objects
}

func (r *Rendering) add(e entry) error {
	scope := e.Scope(r.owner.Object, r.owner.Home)
	for _, input := range e.inputs {
		selection, found, err := input.Find(r.reader, scope, decide.Input)
		if err != nil {
			return err
		}
		if err := requireNamed(input, selection, found); err != nil {
			return err
		}
		r.inputs = append(r.inputs, input.Watch)
	}

	objects, err := e.Render(scope)
	if err != nil {
		return decide.Problemf(decide.ReasonRenderFailed, "%v", err)
	}
	status, err := e.RenderStatus(scope)
	if err != nil {
		return decide.Problemf(decide.ReasonRenderFailed, "%v", err)
	}
	if len(r.children)+len(objects) > watches.MaxChildren {
		return decide.Problemf(decide.ReasonRenderFailed, "%s: more than %d children for one owner; render fewer", e.Origin, watches.MaxChildren)
	}
	for _, obj := range objects {
		if err := r.admit(e, obj); err != nil {
			return err
		}
	}

	if r.Status == nil {
		r.Status = status
	}
	maps.Copy(r.Status, status)
	if period := e.ReconcilePeriod; period > 0 && (r.Period == 0 || period < r.Period) {
		r.Period = period
	}
	return nil
}

// requireNamed fails if an object that a dependency names is missing. A selector may match nothing.
func requireNamed(input controller.Input, selection watches.Selection, found []*unstructured.Unstructured) error {
	for _, name := range selection.Names {
		if !input.Optional && !slices.ContainsFunc(found, func(obj *unstructured.Unstructured) bool { return obj.GetName() == name }) {
			return decide.Problemf(decide.ReasonDependencyNotReady, "%s %s does not exist; create it, or mark the dependency optional (%s)",
				input.Kind, decide.ObjectName(types.NamespacedName{Namespace: selection.Namespace, Name: name}), input.Origin)
		}
	}
	return nil
}

// admit is the one check that every rendered object passes.
func (r *Rendering) admit(e entry, obj *unstructured.Unstructured) error {
	refuse := func(cause string) error {
		return decide.Problemf(decide.ReasonRenderFailed, "%s: %s %s", e.Origin, decide.Describe(obj), cause)
	}
	kind, err := schema.KindOf(obj.GetAPIVersion(), obj.GetKind())
	i := slices.IndexFunc(r.set.children, func(w *watch.Watch) bool { return w.Spec().Kind == kind })
	if err != nil || i < 0 {
		return refuse("is of a kind that no template states")
	}
	w := r.set.children[i]
	resource, err := r.reader.Resource(w, decide.Input)
	if err != nil {
		return err
	}
	if resource.Namespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(r.owner.Home)
	}

	namespace, watched := obj.GetNamespace(), w.Spec().Namespaces
	switch {
	case obj.GetKind() != resource.Kind:
		return refuse("must give its kind as " + resource.Kind)
	case !resource.Namespaced && r.owner.Home != "":
		return refuse("is cluster-scoped, and this owner may have children only in its own namespace")
	case !resource.Namespaced && namespace != "":
		return refuse("is cluster-scoped; remove its metadata.namespace")
	case resource.Namespaced && namespace == "":
		return refuse("needs a metadata.namespace, as its owner has none")
	case r.owner.Home != "" && namespace != r.owner.Home:
		return refuse("is outside its owner's namespace; remove its metadata.namespace")
	case resource.Namespaced && watched != nil && !slices.Contains(watched, namespace):
		return refuse("is in a namespace that is not among --namespaces")
	case obj.GetUID() != "" || obj.GetResourceVersion() != "" || obj.GetManagedFields() != nil:
		return refuse("sets a uid, resourceVersion or managedFields, which are the server's")
	case r.byID[decide.IDOf(obj)] != nil:
		return refuse("is rendered twice")
	case r.owner.Reserved != nil && r.owner.Reserved(obj) || decide.IDOf(obj) == decide.IDOf(r.owner.Object):
		return refuse("has a name that is taken by its owner or by one of the owner's own objects")
	}

	c := &child{watch: w, desired: obj, sensitive: e.ReadsSecret || kind.IsSecret()}
	r.children, r.byID[decide.IDOf(obj)] = append(r.children, c), c
	return nil
}
