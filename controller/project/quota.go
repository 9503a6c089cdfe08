package project

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/decide"
)

const (
	// tallyDelay gathers the reports of many projects into one look at their quota.
	tallyDelay = 100 * time.Millisecond
	// firstProgressGap is the time between the first two reports of progress.
	// It then grows fourfold, so an edit costs a handful of writes at any size.
	firstProgressGap = 2 * time.Second
)

type quotaReconciler struct {
	*reconciler
	pacing sync.Map // of pace, by quota; only while it is updating
}

type pace struct {
	edition edition
	next    time.Time
	gap     time.Duration
}

func addQuotaReconciler(r *reconciler) {
	q := &quotaReconciler{reconciler: r}
	loop := r.engine.Add(controller.Reconciler{
		Name: "quota", Objects: r.quotas, Fields: templates.OwnerFields(nil), Decide: q.decide,
		Forget: func(key types.NamespacedName) {
			q.pacing.Delete(key.Name)
			r.parsed.byName.Delete(key.Name)
			r.engine.Metrics.QuotaOutdated.DeleteLabelValues(key.Name)
		},
	})
	r.states.changed = func(quota string) { loop.WakeAfter(types.NamespacedName{Name: quota}, tallyDelay) }
}

func (q *quotaReconciler) decide(reader *decide.Reader, obj *unstructured.Unstructured) *decide.Decision {
	if _, err := reader.Resource(q.definitions, decide.Input); err != nil && watch.StateOf(err) != watch.Absent {
		return decide.Failing(err)
	}
	name, quota := obj.GetName(), q.parsed.of(obj, reader.Revision(obj))
	t := q.count(name, quota.edition)
	heardOfAll := t.outdated+t.pending+t.unheard == 0 && q.heardOfAll(reader)
	if heardOfAll {
		t = q.count(name, quota.edition) // with those who joined since the first count
	}
	q.engine.Metrics.QuotaOutdated.WithLabelValues(name).Set(float64(t.failed + t.outdated + t.pending))

	was, ready := write.ConditionOf(obj, write.Ready), t.condition(quota.invalid)
	switch {
	case t.outdated > 0, t.pending > 0 && t.unheard == 0:
		if wait := q.pause(name, quota.edition); wait > 0 && was.Reason == ready.Reason && was.ObservedGeneration == obj.GetGeneration() {
			return &decide.Decision{Again: wait}
		}
	case t.unheard > 0:
		return &decide.Decision{} // their reports wake the quota
	case !heardOfAll:
		return &decide.Decision{Again: 2 * tallyDelay}
	default:
		q.pacing.Delete(name)
	}
	return &decide.Decision{Report: &decide.Report{Watch: q.quotas, Object: obj, Status: write.Status{
		Conditions: []metav1.Condition{ready}, Retire: ansibleConditions, Fields: t.quotaStatus,
		Expected: ready.Reason == reasonUpdating || ready.Reason == reasonQuotaPending,
	}}}
}

// heardOfAll reports whether every definition has had its say. One that has not may name this quota.
func (q *quotaReconciler) heardOfAll(reader *decide.Reader) bool {
	return !slices.ContainsFunc(q.definitions.Keys(), func(key types.NamespacedName) bool {
		if key.Namespace != "" || q.states.knows(key.Name) {
			return false
		}
		definition, _ := reader.Peek(q.definitions, "", key.Name)
		return definition != nil && definition.GetDeletionTimestamp() == nil
	})
}

// pause returns how long the next report of progress must wait. If not at all, it counts as made.
func (q *quotaReconciler) pause(quota string, of edition) time.Duration {
	stored, _ := q.pacing.Load(quota)
	p, _ := stored.(pace)
	if p.edition != of {
		p = pace{edition: of, gap: firstProgressGap}
	}
	if wait := time.Until(p.next); wait > 0 {
		return wait
	}
	q.pacing.Store(quota, pace{edition: of, next: time.Now().Add(p.gap), gap: min(4*p.gap, time.Hour)})
	return 0
}

func (q *quotaReconciler) count(quota string, current edition) tally {
	var t tally
	q.states.eachMember(quota, func(project string, p progress) { t.add(project, p, current) })
	return t
}
