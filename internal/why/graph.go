package why

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// A graph is every link that the reconcilers know of.
type graph struct {
	engine   *controller.Engine
	vertices map[decide.ID]*vertex
}

// A vertex is an object, or the place where one is looked for.
type vertex struct {
	id decide.ID
	// object is nil if it is absent, or if unread says why it is unknown.
	object *unstructured.Unstructured
	unread string
	// set marks a selection that matches nothing.
	set bool
	// problem is what a pass over it would report; overdue is a write to it that has not been made.
	problem *controller.Problem
	overdue string
	// lastAction says when it was last touched or restarted, if ever.
	lastAction string

	dependsOn, dependents map[*vertex]*link
}

// A link is why one object depends on another: it is its child, or follows some of its fields.
type link struct {
	child    bool
	purposes sets.Set[decide.Purpose]
	fields   sets.Set[string]
}

func newGraph(engine *controller.Engine) *graph {
	return &graph{engine: engine, vertices: map[decide.ID]*vertex{}}
}

func (g *graph) vertex(id decide.ID) *vertex {
	if g.vertices[id] == nil {
		g.vertices[id] = &vertex{id: id, dependsOn: map[*vertex]*link{}, dependents: map[*vertex]*link{}}
	}
	return g.vertices[id]
}

func (g *graph) vertexOf(obj *unstructured.Unstructured) *vertex {
	v := g.vertex(decide.IDOf(obj))
	v.object = cmp.Or(v.object, obj)
	return v
}

// follow links v to a dependency, of which it reads these fields.
func (v *vertex) follow(dependency *vertex, purpose decide.Purpose, fields ...string) *link {
	l := v.dependsOn[dependency]
	if l == nil {
		l = &link{purposes: sets.New[decide.Purpose](), fields: sets.New[string]()}
		v.dependsOn[dependency], dependency.dependents[v] = l, l
	}
	l.purposes.Insert(purpose)
	l.fields.Insert(fields...)
	return l
}

// add enters what one pass read and would write.
func (g *graph) add(ctx context.Context, f controller.Forecast) {
	subject := g.vertexOf(f.Object)
	if f.Problem != nil && !onlyWeCannotRead(f.Err) {
		subject.problem = f.Problem
	}
	for _, change := range f.Writes {
		v := g.vertex(decide.IDOf(cmp.Or(change.Before, change.After)))
		if v.overdue == "" {
			v.object, v.overdue = cmp.Or(v.object, change.Before), verbOf(change)
		}
		if v != subject {
			v.follow(subject, decide.Child).child = true
		}
	}
	for _, read := range f.Uses {
		switch read.Purpose {
		case decide.Bookkeeping:
		case decide.Child:
			g.addChildren(ctx, f, subject, read)
		default:
			g.addDependencies(ctx, subject, read)
		}
	}
}

func (g *graph) addChildren(ctx context.Context, f controller.Forecast, owner *vertex, read decide.Read) {
	found, _, _ := g.resolve(ctx, read.Dependency)
	for _, obj := range found {
		switch {
		case decide.IDOf(obj) == owner.id:
		case g.owns(f, obj):
			g.vertexOf(obj).follow(owner, decide.Child).child = true
		case read.Name != "": // somebody else's object has the child's name
			owner.follow(g.vertexOf(obj), decide.Child)
		}
	}
}

// owns goes by the owner reference, or by the project label, as a namespace that is to outlive its project has no reference.
func (g *graph) owns(f controller.Forecast, obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == f.Object.GetUID() }) ||
		project.NameOf(obj) == f.Key.Name && f.Loop.Objects.Spec().Kind.SameKind(g.engine.Definition)
}

func (g *graph) addDependencies(ctx context.Context, subject *vertex, read decide.Read) {
	d := read.Dependency
	found, kind, unread := g.resolve(ctx, d)
	for _, obj := range found {
		if decide.IDOf(obj) != subject.id {
			subject.follow(g.vertexOf(obj), read.Purpose, fieldNames(d.Fields)...)
		}
	}
	// A read that can match nothing only asks whether the kind is served.
	if len(found) > 0 || unread == "" && d.Selector != nil && labels.MatchesNothing(d.Selector) {
		return
	}
	key := types.NamespacedName{Namespace: d.Namespace, Name: d.Name}
	if d.Name == "" {
		if key.Name = "*"; d.Selector != nil && d.Selector.String() != "" {
			key.Name = "{" + d.Selector.String() + "}"
		}
	}
	v := g.vertex(decide.ID{GroupKind: kind, Key: key})
	v.unread, v.set = unread, d.Name == ""
	subject.follow(v, read.Purpose, fieldNames(d.Fields)...)
}

// resolve returns the objects that a read covers and the real name of their
// kind. It fetches no bodies, and so no Secret's values.
func (g *graph) resolve(ctx context.Context, d mapping.Dependency) (found []*unstructured.Unstructured, kind apischema.GroupKind, unread string) {
	kind = d.Kind
	for _, w := range slices.Concat(g.engine.Watches.All(), g.engine.Watches.OnDemand()) {
		if w.Kind() != d.Kind || w.Spec().OwnState {
			continue
		}
		resource, err := w.Resource()
		if err != nil {
			unread = whyUnread(w)
			continue
		}
		kind = resource.GVK().GroupKind()
		// Neither read fails in a snapshot whose kind is served.
		if d.Name == "" {
			listed, _ := w.Metadata().List(ctx, d.Namespace, selectorOf(d))
			found = append(found, listed...)
		} else if obj, _ := w.Metadata().Get(ctx, d.Namespace, d.Name); obj != nil {
			found = append(found, obj)
		}
	}
	return found, kind, unread
}

func selectorOf(d mapping.Dependency) labels.Selector {
	if d.Selector == nil {
		return labels.Everything()
	}
	return d.Selector
}

// fieldNames leaves out the fields that only tell whether an object is there, or has opted out.
func fieldNames(fields []schema.Path) []string {
	var names []string
	for _, field := range fields {
		name := field.String()
		if !slices.Contains([]string{"metadata.uid", "metadata.generation", "metadata.deletionTimestamp"}, name) &&
			!strings.Contains(name, wellknown.IgnoreAnnotation) && !strings.Contains(name, "reloader.stakater.com/") {
			names = append(names, name)
		}
	}
	return names
}

// whyUnread puts a watch's failure in words for a user, who needs fewer rights than the operator.
func whyUnread(w *watch.Watch) string {
	_, err := w.Resource()
	if w.State() == watch.Forbidden {
		return "you may not list it"
	}
	_, cause, _ := strings.Cut(err.Error(), ": ")
	return cause
}
