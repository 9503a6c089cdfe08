package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
)

// A Result is how one step ended.
type Result struct {
	// Ran is false for a step whose needs were not met.
	Ran bool
	// Object is what the step's write left in the cluster.
	Object *unstructured.Unstructured
	Err    error
}

// Done reports whether the step succeeded, or is in a contest over an object that exists.
func (r Result) Done() bool {
	return r.Ran && (r.Err == nil || r.Object != nil && write.IsContested(r.Err))
}

// An Outcome is what happened to the steps of a Decision.
type Outcome struct {
	// Problem is the most severe error of the steps that are not silent.
	Problem error
	results map[*Step]Result
}

// Of returns a step's result.
func (o *Outcome) Of(step *Step) Result { return o.results[step] }

// Err returns the most severe error of these steps, silent or not.
func (o *Outcome) Err(steps ...*Step) error {
	var err error
	for _, step := range steps {
		err = MostSevere(err, o.Of(step).Err)
	}
	return err
}

// Walk runs the steps whose needs are met. Perform is given each Apply, Patch, Delete, Event and Effect.
// With assumeBrief set, a wait that should end within moments counts as over.
func (d *Decision) Walk(assumeBrief bool, perform func(Action) (*unstructured.Unstructured, error)) *Outcome {
	o := &Outcome{results: make(map[*Step]Result, len(d.Steps))}
	for _, step := range d.Steps {
		if slices.ContainsFunc(step.Needs, func(n Need) bool { return !n.met(o) }) {
			continue
		}
		result := Result{Ran: true}
		switch action := step.Action.(type) {
		case nil:
		case failure:
			result.Err = action.err
		case Await:
			result.Err = action.Check(o.Of(action.Of).Object)
		default:
			result.Object, result.Err = perform(action)
		}
		if assumeBrief && IsBrief(result.Err) {
			result.Err = nil
		}
		if result.Err != nil && step.Explain != nil {
			result.Err = step.Explain(result.Err)
		}
		if o.results[step] = result; !step.Silent {
			o.Problem = MostSevere(o.Problem, result.Err)
		}
	}
	for _, update := range d.memos {
		update(o)
	}
	return o
}
