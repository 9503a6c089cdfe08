package templates

import (
	"errors"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A Revocation takes away the access that an owner's templates no longer give, whatever
// else fails. It decides each binding on its own, and adds nobody.
type Revocation struct {
	// Bindings are the owner's, of Watch. Their content and finalizers must be visible.
	Watch    *watch.Watch
	Bindings []*unstructured.Unstructured
	// Leaving picks who goes from a binding whose own subjects cannot be evaluated. It may be nil.
	Leaving func(rbacv1.Subject) bool
	// Blockers are the steps that bindings wait for. If one fails, a binding whose role has changed does not wait for its successor.
	Blockers []*decide.Step
	// Unreadable says that a field of the owner has been renamed, so that an expression may take it for empty. Only Leaving counts then.
	Unreadable bool
}

// Revoke adds to d the steps that carry v out, and returns them. They run for a binding that Apply has not written, and need nothing else.
func (r *Rendering) Revoke(d *decide.Decision, v Revocation) []*decide.Step {
	if len(v.Bindings) == 0 {
		return nil
	}
	grants := r.grants(false)
	if !slices.ContainsFunc(v.Bindings, func(live *unstructured.Unstructured) bool { return v.judge(live, grants).changes() }) {
		return nil
	}
	if grants = r.grants(true); r.revoking == nil {
		r.revoking = map[decide.ID][]*decide.Step{}
	}
	var all []*decide.Step
	for _, live := range v.Bindings {
		steps := v.revoke(d, live, v.judge(live, grants), r.StepOf(live))
		if slices.ContainsFunc(r.set.entries, func(e entry) bool { return e.ReadsSecret }) {
			redact(steps)
		}
		r.revoking[decide.IDOf(live)], all = steps, append(all, steps...)
	}
	return all
}

func redact(steps []*decide.Step) {
	for _, step := range steps {
		if explain := step.Explain; explain != nil {
			step.Explain = func(err error) error { return explain(write.Redact(err)) }
		} else {
			step.Explain = write.Redact
		}
	}
}

// grants evaluates the binding templates with whatever dependencies can be read.
// Confirming that their kinds are not being removed costs a request for each.
func (r *Rendering) grants(confirm bool) []watches.Grant {
	var grants []watches.Grant
	for _, e := range r.set.entries {
		if !r.set.engine.Covers(e.Entry, r.owner.Object) {
			continue
		}
		scope := e.Scope(r.owner.Object, r.owner.Home)
		for _, input := range e.inputs {
			selection, found, err := input.Find(r.reader, scope, decide.Input)
			if err != nil || !scope.CanResolve(&input.Reference) || requireNamed(input, selection, found) != nil || confirm && r.reader.Confirm(input.Watch) != nil {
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
	// superseded is set if the templates now give it another role.
	superseded bool
}

func (v verdict) changes() bool { return v.narrowed || v.delete || v.superseded }

func (v Revocation) judge(live *unstructured.Unstructured, grants []watches.Grant) verdict {
	var binding rbacv1.RoleBinding
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"roleRef": live.Object["roleRef"], "subjects": live.Object["subjects"]}, &binding) // the server has checked them

	grants = slices.DeleteFunc(slices.Clone(grants), func(g watches.Grant) bool { return !g.MayBe(live) })
	named := slices.ContainsFunc(grants, func(g watches.Grant) bool { return g.Name != "" })
	otherRole := func(g watches.Grant) bool {
		return g.Role.Name != "" && (g.Role.Name != binding.RoleRef.Name || g.Role.Kind != binding.RoleRef.Kind)
	}
	grants = slices.DeleteFunc(grants, func(g watches.Grant) bool { return g.Off || g.Name == "" && (named || otherRole(g)) })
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
	return verdict{
		subjects: remaining, narrowed: narrowed, superseded: len(grants) == 1 && otherRole(grants[0]),
		delete: live.GetDeletionTimestamp() == nil && (len(grants) == 0 || narrowed && len(remaining) == 0),
	}
}

func (v Revocation) keeps(g watches.Grant, s rbacv1.Subject) bool {
	if !g.SubjectsKnown {
		return v.Leaving == nil || !v.Leaving(s)
	}
	return slices.ContainsFunc(g.Subjects, func(o rbacv1.Subject) bool { return o.Kind == s.Kind && o.Name == s.Name && o.Namespace == s.Namespace })
}

func (v Revocation) revoke(d *decide.Decision, live *unstructured.Unstructured, verdict verdict, apply *decide.Step) []*decide.Step {
	var steps []*decide.Step
	unapplied := decide.NotDone(apply)
	if verdict.superseded && !verdict.delete {
		// The old role may be the greater one.
		blocked := prune(d, v.Watch, live, unapplied, decide.Failed(decide.Lasting, v.Blockers...))
		steps = append(steps, blocked, prune(d, v.Watch, live, decide.NotDone(blocked), decide.Failed(isRejection, apply)))
	}
	kept := decide.NotDone(steps...)
	// A deletion needs no right to bind the role, as an update does. But a binding grants for as long as a finalizer holds it.
	if verdict.narrowed && (!verdict.delete || len(live.GetFinalizers()) > 0) {
		narrow := d.Add(decide.Patch{Watch: v.Watch, Live: live, Patch: map[string]any{"subjects": verdict.subjects}}, unapplied, kept)
		if steps = append(steps, narrow); !verdict.delete {
			steps = append(steps, prune(d, v.Watch, live, decide.Failed(mayNotBind, narrow)))
		}
	}
	if verdict.delete {
		steps = append(steps, prune(d, v.Watch, live, unapplied))
	}
	return steps
}

func isRejection(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

// mayNotBind recognises RBAC's rejection of an update to a binding whose role we may not bind, or that does not exist.
func mayNotBind(err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return apierrors.IsNotFound(err) || status != nil && strings.Contains(status.Error(), "attempting to grant RBAC permissions not currently held")
}

// revokeAll finds the bindings of an owner that is not a project, and revokes from them.
func (r *Rendering) revokeAll(d *decide.Decision, blocker *decide.Step) {
	places, err := r.places(watches.IsBinding)
	d.Fail(err)
	for _, at := range places {
		w, found, err := r.childrenIn(at, schema.Content, schema.NewPath("metadata", "finalizers"))
		d.Fail(err)
		found = slices.DeleteFunc(found, func(live *unstructured.Unstructured) bool { return !r.made(live) })
		r.Revoke(d, Revocation{Watch: w, Bindings: found, Blockers: []*decide.Step{blocker}})
	}
}
