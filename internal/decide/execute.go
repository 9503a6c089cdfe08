package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
)

// Execute carries out a Decision that was made with reader, and reports on it. The error is one that
// calls for a retry. With a previewing writer it predicts: no Effect runs, and every write succeeds.
func Execute(ctx context.Context, writer *write.Client, reader *Reader, d *Decision) (*Outcome, error) {
	e := &executor{writer: writer, reader: reader}
	outcome := d.Walk(writer.Previews(), func(action Action) (*unstructured.Unstructured, error) { return e.perform(ctx, action) })
	if d.Report == nil || Transient(outcome.Problem) || IsBrief(outcome.Problem) {
		return outcome, IfRetryable(outcome.Problem)
	}
	return outcome, MostSevere(IfRetryable(outcome.Problem), e.report(ctx, *d.Report, outcome.Problem))
}

type executor struct {
	writer *write.Client
	reader *Reader
	// written has the latest state of each object that a step has written.
	written map[ID]*unstructured.Unstructured
}

func (e *executor) perform(ctx context.Context, action Action) (result *unstructured.Unstructured, err error) {
	var live *unstructured.Unstructured
	switch a := action.(type) {
	case Apply:
		if a.NoWake {
			a.Desired.Expect = func(updated *unstructured.Unstructured) { e.reader.tracker.Expect(a.Watch, updated) }
		}
		live = e.latest(a.Live)
		result, err = e.writer.Apply(ctx, a.Watch, live, a.Desired)
	case Patch:
		live = e.latest(a.Live)
		result, err = e.writer.Patch(ctx, a.Watch, live, a.Patch)
	case Delete:
		if live = e.latest(a.Live); live != nil && a.IfUnchanged {
			err = e.writer.DeleteUnchanged(ctx, a.Watch, live)
		} else {
			err = e.writer.Delete(ctx, a.Watch, live)
		}
	case Event:
		e.writer.Event(a.Object, a.Warning, a.Reason, a.Message)
	case Effect:
		if !e.writer.Previews() {
			err = a(ctx)
		}
	}

	if result != nil && result != live {
		if e.written == nil {
			e.written = map[ID]*unstructured.Unstructured{}
		}
		e.written[IDOf(result)] = result
	}
	if write.IsContested(err) {
		result = cmp.Or(result, live)
	}
	return result, err
}

// latest returns the whole object behind a view, with this pass's writes to it.
func (e *executor) latest(view *unstructured.Unstructured) *unstructured.Unstructured {
	if view == nil {
		return nil
	}
	return cmp.Or(e.written[IDOf(view)], e.reader.wholeOf(view))
}

func (e *executor) report(ctx context.Context, r Report, problem error) error {
	switch {
	case problem != nil && r.EventsOnly:
		if r.WarnIf == nil || ctx.Err() == nil && r.WarnIf(problem) {
			e.writer.Event(r.Object, true, NotReady(problem).Reason, problem.Error())
		}
	case problem != nil:
		known, _ := errors.AsType[*Problem](problem)
		r.Conditions, r.Expected = slices.Clone(r.Conditions), known != nil && known.Expected
		meta.SetStatusCondition(&r.Conditions, NotReady(problem))
	}
	if len(r.Conditions) == 0 && r.Fields == nil {
		return nil
	}
	return e.writer.SetStatus(ctx, r.Watch, e.latest(r.Object), r.Status)
}
