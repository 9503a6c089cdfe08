// Package stamp forwards to the operator's touch and restart actions.
//
// Deprecated: they are the operator's own. To follow other objects, use package follow.
package stamp

import (
	"context"
	"time"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/action/restart"
	"knockon.dev/knockon/internal/action/touch"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A Limit allows Count touches or restarts of one object in any period of length Per.
type Limit record.Limit

// Set parses "COUNT/DURATION", or "0" for no limit.
func (l *Limit) Set(text string) error { return (*record.Limit)(l).Set(text) }

func (l *Limit) String() string { return (*record.Limit)(l).String() }

// Type names the value in help text.
func (l *Limit) Type() string { return (*record.Limit)(l).Type() }

// Options configure touches and restarts, as the flags of `knockon run` do.
type Options struct {
	Entries                           []*watches.Entry
	TriggerLimit, RestartLimit        Limit
	Annotations, Reloader, RestartAll bool
	Workloads                         []schema.KindRef
	Delay, Timeout                    time.Duration
	MaxRollouts                       int
	StateNamespace                    string
	EnsureStateNamespace              func(context.Context) error
}

// Add gives the engine a reconciler for each kind that is touched or restarted.
func Add(engine *controller.Engine, o Options) {
	key := &record.DigestKey{Namespace: o.StateNamespace, EnsureNamespace: o.EnsureStateNamespace}
	touch.Action{Key: key, Limit: record.Limit(o.TriggerLimit)}.Add(engine, o.Entries)
	restart.Action{
		Key: key, Limit: record.Limit(o.RestartLimit), Annotations: o.Annotations, Reloader: o.Reloader, All: o.RestartAll,
		Workloads: o.Workloads, Delay: o.Delay, MaxRollouts: o.MaxRollouts, Timeout: o.Timeout,
	}.Add(engine, o.Entries)
}
