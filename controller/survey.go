package controller

import (
	"context"
	"iter"

	"knockon.dev/knockon/controller/write"
)

// Survey makes one pass over every object, one at a time, in the order in which the reconcilers were added.
//
// Deprecated: use Forecast, which needs no writer.
func (e *Engine) Survey(ctx context.Context) iter.Seq[Visit] { return e.survey(ctx, e.Writer) }

func (e *Engine) survey(ctx context.Context, writer *write.Client) iter.Seq[Visit] {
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

// Forecast returns what each reconciler decides for each of its objects, over a snapshot.
// It works on an engine that has no Writer, and leaves one that it has alone.
func (e *Engine) Forecast(ctx context.Context) ([]Forecast, error) {
	return NewPreview(e.Name).Survey(ctx, e)
}
