package stamp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// maxDelays bounds, in multiples of the delay, how long a source that never rests can put a restart off.
const maxDelays = 10

// A restarter rolls the workloads of one kind. All ways in meet here, in one
// record, so a workload that two of them reach restarts once.
type restarter struct {
	*stamper
	loop     *controller.Loop
	options  Options
	rollouts *rollouts
	// annotated is nil unless workloads' own annotations are honoured.
	annotated *annotatedSources
	rules     []*rule
	pending   sync.Map // of pendingRestart, by workload
	history   *templateHistory
	sameStore sync.Map // whether its resource versions compare with the workloads', by watch of sources
}

type pendingRestart struct {
	record       string
	since, moved time.Time
}

func (r *restarter) reconcile(ctx context.Context, reader *mapping.Reader, workload *unstructured.Unstructured) (time.Duration, error) {
	if workload.GetDeletionTimestamp() != nil {
		r.forgetWorkload(watch.KeyOf(workload))
		return 0, nil
	}
	untilTimeout, err := r.followRollout(ctx, reader, workload)
	if err != nil {
		return 0, err
	}
	wait, err := r.restartIfDue(ctx, reader, workload)
	if wait == 0 || untilTimeout > 0 && untilTimeout < wait {
		wait = untilTimeout
	}
	return wait, err
}

func (r *restarter) restartIfDue(ctx context.Context, reader *mapping.Reader, workload *unstructured.Unstructured) (time.Duration, error) {
	key, now := watch.KeyOf(workload), time.Now()
	here := place{loop: r.loop, key: key}
	// Unless this pass ends in line for a place, it must not keep others behind it.
	inLine := false
	defer func() {
		if !inLine {
			r.rollouts.leaveLine(here)
		}
	}()

	r.warnOfRemovedStamp(ctx, workload)
	v, err := r.judge(ctx, reader, workload, r.gather(ctx, reader, workload))
	if err == nil {
		v, err = r.creditRelease(ctx, reader, workload, v)
	}
	if err != nil {
		return 0, err
	}
	if len(v.causes) == 0 {
		r.pending.Delete(key)
		_, err := r.stamp(ctx, workload, v.record, nil)
		if err == nil && len(v.delivered) > 0 {
			r.announce(ctx, workload, "RestartSkipped", v.delivered, "the pod template changed afterwards, so its rollout delivers that")
		}
		return 0, decide.MostSevere(err, r.conclude(ctx, workload, v))
	}
	if wait := r.delay(key, v.record, now); wait > 0 {
		return wait, decide.IfRetryable(v.unknown)
	}
	if wait := r.limiter.wait(key, now); wait > 0 {
		r.warn(ctx, workload, "RestartLimited", fmt.Sprintf("Restarted as often as --restart-limit=%s allows; the last change will still be delivered", &r.limiter.limit))
		return wait, decide.IfRetryable(v.unknown)
	}
	if rollsByItself(workload) {
		if inLine = !r.rollouts.countEarlier(ctx, reader) || !r.rollouts.acquire(here); inLine {
			return 0, decide.IfRetryable(v.unknown)
		}
	}

	if err := r.restart(ctx, workload, v, now); err != nil {
		// After any other failure the place stays ours until the retry, which sees whether the patch got through.
		if isRefusal(err) {
			r.rollouts.giveUp(here)
		}
		return 0, asRestartFailure(err, v.causes)
	}
	return 0, r.conclude(ctx, workload, v)
}

func (r *restarter) restart(ctx context.Context, workload *unstructured.Unstructured, v verdict, now time.Time) error {
	patch := map[string]any{}
	if err := unstructured.SetNestedField(patch, now.UTC().Format(nanoseconds), restartedAtPath...); err != nil {
		return fmt.Errorf("building the patch: %w", err)
	}
	if _, err := r.stamp(ctx, workload, v.record, patch); err != nil {
		return err
	}
	key := watch.KeyOf(workload)
	r.pending.Delete(key)
	r.limiter.count(key, now)
	r.engine.Metrics.Restarts.Inc()
	if why := whyNotRolling(workload); why != "" {
		r.announce(ctx, workload, "RestartDeferred", v.causes, why)
	} else {
		r.announce(ctx, workload, "Restarted", v.causes, "")
	}
	r.loop.Wake(key) // to follow the rollout
	return nil
}

