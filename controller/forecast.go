package controller

import (
	"cmp"
	"context"
	"iter"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
)

// A Forecast is what the operator would do for one object.
type Forecast struct {
	Visit
	Object *unstructured.Unstructured
	// Writes are in order, and leave out those to the object's own status.
	Writes []write.Change
	// Problem is why the object would not be Ready, or get a Warning. It
	// supposes that the server accepts every write.
	Problem *Problem
}

// A Problem is why an object is not Ready.
type Problem decide.Problem

func (p *Problem) Error() string { return p.Message }

// Unwrap lets the engine recognise a Problem that a Reconcile function returns.
func (p *Problem) Unwrap() error { return (*decide.Problem)(p) }

// Forecast returns what each reconciler would do for each of its objects, over a snapshot.
// It needs no Writer, and does not use one that the engine has.
func (e *Engine) Forecast(ctx context.Context) ([]Forecast, error) {
	return newForecaster(e.Name).run(ctx, e)
}

// visitAll makes one pass over every object, one at a time, in the order in which the reconcilers were added.
func (e *Engine) visitAll(ctx context.Context, writer *write.Client) iter.Seq[Visit] {
	return func(yield func(Visit) bool) {
		for _, loop := range e.loops {
			for _, key := range loop.Objects.Keys() {
				visit := loop.pass(ctx, key, writer)
				if visit.Reads = e.index.Dependencies(task{loop, key}); !yield(visit) {
					return
				}
			}
		}
	}
}

// A forecaster collects the writes and the Warning of the current pass.
type forecaster struct {
	// writer has no connection to a cluster.
	writer  *write.Client
	writes  []write.Change
	warning *Problem
}

func newForecaster(install string) *forecaster {
	c := &forecaster{}
	c.writer = write.NewPreview(install, func(change write.Change) { c.writes = append(c.writes, change) })
	c.writer.OnWarning(func(reason, message string) { c.warning = &Problem{Reason: reason, Message: message} })
	return c
}

func (c *forecaster) run(ctx context.Context, engine *Engine) ([]Forecast, error) {
	var forecasts []Forecast
	for visit := range engine.visitAll(ctx, c.writer) {
		obj, err := visit.Loop.Objects.Metadata().Get(ctx, visit.Key.Namespace, visit.Key.Name)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		forecasts = append(forecasts, c.conclude(visit, obj))
		c.writes, c.warning = nil, nil
	}
	return forecasts, nil
}

func (c *forecaster) conclude(visit Visit, obj *unstructured.Unstructured) Forecast {
	f := Forecast{Visit: visit, Object: obj, Problem: c.warning}
	final := obj
	for _, change := range c.writes {
		own := change.Before != nil && change.After != nil && decide.IDOf(change.After) == decide.IDOf(obj)
		if own && !reflect.DeepEqual(change.Before.Object["status"], change.After.Object["status"]) {
			final = change.After
		} else {
			f.Writes = append(f.Writes, change)
		}
	}
	switch ready := write.ConditionOf(final, write.Ready); {
	case f.Problem != nil:
	case ready.Status == metav1.ConditionFalse && visit.Loop.Objects.Spec().WritesStatus:
		f.Problem = &Problem{Reason: ready.Reason, Message: ready.Message}
	case visit.Err != nil:
		f.Problem = &Problem{Reason: decide.NotReady(visit.Err).Reason, Message: visit.Err.Error()}
	}
	return f
}
