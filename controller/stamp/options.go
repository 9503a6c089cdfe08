package stamp

import (
	"context"
	"sync"
	"time"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Options configure touches and restarts.
type Options struct {
	// Entries are those of the watches file and of --trigger.
	Entries      []*watches.Entry
	TriggerLimit Limit

	// Annotations honours our restart annotations on Workloads; Reloader honours Reloader's too.
	Annotations, Reloader bool
	Workloads             []schema.KindRef
	// Delay is how long sources must stay unchanged before a restart.
	Delay time.Duration
	// MaxRollouts caps the rollouts in flight; 0 is no cap. One frees its place after Timeout at the latest.
	MaxRollouts  int
	Timeout      time.Duration
	RestartLimit Limit

	// StateNamespace holds the digest key. EnsureStateNamespace, if set, is called when it turns out not to exist.
	StateNamespace       string
	EnsureStateNamespace func(context.Context) error
}

// Add gives the engine a reconciler for each kind that is touched or restarted.
func Add(engine *controller.Engine, options Options) {
	// Opened on first use: without it, no right on any Secret is needed.
	keys := sync.OnceValue(func() *keyring { return openKeyring(engine, options) })
	addTouches(engine, options, keys)
	addRestarts(engine, options, keys)
}
