// Package decide is the shape of every reconciler: gather, decide, act.
//
// A reconciler is a function from a [Reader] and an object to a [Decision]. It has no client
// and no context, so it can change nothing. [Execute] carries a Decision out.
//
//	d := &decide.Decision{}
//	limits := d.Add(decide.Apply{Watch: quotas, Live: liveQuota, Desired: quota})
//	grant := d.Add(decide.Apply{Watch: bindings, Live: liveBinding, Desired: everybody}, decide.Done(limits))
//	d.Add(decide.Apply{Watch: bindings, Live: liveBinding, Desired: thoseWhoStay}, decide.NotDone(grant))
package decide

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// A Decision is all that one pass would do.
type Decision struct {
	// Steps run in order, each only if its needs are met. One that fails stops no other by itself.
	Steps []*Step
	// Report, if set, says where the outcome is reported.
	Report *Report
	// Again asks for another pass after so long.
	Again time.Duration

	memos []func(*Outcome)
}

// Remember has the reconciler's memory updated once the steps have run. Update must change nothing else.
func (d *Decision) Remember(update func(*Outcome)) { d.memos = append(d.memos, update) }

// A Report is an object's status. If a step fails, Ready becomes false with the most severe error.
type Report struct {
	Watch  *watch.Watch
	Object *unstructured.Unstructured
	// Status is what is written if no step fails.
	write.Status
	// EventsOnly gives a failure a Warning Event, and no condition.
	EventsOnly bool
	// WarnIf, if set, picks the failures that get that Event. A pass that was cancelled then gets none.
	WarnIf func(error) bool
}

// A Step is one action, and what it waits for.
type Step struct {
	// Action is nil for a step that only gathers needs, for others to wait on.
	Action Action
	Needs  []Need
	// Silent keeps the step's error out of the report, and from causing a retry.
	Silent bool
	// Explain, if set, rewords the step's error.
	Explain func(error) error

	doomed bool
}

// Add appends a step.
func (d *Decision) Add(action Action, needs ...Need) *Step {
	_, fails := action.(failure)
	step := &Step{Action: action, Needs: needs, doomed: fails || slices.ContainsFunc(needs, Need.doomed)}
	d.Steps = append(d.Steps, step)
	return step
}

// Fail appends a step that fails with err. It returns nil, and appends nothing, if err is nil.
func (d *Decision) Fail(err error, needs ...Need) *Step {
	if err == nil {
		return nil
	}
	return d.Add(failure{err}, needs...)
}

// Failing returns a Decision that does nothing but fail with err, unless that is nil.
func Failing(err error) *Decision {
	d := &Decision{}
	d.Fail(err)
	return d
}

// AgainWithin asks for another pass after period at the latest. Zero asks for none.
func (d *Decision) AgainWithin(period time.Duration) {
	if period > 0 && (d.Again == 0 || period < d.Again) {
		d.Again = period
	}
}

// Doomed reports whether the step cannot succeed, whatever the server says. What waits for it need not be decided.
func (s *Step) Doomed() bool { return s != nil && s.doomed }

// A Need is a condition on how earlier steps ended. Nil steps in it are ignored.
type Need struct {
	steps []*Step
	// holds must be true of all the steps, or of one if ofAny is set.
	holds   func(Result) bool
	ofAny   bool
	success bool
}

// Done needs all the steps to have succeeded. A contest over an object that exists is no failure.
func Done(steps ...*Step) Need { return Need{steps: steps, holds: Result.Done, success: true} }

// Uncontested is Done, with no contest either.
func Uncontested(steps ...*Step) Need {
	return Need{steps: steps, holds: func(r Result) bool { return r.Ran && r.Err == nil }, success: true}
}

// NotDone needs each of the steps to have failed or been skipped.
func NotDone(steps ...*Step) Need {
	return Need{steps: steps, holds: func(r Result) bool { return !r.Done() }}
}

// NotFailed needs each of the steps to have succeeded or been skipped.
func NotFailed(steps ...*Step) Need {
	return Need{steps: steps, holds: func(r Result) bool { return !r.Ran || r.Done() }}
}

// Failed needs one of the steps to have ended with an error that matches.
func Failed(matches func(error) bool, steps ...*Step) Need {
	return Need{steps: steps, holds: func(r Result) bool { return r.Err != nil && matches(r.Err) }, ofAny: true}
}

func (n Need) met(o *Outcome) bool {
	for _, step := range n.steps {
		if step != nil && n.holds(o.Of(step)) == n.ofAny {
			return n.ofAny
		}
	}
	return !n.ofAny
}

func (n Need) doomed() bool { return n.success && slices.ContainsFunc(n.steps, (*Step).Doomed) }
