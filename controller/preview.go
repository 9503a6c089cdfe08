package controller

import (
	"context"
	"iter"

	"knockon.dev/knockon/controller/write"
)

// Survey makes one pass over every object, through the engine's Writer.
//
// Deprecated: use Forecast, which needs no writer.
func (e *Engine) Survey(ctx context.Context) iter.Seq[Visit] { return e.visitAll(ctx, e.Writer) }

// A Preview attributes withheld writes to the passes that made them.
//
// Deprecated: use [Engine.Forecast].
type Preview struct {
	// Writer has no connection to a cluster.
	Writer *write.Client

	forecaster *forecaster
}

// NewPreview returns a Preview of the install of that name.
//
// Deprecated: use [Engine.Forecast].
func NewPreview(name string) *Preview {
	c := newForecaster(name)
	return &Preview{Writer: c.writer, forecaster: c}
}

// Survey returns a Forecast for each object of each of the engine's reconcilers.
//
// Deprecated: use [Engine.Forecast].
func (p *Preview) Survey(ctx context.Context, engine *Engine) ([]Forecast, error) {
	return p.forecaster.run(ctx, engine)
}
