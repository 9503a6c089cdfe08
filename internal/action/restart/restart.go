package restart

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// maxDelays bounds, in multiples of the delay, how long a source that keeps changing can put a restart off.
const maxDelays = 10

const reasonRestartFailed = "RestartFailed"

// A restarter rolls the workloads of one kind. Annotations and entries share
// one record, so a workload that several of them reach restarts once.
type restarter struct {
	spec     watch.Spec
	loop     *controller.Loop
	delay    time.Duration
	restarts prometheus.Counter
	rollouts *rollouts
	// annotated is nil unless workloads' own annotations are honoured.
	annotated *annotatedSources
	rules     []*rule
	history   *templateHistory
	pending   sync.Map // of pendingRestart, by workload
	sameStore sync.Map // whether its resource versions compare with the workloads', by watch of sources
}

// A pendingRestart waits for its sources to stop changing.
type pendingRestart struct {
	record           string
	since, changedAt time.Time
}

func (r *restarter) Decide(p *record.Pass) error {
	id := workloadID{loop: r.loop, key: watch.KeyOf(p.Object)}
	if err := r.followRollout(p, id); err != nil {
		return err
	}
	p.WarnOfUndoneRestart()
	var slot *decide.Step
	diff, due, err := r.isDue(p, id.key)
	if due {
		slot = r.restart(p, id, diff)
	}
	// A workload that is not waiting for a slot must not keep others behind it.
	p.Add(decide.Do(func() { r.rollouts.dequeue(id) }), decide.NotFailed(slot))
	return err
}

// followRollout keeps the workload's slot while its last restart rolls out.
func (r *restarter) followRollout(p *record.Pass, id workloadID) (err error) {
	workload := p.Object
	if at := record.LastRestart(workload); r.rollouts.unfinished(id, at) {
		if workload, err = r.withStatus(p, r.rollouts.timeLeft(at) > 0); workload == nil {
			return err
		}
	}
	progress := r.rollouts.progressOf(id, workload)
	p.Add(decide.Do(func() { r.rollouts.update(id, progress) }))
	p.AgainWithin(progress.left)
	if progress.timedOut {
		p.Add(decide.Event{Object: workload, Warning: true, Reason: "RolloutTimedOut",
			Message: fmt.Sprintf("The restart has not rolled out within --restart-timeout=%s; other workloads go ahead", r.rollouts.timeout)})
	}
	return nil
}

var (
	statusFields = []schema.Path{schema.NewPath("status")}
	healthFields = []schema.Path{schema.Content, schema.NewPath("status"), schema.NewPath("metadata", "generation"), schema.NewPath("metadata", "deletionTimestamp")}
)

// withStatus reads the workload again, with what tells how its rollout is going. Status changes often, and is followed only on request.
func (r *restarter) withStatus(p *record.Pass, follow bool) (*unstructured.Unstructured, error) {
	use := decide.Use{Purpose: decide.Bookkeeping, Fields: []schema.Path{controller.Existence}, Unfollowed: healthFields}
	if follow {
		use.Fields = statusFields
	}
	return p.Reader.Get(r.loop.Objects, p.Object.GetNamespace(), p.Object.GetName(), use)
}

// isDue reports whether the workload is to restart now. If nothing calls for a restart, it has the record updated.
func (r *restarter) isDue(p *record.Pass, key types.NamespacedName) (record.Diff, bool, error) {
	diff, err := p.Compare(r.gather(p.Reader, p.Object))
	if err != nil {
		return diff, false, err
	}
	released, err := r.leaveToRelease(p, &diff)
	if err != nil {
		return diff, false, err
	}
	if len(diff.Changes) == 0 {
		p.Remember(func(*decide.Outcome) { r.pending.Delete(key) })
		if saved := p.Save(diff); len(released) > 0 {
			announce(p, "RestartSkipped", record.Describe(released)+"; the pod template changed afterwards, so its rollout delivers that", saved)
		}
		return diff, false, nil
	}

	stored, _ := r.pending.Load(key)
	pending, _ := stored.(pendingRestart)
	pending, wait := pending.debounce(diff.Next.String(), p.Now, r.delay)
	p.Remember(func(*decide.Outcome) { r.pending.Store(key, pending) })
	p.AgainWithin(wait)
	return diff, wait <= 0 && !p.Limited("RestartLimited", "Restarted", "--restart-limit"), nil
}

