package decide

import (
	"context"
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
)

func TestWhichStepsRunAfterEachWayThatAnotherEnds(t *testing.T) {
	object, contest := &unstructured.Unstructured{}, &write.ContestedError{}
	for _, c := range []struct {
		name    string
		skipped bool
		result  Result
		want    string
	}{
		{"it succeeds", false, Result{}, "Done Uncontested NotFailed"},
		{"it fails", false, Result{Err: errors.New("rejected")}, "NotDone Failed"},
		{"it was decided on a stale read", false, Result{Err: write.ErrStale}, "NotDone"},
		{"it is skipped", true, Result{}, "NotDone NotFailed"},
		{"its object is contested", false, Result{Object: object, Err: contest}, "Done NotFailed Failed"},
		{"its object keeps being deleted", false, Result{Err: contest}, "NotDone Failed"},
	} {
		d := &Decision{}
		var gate *Step
		if c.skipped {
			gate = d.Fail(errors.New("closed"))
		}
		first := d.Add(Apply{}, Done(gate))
		for i, need := range []Need{Done(first), Uncontested(first), NotDone(first), NotFailed(first), Failed(Lasting, first)} {
			d.Add(Event{Reason: strings.Fields("Done Uncontested NotDone NotFailed Failed")[i]}, need)
		}
		var ran []string
		d.Walk(false, func(action Action) (*unstructured.Unstructured, error) {
			if event, ok := action.(Event); ok {
				ran = append(ran, event.Reason)
				return nil, nil
			}
			return c.result.Object, c.result.Err
		})
		if got := strings.Join(ran, " "); got != c.want || first.Doomed() != c.skipped {
			t.Errorf("when %s, the needs that are met are %q, want %q; doomed: %t", c.name, got, c.want, first.Doomed())
		}
	}
}

func TestAPredictionRunsNoEffectAndExpectsABriefWaitToEnd(t *testing.T) {
	for _, c := range []struct {
		writer        *write.Client
		fires, passes bool
	}{{write.NewClient(nil, "knockon"), true, false}, {write.NewPreview("knockon", func(write.Change) {}), false, true}} {
		d, fired := &Decision{}, false
		d.Add(Effect(func(context.Context) error { fired = true; return nil }))
		wait := d.Add(Await{Check: func(*unstructured.Unstructured) error { return &Problem{Brief: true} }})
		after := d.Add(nil, Done(wait))
		outcome, err := Execute(t.Context(), c.writer, &Reader{}, d)
		if err != nil || fired != c.fires || outcome.Of(after).Done() != c.passes {
			t.Errorf("previewing: %t; fired: %t; got past the wait: %t; error: %v", c.writer.Previews(), fired, outcome.Of(after).Done(), err)
		}
	}
}
