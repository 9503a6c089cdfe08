package restart

import (
	"context"
	"errors"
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
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
)

var errNoSlot = errors.New("as many rollouts are in flight as --max-concurrent-restarts allows")

// A workloadID names a workload of any kind.
type workloadID struct {
	loop *controller.Loop
	key  types.NamespacedName
}

// rollouts caps the restarts in flight, over all kinds of workload: each takes a slot.
// Which are in flight can be read from the workloads, so the cap holds across a failover.
// Decisions only read it. It changes in Effects, so a prediction takes no slot and waits for none.
type rollouts struct {
	limit   int
	timeout time.Duration
	gauge   prometheus.Gauge
	loops   []*controller.Loop

	counting sync.Mutex // guards counted
	// counted has the kinds whose rollouts from an earlier process are among inFlight.
	counted sets.Set[*controller.Loop]

	mu       sync.Mutex // guards the rest
	inFlight sets.Set[workloadID]
	queue    []workloadID
	// finished has the restart that each workload was last seen to finish, so a later crash is not taken for it.
	finished map[workloadID]time.Time
}

func newRollouts(limit int, timeout time.Duration, gauge prometheus.Gauge) *rollouts {
	return &rollouts{
		limit: limit, timeout: timeout, gauge: gauge,
		counted: sets.New[*controller.Loop](), inFlight: sets.New[workloadID](), finished: map[workloadID]time.Time{},
	}
}

// takeSlot returns the Effect that takes a slot or fails. After a failure, the workload is woken when it is worth another try.
//
// It first counts the rollouts that an earlier process began, whose own passes may still be queued.
// So it fails while some kind of workload has neither been listed nor turned out to be unavailable.
func (r *rollouts) takeSlot(reader *decide.Reader, id workloadID) decide.Effect {
	uncounted, unavailable, pending := map[*controller.Loop][]*unstructured.Unstructured{}, []*controller.Loop{}, false
	r.counting.Lock()
	defer r.counting.Unlock()
	for _, loop := range r.loops {
		if r.limit == 0 {
			break
		}
		// Reading no object makes the workload depend on the state of the watch alone. The namespace spares a scan of all.
		_, err := reader.List(loop.Objects, id.key.Namespace, labels.Nothing(), decide.Bookkeeping.Following())
		if err == nil && !r.counted.Has(loop) {
			var workloads []*unstructured.Unstructured
			if workloads, err = reader.PeekAll(loop.Objects, "", labels.Everything()); err == nil {
				uncounted[loop] = workloads
			}
		}
		if watch.StateOf(err) == watch.Pending {
			pending = pending || !r.counted.Has(loop)
		} else if err != nil {
			unavailable = append(unavailable, loop)
		}
	}
	return func(context.Context) error {
		if r.count(uncounted, unavailable); pending || !r.acquire(id) {
			return errNoSlot
		}
		return nil
	}
}

func (r *rollouts) count(uncounted map[*controller.Loop][]*unstructured.Unstructured, unavailable []*controller.Loop) {
	r.counting.Lock()
	defer r.counting.Unlock()
	for _, loop := range unavailable {
		r.counted.Delete(loop)
		r.forgetKind(loop)
	}
	for loop, workloads := range uncounted {
		if r.counted.Has(loop) {
			continue // by another pass, since this one listed them
		}
		for _, workload := range workloads {
			if id, at := (workloadID{loop: loop, key: watch.KeyOf(workload)}), record.LastRestart(workload); r.timeLeft(at) > 0 && r.unfinished(id, at) {
				r.update(id, r.progressOf(id, workload))
				loop.Wake(id.key)
			}
		}
		r.counted.Insert(loop)
	}
}

// acquire takes a slot, or queues the workload for one.
func (r *rollouts) acquire(id workloadID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limit > 0 && !r.inFlight.Has(id) {
		i := slices.Index(r.queue, id)
		if i < 0 {
			i, r.queue = len(r.queue), append(r.queue, id)
		}
		if i >= r.limit-r.inFlight.Len() {
			return false
		}
		r.queue = slices.Delete(r.queue, i, i+1)
	}
	r.gauge.Set(float64(r.inFlight.Insert(id).Len()))
	return true
}

// unfinished reports whether the workload's restart of that time has yet to be seen to end.
func (r *rollouts) unfinished(id workloadID, at time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !at.IsZero() && !r.finished[id].Equal(at)
}

// timeLeft does not trust a time in the future, which anybody can write into a workload.
func (r *rollouts) timeLeft(since time.Time) time.Duration {
	if elapsed := time.Since(since); elapsed > -time.Minute && elapsed < r.timeout {
		return r.timeout - elapsed
	}
	return 0
}

// progress is how a workload's last restart is going.
type progress struct {
	restartedAt time.Time
	// left is how much longer it may keep its slot, and zero once it has ended.
	left time.Duration
	// timedOut is set if it still has a slot, and no time left.
	timedOut bool
}

// progressOf needs the workload's status only if its last restart is unfinished.
func (r *rollouts) progressOf(id workloadID, workload *unstructured.Unstructured) progress {
	p := progress{restartedAt: record.LastRestart(workload)}
	if r.unfinished(id, p.restartedAt) && rollsByItself(workload) && health.Awaited(workload) != "" {
		r.mu.Lock()
		defer r.mu.Unlock()
		p.left = r.timeLeft(p.restartedAt)
		p.timedOut = p.left == 0 && r.inFlight.Has(id)
	}
	return p
}

// update keeps or frees the workload's slot.
func (r *rollouts) update(id workloadID, p progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.left > 0 {
		r.gauge.Set(float64(r.inFlight.Insert(id).Len()))
		return
	}
	if !p.restartedAt.IsZero() {
		r.finished[id] = p.restartedAt
	}
	r.releaseLocked(id)
}

func (r *rollouts) dequeue(id workloadID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.queue, id); i >= 0 {
		r.queue = slices.Delete(r.queue, i, i+1)
		r.wakeNextLocked()
	}
}

// release frees a slot that was taken for a restart that did not happen.
func (r *rollouts) release(id workloadID) { r.update(id, progress{}) }

func (r *rollouts) forget(id workloadID) {
	r.dequeue(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.finished, id)
	r.releaseLocked(id)
}

// forgetKind frees the slots of an unavailable kind, whose workloads get no pass until it is back.
func (r *rollouts) forgetKind(loop *controller.Loop) {
	r.mu.Lock()
	ids := slices.Concat(r.queue, r.inFlight.UnsortedList())
	r.mu.Unlock()
	for _, id := range ids {
		if id.loop == loop {
			r.forget(id)
		}
	}
}

func (r *rollouts) releaseLocked(id workloadID) {
	if r.inFlight.Has(id) {
		r.gauge.Set(float64(r.inFlight.Delete(id).Len()))
		r.wakeNextLocked()
	}
}

func (r *rollouts) wakeNextLocked() {
	for _, id := range r.queue[:min(len(r.queue), max(0, r.limit-r.inFlight.Len()))] {
		id.loop.Wake(id.key)
	}
}