// debounce notes the state of the sources, and returns how much longer they must stay as they are.
func (p pendingRestart) debounce(state string, now time.Time, delay time.Duration) (pendingRestart, time.Duration) {
	if p.since.IsZero() {
		p.since = now
	}
	if p.record != state {
		p.record, p.changedAt = state, now
	}
	return p, min(p.changedAt.Add(delay).Sub(now), p.since.Add(maxDelays*delay).Sub(now))
}

// restart adds the patch and what follows from it. It returns the step that takes a slot, if the workload needs one.
func (r *restarter) restart(p *record.Pass, id workloadID, diff record.Diff) (slot *decide.Step) {
	reason, message := "Restarted", record.Describe(diff.Changes)
	if why := whyNotRolling(p.Object); why != "" {
		reason, message = "RestartDeferred", message+"; "+why
	} else {
		slot = p.Add(r.rollouts.takeSlot(p.Reader, id))
		slot.Silent = true
	}

	patch := map[string]any{}
	_ = unstructured.SetNestedField(patch, p.Now.UTC().Format(nanoseconds), record.RestartedAtPath...) // it cannot fail on an empty map
	patched := p.Deliver(diff, patch, slot)
	patched.Explain = func(err error) error { return asRestartFailure(err, diff.Changes) }
	p.RememberIfDone(patched, func(*unstructured.Unstructured) { r.pending.Delete(id.key) })
	announce(p, reason, message, patched)
	p.Add(decide.Do(func() {
		r.restarts.Inc()
		r.loop.Wake(id.key) // to follow the rollout
	}), decide.Uncontested(patched))
	// After any other failure the slot stays taken until the retry, which sees whether the patch got through.
	p.Add(decide.Do(func() { r.rollouts.release(id) }), decide.Failed(isRejection, patched))
	return slot
}

// announce says what became of some changes, in an Event and the log.
func announce(p *record.Pass, reason, message string, after *decide.Step) {
	p.Add(decide.Event{Object: p.Object, Reason: reason, Message: message}, decide.Uncontested(after))
	p.Add(decide.Log(reason, "object", decide.Describe(p.Object), "by", message), decide.Uncontested(after))
}

// asRestartFailure names the changes that are held up, unless err has a reason of its own or will pass.
func asRestartFailure(err error, changes []record.Change) error {
	if decide.Transient(err) || decide.NotReady(err).Reason != decide.ReasonApplyFailed {
		return err
	}
	return fmt.Errorf("%w: %w", &decide.Problem{Reason: reasonRestartFailed, Message: "Cannot restart for " + record.Describe(changes), Retry: true}, err)
}

// isRejection reports whether a failed restart certainly had no effect, and is unlikely to have one at the next try.
func isRejection(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) && !decide.Transient(err)
	}
	return !decide.Transient(err) && decide.NotReady(err).Reason != reasonRestartFailed
}

func (r *restarter) gather(reader *decide.Reader, workload *unstructured.Unstructured) record.Sources {
	var sources record.Sources
	if optsOut(workload) {
		return sources
	}
	if r.annotated != nil {
		r.annotated.gather(reader, workload, &sources)
	}
	for _, rule := range r.rules {
		rule.gather(reader, workload, &sources)
	}
	if err := requireTemplate(workload); err != nil {
		if len(sources.Found) > 0 || r.annotated != nil && r.annotated.asksForUsed(workload) {
			return record.Sources{Invalid: err}
		}
		return record.Sources{}
	}
	return sources
}

func (r *restarter) Forget(key types.NamespacedName) {
	r.pending.Delete(key)
	r.rollouts.forget(workloadID{loop: r.loop, key: key})
}

func optsOut(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()[wellknown.IgnoreAnnotation] == "true"
}

// Digest leaves out the UID: the same data created again is no change. The
// name is in, so that equal digests do not give away equal Secrets.
func (*restarter) Digest(s record.Source, key []byte, obj *unstructured.Unstructured) string {
	content := s.Watch.Digested(obj).Object
	values := []any{obj.GetNamespace(), obj.GetName()}
	for _, field := range s.Fields {
		value, _ := field.Get(content)
		values = append(values, value)
	}
	return record.Digest(key, values)
}

func (*restarter) Describe(_ record.Source, before, _ string) string {
	if before == "" {
		return "created"
	}
	return "data changed"
}
