package controller

import (
	"context"
	"iter"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/mapping"
)

// A Visit is the account of one pass over one object.
type Visit struct {
	Loop *Loop
	Key  types.NamespacedName
	// Reads is what the pass depended on, beginning with the object itself.
	Reads []mapping.Dependency
	Err   error
}

// Survey reconciles every object once, one at a time, in the order in which the
// reconcilers were added. Over a snapshot and a previewing writer it tells what
// the operator would read and write, by running the operator's own code.
func (e *Engine) Survey(ctx context.Context) iter.Seq[Visit] {
	return func(yield func(Visit) bool) {
		for _, loop := range e.loops {
			for _, key := range loop.Objects.Keys() {
				_, err := loop.pass(ctx, key)
				if !yield(Visit{Loop: loop, Key: key, Reads: e.index.Dependencies(task{loop, key}), Err: err}) {
					return
				}
			}
		}
	}
}
