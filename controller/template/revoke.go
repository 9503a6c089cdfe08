package template

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A Revocation takes away the access that an owner's templates no longer give, whatever
// else fails. It decides each binding on its own, and adds nobody.
type Revocation struct {
	Owner Owner
	// Bindings are the owner's, of Watch, that Apply has not brought up to date.
	Watch    *watch.Watch
	Bindings []*unstructured.Unstructured
	// Leaving picks who goes from a binding whose own subjects cannot be evaluated. It may be nil.
	Leaving func(rbacv1.Subject) bool
	// Blocked says that no binding can be applied for some time, so one whose role has changed is not to wait for its successor.
	Blocked bool
	// Unreadable says that a field of the owner has been renamed, so that an expression may take it for empty. Only Leaving counts then.
	Unreadable bool
}

// Revoke carries v out.
func (s *Set) Revoke(ctx context.Context, reader *mapping.Reader, v Revocation) error {
	if len(v.Bindings) == 0 {
		return nil
	}
	grants := s.grants(ctx, reader, v.Owner, false)
	if !slices.ContainsFunc(v.Bindings, func(live *unstructured.Unstructured) bool { return v.decide(live, grants).changes() }) {
		return nil
	}
	grants = s.grants(ctx, reader, v.Owner, true)
	var errs []error
	for _, live := range v.Bindings {
		errs = append(errs, s.revoke(ctx, v.Watch, live, v.decide(live, grants)))
	}
	return controller.Gravest(errs...)
}

// grants evaluates the binding templates with whatever dependencies can be read.
// Confirming that their kinds are not being removed costs a request for each.
func (s *Set) grants(ctx context.Context, reader *mapping.Reader, owner Owner, confirm bool) []watches.Grant {
	var grants []watches.Grant
	for _, e := range s.entries {
		if !s.engine.Covers(e.Entry, owner.Object) {
			continue
		}
		scope := e.Scope(owner.Object, owner.Home)
		for _, input := range e.inputs {
			selection, found, err := input.Read(ctx, reader, scope)
			if err != nil || !scope.CanResolve(&input.Reference) || requireNamed(input, selection, found) != nil || confirm && input.Watch.Confirm(ctx) != nil {
				scope.MarkUnknown(input.Dependency)
			}
		}
		grants = append(grants, e.Grants(scope)...)
	}
	return grants
}

// A verdict is what remains of a binding.
type verdict struct {
	subjects []any
	narrowed bool // somebody was taken out
	delete   bool
}

func (v verdict) changes() bool { return v.narrowed || v.delete }

func (v Revocation) decide(live *unstructured.Unstructured, grants []watches.Grant) verdict {
	var binding rbacv1.RoleBinding
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"roleRef": live.Object["roleRef"], "subjects": live.Object["subjects"]}, &binding) // the server has checked them

	grants = slices.DeleteFunc(slices.Clone(grants), func(g watches.Grant) bool { return !g.MayBe(live) })
	named := slices.ContainsFunc(grants, func(g watches.Grant) bool { return g.Name != "" })
	grants = slices.DeleteFunc(grants, func(g watches.Grant) bool {
		otherRole := g.Role.Name != "" && (g.Role.Name != binding.RoleRef.Name || g.Role.Kind != binding.RoleRef.Kind)
		return g.Off || otherRole && (v.Blocked || !named) || named && g.Name == ""
	})
	if v.Unreadable {
		grants = []watches.Grant{{}}
	}

	items, _ := live.Object["subjects"].([]any)
	remaining := []any{}
	for i, s := range binding.Subjects {
		if slices.ContainsFunc(grants, func(g watches.Grant) bool { return v.keeps(g, s) }) {
			remaining = append(remaining, items[i])
		}
	}
	narrowed := len(remaining) < len(items)
	return verdict{subjects: remaining, narrowed: narrowed, delete: live.GetDeletionTimestamp() == nil && (len(grants) == 0 || narrowed && len(remaining) == 0)}
}

func (v Revocation) keeps(g watches.Grant, s rbacv1.Subject) bool {
	if !g.SubjectsKnown {
		return v.Leaving == nil || !v.Leaving(s)
	}
	return slices.ContainsFunc(g.Subjects, func(o rbacv1.Subject) bool { return o.Kind == s.Kind && o.Name == s.Name && o.Namespace == s.Namespace })
}

func (s *Set) revoke(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, v verdict) error {
	var err error
	// A deletion needs no right to bind the role, as an update does. But a binding grants for as long as a finalizer holds it.
	held := len(live.GetFinalizers()) > 0
	if v.narrowed && (!v.delete || held) {
		_, err = s.engine.Writer.Patch(ctx, w, live, map[string]any{"subjects": v.subjects})
	}
	if v.delete || mayNotBind(err) {
		deleteErr := s.engine.Writer.Delete(ctx, w, live)
		if !held {
			return deleteErr
		}
		return controller.Gravest(err, deleteErr)
	}
	return err
}

// mayNotBind recognises RBAC's refusal to update a binding whose role we may not bind, or cannot find.
func mayNotBind(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "attempting to grant RBAC permissions not currently held") || apierrors.IsNotFound(err)
}

// revoke finds the bindings of an owner that is not a project, and revokes from those that were not applied.
func (r *Rendering) revoke(ctx context.Context, blocked bool) error {
	places, err := r.places(ctx, watches.IsBinding)
	errs := []error{err}
	for _, at := range places {
		w, found, err := r.childrenIn(ctx, at, schema.Content)
		found = slices.DeleteFunc(found, func(live *unstructured.Unstructured) bool {
			c := r.byID[controller.IDOf(live)]
			return c != nil && c.applied != nil || !r.made(live)
		})
		errs = append(errs, err, r.set.Revoke(ctx, r.reader, Revocation{Owner: r.owner, Watch: w, Bindings: found, Blocked: blocked}))
	}
	return controller.Gravest(errs...)
}
