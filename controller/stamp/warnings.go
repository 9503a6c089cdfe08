package stamp

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
)

// failureReminder is how often a failure that lasts is reported again. Events expire after an hour.
const failureReminder = 5 * time.Minute

// A failure is the last one that a dependent was warned of. The message is no part
// of it: a webhook's may differ at each retry.
type failure struct {
	reason string
	at     time.Time
}

type reconcileFunc = func(context.Context, *mapping.Reader, *unstructured.Unstructured) (time.Duration, error)

// warnOfFailures gives each error of a pass a Warning. We write no status on a
// dependent, so an Event is all that its owner can see.
func (st *stamper) warnOfFailures(reconcile reconcileFunc) reconcileFunc {
	return func(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured) (time.Duration, error) {
		again, err := reconcile(ctx, reader, obj)
		// An unavailable kind is reported once, by its watch.
		if err == nil || decide.Transient(err) || watch.StateOf(err) != "" || ctx.Err() != nil {
			return again, err
		}
		reason := decide.NotReady(err).Reason
		stored, _ := st.failures.Load(watch.KeyOf(obj))
		if last, _ := stored.(failure); last.reason != reason || time.Since(last.at) > failureReminder {
			st.failures.Store(watch.KeyOf(obj), failure{reason: reason, at: time.Now()})
			st.engine.Writer.Event(obj, true, reason, err.Error())
		}
		return again, err
	}
}

// warn records a Warning, unless it was the last one for this dependent.
func (st *stamper) warn(ctx context.Context, obj *unstructured.Unstructured, reason, message string) {
	if last, _ := st.warned.Swap(watch.KeyOf(obj), message); last != message {
		logr.FromContextOrDiscard(ctx).Info(message, "object", decide.Describe(obj), "reason", reason)
		st.engine.Writer.Event(obj, true, reason, message)
	}
}

// warnOfRemovedStamp explains a rollout that nobody meant. A replace or an undo, which are meant
// to roll, takes the record along with the stamp.
func (r *restarter) warnOfRemovedStamp(ctx context.Context, workload *unstructured.Unstructured) {
	saved := r.backups.of(workload)
	if saved == nil || saved.restart.IsZero() || !lastRestart(workload).IsZero() || !r.holds(workload, saved.record) {
		return
	}
	saved.restart = time.Time{}
	const reason, message = "RestartAnnotationRemoved", "Another writer removed " + wellknown.RestartedAtAnnotation + " from the pod template, which rolls the pods " +
		`or undoes a restart in progress. If the manifest's pod template has an "annotations:" key with no value, delete it or write "annotations: {}"`
	logr.FromContextOrDiscard(ctx).Info(message, "object", decide.Describe(workload), "reason", reason)
	r.engine.Writer.Event(workload, true, reason, message)
}

// conclude ends a pass in which some sources may have been unknown.
func (st *stamper) conclude(ctx context.Context, obj *unstructured.Unstructured, v verdict) error {
	problem := v.mistake
	if v.unknown != nil && watch.StateOf(v.unknown) == "" {
		problem = v.unknown // an unavailable kind is reported once, by its watch
	}
	if problem == nil {
		st.warned.Delete(watch.KeyOf(obj))
	} else {
		st.warn(ctx, obj, decide.NotReady(problem).Reason, problem.Error())
	}
	return decide.IfRetryable(v.unknown)
}
