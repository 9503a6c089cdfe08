package controller

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// A Visit is the account of one pass over one object.
type Visit struct {
	Loop *Loop
	Key  types.NamespacedName
	// Reads is what the pass depended on, beginning with the object itself. Uses
	// is the same with the purpose of each read. Both are set only in a survey.
	Reads []mapping.Dependency
	Uses  []decide.Read
	// Err is an error that calls for a retry.
	Err error

	again time.Duration
}

var errPanic = errors.New("the reconciler panicked")

var ownStatus = []schema.Path{schema.NewPath("status")}

// pass gathers, decides and acts for one object.
func (l *Loop) pass(ctx context.Context, key types.NamespacedName, writer *write.Client) (visit Visit) {
	t := task{loop: l, key: key}
	tracker := l.engine.index.Track(t)
	reader := decide.NewReader(ctx, tracker, l.engine.Watches)
	reader.Record, reader.Unrestricted = !l.engine.running.Load(), l.Decide == nil
	defer func() {
		// One strange object must not stop the others.
		if cause := recover(); cause != nil {
			visit.Err = fmt.Errorf("%w: %v\n%s", errPanic, cause, debug.Stack())
		}
		visit.Loop, visit.Key, visit.Uses = l, key, reader.Reads
	}()

	use := decide.Bookkeeping.Following(l.Fields...)
	if l.Objects.Spec().WritesStatus {
		use.Unfollowed = ownStatus
	}
	obj, err := reader.Get(l.Objects, key.Namespace, key.Name, use)
	switch state := watch.StateOf(err); {
	case obj == nil && err == nil, state == watch.Absent:
		// If its kind comes back, every object of it is queued anew.
		defer l.engine.index.Forget(t)
		if l.Forget != nil {
			l.Forget(key)
		}
		if l.Cleanup != nil {
			_, visit.Err = decide.Execute(ctx, writer, reader, l.Cleanup.Decide(reader, key))
		}
		return visit
	case state != "" && state != watch.Pending:
		return visit // it may well exist, and the return of its kind wakes it
	case err == nil:
		err = l.requireOnlyOfItsRole()
	}

	switch {
	case err != nil:
		visit.Err = err
	case l.Decide == nil:
		visit.again, visit.Err = l.Reconcile(ctx, tracker, obj)
	default:
		decision := l.Decide(reader, obj)
		_, visit.Err = decide.Execute(ctx, writer, reader, decision)
		visit.again = decision.Again
	}
	if visit.Err == nil {
		tracker.Commit()
	}
	return visit
}

// requireOnlyOfItsRole gives way to an earlier reconciler whose kind turns out to be
// the same. Only the server knows that of a short name or an irregular plural.
func (l *Loop) requireOnlyOfItsRole() error {
	for _, earlier := range l.engine.loops {
		if earlier == l {
			break
		}
		if earlier.Role != l.Role {
			continue
		}
		ours, _ := l.Objects.Resource()
		if theirs, err := earlier.Objects.Resource(); err == nil && theirs.GVR().GroupResource() == ours.GVR().GroupResource() {
			return fmt.Errorf("%s and %s are one kind, so what is configured for the latter is not done; spell it %s everywhere",
				earlier.Objects.Spec().Kind, l.Objects.Spec().Kind, theirs)
		}
	}
	return nil
}
