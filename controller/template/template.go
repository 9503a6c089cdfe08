// Package template forwards to the operator's templates action.
//
// Deprecated: it was never meant for other programs. To follow other objects, use package follow.
package template

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

const (
	// Role is the controller.Reconciler.Role of whatever renders templates.
	Role = templates.Role
	// ReasonProgressing means that a child is not healthy yet.
	ReasonProgressing = templates.ReasonProgressing
)

// Add gives the engine a reconciler for each kind that has templates among entries.
func Add(engine *controller.Engine, entries []*watches.Entry) { templates.Add(engine, entries) }

// OwnerFields are the fields of an owner that call for another pass.
func OwnerFields(entries []*watches.Entry) []schema.Path { return templates.OwnerFields(entries) }

// RecordedKinds returns the kinds of children that the named install has noted on obj.
func RecordedKinds(install string, obj *unstructured.Unstructured) []schema.KindRef {
	return templates.RecordedKinds(install, obj)
}

// ChildSelector is the label selector of all children that the named install has made.
func ChildSelector(install string) string { return templates.ChildSelector(install) }

// An Owner is an object that has children. Ledger, an object of LedgerWatch, keeps the list of their kinds.
type Owner struct {
	Watch              *watch.Watch
	Object             *unstructured.Unstructured
	Home, ID           string
	Labels             map[string]string
	Outlives, Reserved func(child *unstructured.Unstructured) bool
	LedgerWatch        *watch.Watch
	Ledger             *unstructured.Unstructured
}

func (o Owner) inner() templates.Owner {
	return templates.Owner{
		Watch: o.Watch, Object: o.Object, Home: o.Home, ID: o.ID, Labels: o.Labels,
		Outlives: o.Outlives, Reserved: o.Reserved, RecordWatch: o.LedgerWatch, Record: o.Ledger,
	}
}

// A Set is the templates for one kind of owner.
type Set struct {
	set    *templates.Set
	engine *controller.Engine
}

// NewSet opens the watches for entries, whose objects are at home in homes (nil: anywhere).
func NewSet(engine *controller.Engine, entries []*watches.Entry, homes []string) *Set {
	return &Set{templates.NewSet(engine, entries, homes), engine}
}

// Made reports whether obj is a child of owner.
func (s *Set) Made(owner Owner, obj *unstructured.Unstructured) bool {
	return s.set.Made(owner.inner(), obj)
}

// A Rendering is everything that one owner should have.
type Rendering struct {
	Status map[string]any
	Period time.Duration

	children []*unstructured.Unstructured
	execute  func(context.Context, func(*templates.Rendering, *decide.Decision)) error
}

// Render evaluates every entry that selects owner.
func (s *Set) Render(ctx context.Context, tracker *mapping.Reader, owner Owner) (*Rendering, error) {
	first, err := s.set.Render(decide.NewReader(ctx, tracker, s.engine.Watches), owner.inner())
	if err != nil {
		return nil, err
	}
	execute := func(ctx context.Context, add func(*templates.Rendering, *decide.Decision)) error {
		// The cache shows what an earlier call has written to the list of kinds.
		if current, _ := owner.LedgerWatch.Get(ctx, owner.Ledger.GetNamespace(), owner.Ledger.GetName()); current != nil {
			owner.Ledger = current
		}
		reader, d := decide.NewReader(ctx, tracker, s.engine.Watches), &decide.Decision{}
		rendering, err := s.set.Render(reader, owner.inner())
		if err != nil {
			return err
		}
		add(rendering, d)
		outcome, _ := decide.Execute(ctx, s.engine.Writer, reader, d)
		return outcome.Problem
	}
	return &Rendering{Status: first.Status, Period: first.Period, children: first.Children(), execute: execute}, nil
}

// Children returns the rendered objects in the order of the templates.
func (r *Rendering) Children() []*unstructured.Unstructured { return slices.Clone(r.children) }

// Apply writes the children that pick accepts.
func (r *Rendering) Apply(ctx context.Context, pick func(*unstructured.Unstructured) bool) error {
	return r.execute(ctx, func(rendering *templates.Rendering, d *decide.Decision) { rendering.Apply(d, pick, nil) })
}

// Prune deletes the owner's children that were not rendered.
func (r *Rendering) Prune(ctx context.Context) error {
	return r.execute(ctx, func(rendering *templates.Rendering, d *decide.Decision) { rendering.Prune(d, nil) })
}