// announce says what became of some changes, in an Event and the log.
func (r *restarter) announce(ctx context.Context, workload *unstructured.Unstructured, reason string, causes []cause, remark string) {
	message := describe(causes)
	if remark != "" {
		message += "; " + remark
	}
	r.engine.Writer.Event(workload, false, reason, message)
	logr.FromContextOrDiscard(ctx).Info(reason, "object", decide.Describe(workload), "by", message)
}

// isRefusal reports whether a write certainly had no effect, and is unlikely to have one at the next try.
func isRefusal(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) && !decide.Transient(err)
	}
	return !decide.Transient(err) && decide.NotReady(err).Reason != decide.ReasonApplyFailed
}

// asRestartFailure names the changes that are held up, unless err has a reason of its own or will pass.
func asRestartFailure(err error, causes []cause) error {
	if decide.Transient(err) || decide.NotReady(err).Reason != decide.ReasonApplyFailed {
		return err
	}
	return fmt.Errorf("%w: %w", &decide.Problem{Reason: "RestartFailed", Message: "Cannot restart for " + describe(causes), Retry: true}, err)
}

// delay returns how much longer the sources must rest.
func (r *restarter) delay(key types.NamespacedName, record string, now time.Time) time.Duration {
	stored, _ := r.pending.Load(key)
	p, waiting := stored.(pendingRestart)
	if !waiting {
		p.since = now
	}
	if p.record != record {
		p.record, p.moved = record, now
	}
	r.pending.Store(key, p)
	return min(p.moved.Add(r.options.Delay).Sub(now), p.since.Add(maxDelays*r.options.Delay).Sub(now))
}

// followRollout keeps the workload's place while its last restart rolls out, and
// returns how much longer it may.
func (r *restarter) followRollout(ctx context.Context, reader *mapping.Reader, workload *unstructured.Unstructured) (time.Duration, error) {
	here := place{loop: r.loop, key: watch.KeyOf(workload)}
	if r.rollouts.mayBeRolling(here, workload) {
		// Status matters only now. Read again, or a change since the first read would be missed.
		current, err := reader.Get(ctx, r.dependents, here.key.Namespace, here.key.Name, schema.NewPath("status"))
		if err != nil || current == nil {
			return 0, err
		}
		workload = current
	}
	left, timedOut := r.rollouts.observe(here, workload)
	if timedOut {
		r.engine.Writer.Event(workload, true, "RolloutTimedOut",
			fmt.Sprintf("The restart has not rolled out within --restart-timeout=%s; other workloads go ahead", r.options.Timeout))
	}
	return left, nil
}

func (r *restarter) gather(ctx context.Context, reader *mapping.Reader, workload *unstructured.Unstructured) gathering {
	var g gathering
	if optsOut(workload) {
		return g
	}
	if r.annotated != nil {
		r.annotated.gather(ctx, reader, workload, &g)
	}
	for _, rule := range r.rules {
		rule.gather(ctx, reader, workload, &g)
	}
	if err := requireTemplate(workload); err != nil {
		if len(g.sources) > 0 || r.annotated != nil && r.annotated.asksForUsed(workload) {
			return gathering{mistake: err}
		}
		return gathering{}
	}
	return g
}

func (r *restarter) forgetWorkload(key types.NamespacedName) {
	r.forget(key)
	r.pending.Delete(key)
	r.rollouts.forget(place{loop: r.loop, key: key})
}

func optsOut(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()[wellknown.IgnoreAnnotation] == "true"
}

func (*restarter) remembersDeleted() bool { return true }

// digestOf leaves out the UID: the same data created again is no change. The
// name is in, so that equal digests do not give away equal Secrets.
func (*restarter) digestOf(s source, key []byte, obj *unstructured.Unstructured) string {
	content := s.watch.Digested(obj).Object
	values := []any{obj.GetNamespace(), obj.GetName()}
	for _, field := range s.fields {
		value, _ := field.Get(content)
		values = append(values, value)
	}
	return digest(key, values)
}

func (*restarter) difference(_ source, before, _ string) string {
	if before == "" {
		return "created"
	}
	return "data changed"
}
