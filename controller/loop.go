package controller

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// Each key backs off by itself: one that keeps failing slows no other.
const (
	firstRetry   = 25 * time.Millisecond
	slowestRetry = 30 * time.Second
)

// A Reconciler brings the objects of one watch in line with what they depend on.
type Reconciler struct {
	// Name labels its logs and metrics.
	Name    string
	Objects *watch.Watch
	// Role is what it keeps on its objects. Two of one role on one kind would undo each other's writes.
	Role string
	// Fields are those of the object itself that call for another pass.
	Fields []schema.Path
	// Decide says what one pass is to do. It sees of obj only Fields, and the status if the watch writes that.
	Decide func(reader *decide.Reader, obj *unstructured.Unstructured) *decide.Decision
	// Reconcile, which makes one pass and writes by itself, is called if Decide is nil. An error is retried with backoff.
	//
	// Deprecated: to follow other objects, use package follow.
	Reconcile func(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured) (again time.Duration, err error)
	// Forget, if set, drops what is remembered of an object that is gone.
	Forget func(types.NamespacedName)
	// Cleanup, if set, removes what a deleted object has left behind.
	Cleanup *Cleanup
}

// A Loop is the queue of one Reconciler.
type Loop struct {
	Reconciler
	engine         *Engine
	contestsLogged *cache.Expiring
	// lanes and queue exist once the engine is running.
	lanes *lanes
	queue workqueue.TypedRateLimitingInterface[types.NamespacedName]
}

func newLoop(e *Engine, r Reconciler) *Loop {
	e.Metrics.QueueDepth.WithLabelValues(r.Name)
	e.Metrics.InFlight.WithLabelValues(r.Name)
	for _, result := range []string{"success", "error", "waiting"} {
		e.Metrics.Reconciles.WithLabelValues(r.Name, result)
	}
	return &Loop{Reconciler: r, engine: e, contestsLogged: cache.NewExpiring()}
}

func (l *Loop) open() {
	type key = types.NamespacedName
	m := l.engine.Metrics
	l.lanes = newLanes(m.QueueDepth.WithLabelValues(l.Name), m.QueueLatency.WithLabelValues(l.Name))
	l.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[key](firstRetry, slowestRetry),
		workqueue.TypedRateLimitingQueueConfig[key]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[key]{
				Queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[key]{Queue: l.lanes}),
			}),
		})
}

// Wake queues an object ahead of bulk work.
func (l *Loop) Wake(key types.NamespacedName) {
	if l.engine.running.Load() {
		l.enqueue(key, true)
	}
}

// WakeAfter queues an object later. Of several such calls the earliest wins.
func (l *Loop) WakeAfter(key types.NamespacedName, delay time.Duration) {
	if l.engine.running.Load() {
		l.queue.AddAfter(key, delay)
	}
}

func (l *Loop) enqueue(key types.NamespacedName, direct bool) {
	if direct {
		l.lanes.hurry(key)
	}
	l.queue.Add(key)
}

func (l *Loop) enqueueAll() {
	for _, key := range l.Objects.Keys() {
		l.queue.Add(key)
	}
	l.enqueueDeletedOwners()
}

func (l *Loop) work(ctx context.Context, stop <-chan struct{}) {
	log := logr.FromContextOrDiscard(ctx).WithValues("controller", l.Name, "kind", l.Objects.Spec().Kind.String())
	ctx = write.WithWriter(logr.NewContext(ctx, log), l)
	for {
		key, _ := l.queue.Get()
		// A queue that is shut down still hands out its backlog.
		select {
		case <-stop:
			return
		default:
			l.process(ctx, log, key)
		}
	}
}

// process alone owns Done, Forget and retry.
func (l *Loop) process(ctx context.Context, log logr.Logger, key types.NamespacedName) {
	defer l.queue.Done(key)
	m, began := l.engine.Metrics, time.Now()
	inFlight := m.InFlight.WithLabelValues(l.Name)
	inFlight.Inc()
	defer inFlight.Dec()

	visit := l.pass(ctx, key, l.engine.Writer)
	err := visit.Err

	result := "waiting"
	switch contest, contested := errors.AsType[*write.ContestedError](err); {
	case err == nil:
		result = "success"
		l.queue.Forget(key)
	case ctx.Err() != nil:
	case contested:
		l.noteContest(log, key, contest)
		l.queue.AddAfter(key, contest.RetryAfter)
	case watch.StateOf(err) != "":
		// The watch has said why. Its return wakes those who read it, but not one who only wrote through it.
		l.queue.AddRateLimited(key)
	case decide.Transient(err):
		log.V(1).Info("The cache was behind; trying again", "object", decide.ObjectName(key), "cause", err.Error())
		l.queue.AddRateLimited(key)
	default:
		result = "error"
		log.Error(err, "Reconcile failed", "object", decide.ObjectName(key), "retries", l.queue.NumRequeues(key))
		if seconds, throttled := apierrors.SuggestsClientDelay(err); throttled && seconds > 0 {
			l.queue.AddAfter(key, time.Duration(seconds)*time.Second)
		} else {
			l.queue.AddRateLimited(key)
		}
	}
	if visit.again > 0 {
		l.queue.AddAfter(key, visit.again)
	}
	m.Reconciles.WithLabelValues(l.Name, result).Inc()
	m.ReconcileDuration.WithLabelValues(l.Name).Observe(time.Since(began).Seconds())
}

// noteContest logs a contest once a minute, though each of the other writer's edits brings a pass.
func (l *Loop) noteContest(log logr.Logger, key types.NamespacedName, contest error) {
	if logged, _ := l.contestsLogged.Get(key); logged != contest.Error() {
		l.contestsLogged.Set(key, contest.Error(), time.Minute)
		log.Error(contest, decide.ReasonContested, "object", decide.ObjectName(key))
	}
}
