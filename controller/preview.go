package controller

import (
	"cmp"
	"context"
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
	Problem *decide.Problem
}

// A Preview attributes withheld writes to the passes that made them.
type Preview struct {
	// Writer has no connection to a cluster.
	Writer *write.Client

	writes  []write.Change
	warning *decide.Problem
}

// NewPreview returns a Preview of the install of that name.
func NewPreview(name string) *Preview {
	p := &Preview{}
	p.Writer = write.NewPreview(name, func(change write.Change) { p.writes = append(p.writes, change) })
	p.Writer.OnWarning(func(reason, message string) { p.warning = &decide.Problem{Reason: reason, Message: message} })
	return p
}

// Survey returns a Forecast for each object of each of the engine's reconcilers.
func (p *Preview) Survey(ctx context.Context, engine *Engine) ([]Forecast, error) {
	var forecasts []Forecast
	for visit := range engine.survey(ctx, p.Writer) {
		obj, err := visit.Loop.Objects.Metadata().Get(ctx, visit.Key.Namespace, visit.Key.Name)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		forecasts = append(forecasts, p.conclude(visit, obj))
		p.writes, p.warning = nil, nil
	}
	return forecasts, nil
}

func (p *Preview) conclude(visit Visit, obj *unstructured.Unstructured) Forecast {
	f := Forecast{Visit: visit, Object: obj, Problem: p.warning}
	final := obj
	for _, change := range p.writes {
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
		f.Problem = &decide.Problem{Reason: ready.Reason, Message: ready.Message}
	case visit.Err != nil:
		f.Problem = &decide.Problem{Reason: decide.NotReady(visit.Err).Reason, Message: visit.Err.Error()}
	}
	return f
}
