package stamp

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
)

// A place is a workload, as one who holds or awaits a turn to roll out.
type place struct {
	loop *controller.Loop
	key  types.NamespacedName
}

// rollouts caps the restarts in flight, over all kinds of workload. Who is
// rolling can be read from the workloads, so the cap holds across a failover.
type rollouts struct {
	limit   int
	timeout time.Duration
	gauge   prometheus.Gauge
	loops   []*controller.Loop

	counting sync.Mutex // guards counted
	// counted has the kinds whose rollouts in flight are among held.
	counted sets.Set[*controller.Loop]

	mu   sync.Mutex // guards the rest
	held sets.Set[place]
	line []place
	// finished has the restart that each workload was last seen to finish, so a later crash is not taken for it.
	finished map[place]time.Time
}

func newRollouts(options Options, gauge prometheus.Gauge) *rollouts {
	return &rollouts{
		limit: options.MaxRollouts, timeout: options.Timeout, gauge: gauge,
		counted: sets.New[*controller.Loop](), held: sets.New[place](), finished: map[place]time.Time{},
	}
}

// acquire takes a place, or puts p in line to be woken when its turn comes.
func (r *rollouts) acquire(p place) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limit > 0 && !r.held.Has(p) {
		i := slices.Index(r.line, p)
		if i < 0 {
			i, r.line = len(r.line), append(r.line, p)
		}
		if i >= r.limit-r.held.Len() {
			return false
		}
		r.line = slices.Delete(r.line, i, i+1)
	}
	r.held.Insert(p)
	r.gauge.Set(float64(r.held.Len()))
	return true
}

// countEarlier finds the rollouts that an earlier process began, whose own passes may still be queued.
// It reports false while some kind has neither been listed nor failed, and reader's owner is woken when it has.
func (r *rollouts) countEarlier(ctx context.Context, reader *mapping.Reader) bool {
	if r.limit == 0 {
		return true
	}
	r.counting.Lock()
	defer r.counting.Unlock()
	for _, loop := range r.loops {
		if state := loop.Objects.State(); state != watch.Synced && state != watch.Pending {
			r.counted.Delete(loop) // its workloads are forgotten until it is back
			continue
		}
		if r.counted.Has(loop) {
			continue
		}
		// Reading no object makes the caller depend on the state of the watch alone.
		workloads, err := reader.List(ctx, loop.Objects, "", labels.Nothing())
		if err == nil {
			workloads, err = loop.Objects.List(ctx, "", labels.Everything())
		}
		if watch.StateOf(err) == watch.Pending {
			return false
		} else if err != nil {
			continue
		}
		for _, workload := range workloads {
			if p := (place{loop: loop, key: watch.KeyOf(workload)}); r.mayBeRolling(p, workload) {
				r.observe(p, workload)
				loop.Wake(p.key)
			}
		}
		r.counted.Insert(loop)
	}
	return true
}

func (r *rollouts) mayBeRolling(p place, workload *unstructured.Unstructured) bool {
	at := lastRestart(workload)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.timeLeft(at) > 0 && !r.finished[p].Equal(at)
}

// timeLeft does not trust a time in the future, which anybody can write into a workload.
func (r *rollouts) timeLeft(since time.Time) time.Duration {
	if elapsed := time.Since(since); elapsed > -time.Minute && elapsed < r.timeout {
		return r.timeout - elapsed
	}
	return 0
}

// observe holds or frees p's place by the state of its workload. It returns how
// much longer the place may be held, or that it has just been lost to the timeout.
func (r *rollouts) observe(p place, workload *unstructured.Unstructured) (left time.Duration, timedOut bool) {
	at := lastRestart(workload)
	left = r.timeLeft(at)
	r.mu.Lock()
	defer r.mu.Unlock()
	rolling := !at.IsZero() && !r.finished[p].Equal(at) && rollsByItself(workload) && health.Awaited(workload) != ""
	if rolling && left > 0 {
		r.held.Insert(p)
		r.gauge.Set(float64(r.held.Len()))
		return left, false
	}
	if !at.IsZero() {
		r.finished[p] = at
	}
	timedOut = rolling && r.held.Has(p)
	r.release(p)
	return 0, timedOut
}

func (r *rollouts) leaveLine(p place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.line, p); i >= 0 {
		r.line = slices.Delete(r.line, i, i+1)
		r.callNext()
	}
}

// giveUp frees a place that was acquired for a restart that did not happen.
func (r *rollouts) giveUp(p place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(p)
}

func (r *rollouts) forget(p place) {
	r.leaveLine(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.finished, p)
	r.release(p)
}

func (r *rollouts) release(p place) {
	if r.held.Has(p) {
		r.gauge.Set(float64(r.held.Delete(p).Len()))
		r.callNext()
	}
}

func (r *rollouts) callNext() {
	for _, p := range r.line[:min(len(r.line), max(0, r.limit-r.held.Len()))] {
		p.loop.Wake(p.key)
	}
}
