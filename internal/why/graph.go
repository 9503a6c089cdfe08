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
	*Inquiry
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
	problem *decide.Problem
	overdue string

	dependsOn, dependents map[*vertex]*link
}

// A link is why one object depends on another: it is its child, or follows some of its fields.
type link struct {
	child  bool
	fields sets.Set[string]
}

func newGraph(q *Inquiry) *graph { return &graph{Inquiry: q, vertices: map[decide.ID]*vertex{}} }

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

func (v *vertex) follow(dependency *vertex) *link {
	if v.dependsOn[dependency] == nil {
		l := &link{fields: sets.New[string]()}
		v.dependsOn[dependency], dependency.dependents[v] = l, l
	}
	return v.dependsOn[dependency]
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
			v.follow(subject).child = true
		}
	}

	reads := f.Reads
	if isProject(f) {
		if name := g.Project.Layout.QuotaNameOf(f.Object); name != "" {
			reads = append(slices.Clip(reads), mapping.Dependency{Kind: g.Project.Quota.GroupKind(), Name: name, Fields: g.Project.Layout.LimitsPaths()})
		}
	}
	for _, d := range reads {
		g.addRead(ctx, f, subject, d)
	}
}

func (g *graph) addRead(ctx context.Context, f controller.Forecast, subject *vertex, d mapping.Dependency) {
	key := types.NamespacedName{Namespace: d.Namespace, Name: d.Name}
	if key == g.digestKey() || isSearch(f, d) {
		return
	}
	forChildren := looksForChildren(f, d)
	found, kind, unread := g.resolve(ctx, d)
	for _, obj := range found {
		switch {
		case decide.IDOf(obj) == subject.id:
		case forChildren && isChild(f, obj):
			g.vertexOf(obj).follow(subject).child = true
		case !forChildren:
			subject.follow(g.vertexOf(obj)).fields.Insert(fieldNames(d.Fields)...)
		case d.Name != "": // a stranger in a child's place
			subject.follow(g.vertexOf(obj))
		}
	}
	// A read that can match nothing only asks whether the kind is served.
	if len(found) > 0 || forChildren || unread == "" && d.Selector != nil && !d.Selector.Empty() && d.Selector.String() == "" {
		return
	}
	if d.Name == "" {
		if key.Name = "*"; d.Selector != nil && d.Selector.String() != "" {
			key.Name = "{" + d.Selector.String() + "}"
		}
	}
	v := g.vertex(decide.ID{GroupKind: kind, Key: key})
	v.unread, v.set = unread, d.Name == ""
	subject.follow(v).fields.Insert(fieldNames(d.Fields)...)
}

// resolve returns the objects that a read covers and the real name of their
// kind. It fetches no bodies, and so no Secret's values.
func (g *graph) resolve(ctx context.Context, d mapping.Dependency) (found []*unstructured.Unstructured, kind apischema.GroupKind, unread string) {
	kind = d.Kind
	for _, w := range g.Engine.Watches.All() {
		if w.Kind() != d.Kind || slices.Equal(w.Spec().Names, []string{g.digestKey().Name}) {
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

func isProject(f controller.Forecast) bool { return f.Loop.Name == "project" }

// isSearch reports whether a restart only lists names, to pick those that it then reads.
func isSearch(f controller.Forecast, d mapping.Dependency) bool {
	return f.Loop.Name == "stamp" && d.Name == "" && slices.EqualFunc(d.Fields, []schema.Path{controller.Existence}, schema.Path.Equal)
}

// looksForChildren tells the reads by which a reconciler checks its own work from those of its inputs.
func looksForChildren(f controller.Forecast, d mapping.Dependency) bool {
	return len(d.Fields) == 0 && d.Name != "" ||
		d.Selector != nil && strings.Contains(d.Selector.String(), wellknown.OwnerLabel+"=") ||
		isProject(f) && slices.ContainsFunc(d.Fields, schema.NewPath("metadata", "ownerReferences").Equal)
}

func isChild(f controller.Forecast, obj *unstructured.Unstructured) bool {
	return isProject(f) && project.NameOf(obj) == f.Key.Name ||
		slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == f.Object.GetUID() })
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
