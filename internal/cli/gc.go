package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// A large heap is mostly caches that live long. Go's default of 100 would
	// hold as much again in garbage, to save little CPU.
	leastGCPercent = 50
	// A small one would be collected many times a second under load, to save a
	// few MiB. So it may grow to about smallHeap, though by no more than mostGCPercent.
	mostGCPercent = 200
	smallHeap     = 30 << 20
)

// gcPercent is the GOGC for so many bytes of live heap.
func gcPercent(live uint64) int {
	room := smallHeap - min(live, smallHeap)
	return max(leastGCPercent, int(min(100*room/max(live, 1), mostGCPercent))) //nolint:gosec // At most mostGCPercent.
}

// paceGC sets GOGC now and after collections, until ctx ends. Under load it may lag by one.
// Provisioning 1,000 projects, it lowers peak memory by 7% against Go's default, with no more
// collections. A fixed GOGC of 50 saves another 5%, but collects over twice as often.
func paceGC(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// A pointer, as the runtime may batch small objects without any and never clean them up.
	runtime.AddCleanup(new(*byte), paceGC, ctx)
}
