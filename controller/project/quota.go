package project

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/template"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/mapping"
)

const (
	// tallyDelay gathers the reports of many projects into one look at their quota.
	tallyDelay = 100 * time.Millisecond
	// firstProgressGap is the time between the first two reports of progress.
	// It then grows fourfold, so an edit costs a handful of writes at any size.
	firstProgressGap = 2 * time.Second
	listedProjects   = 20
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

// quotaStatus is the part of a quota's status beside its conditions.
type quotaStatus struct {
	Projects   int          `json:"projects"`
	Updated    int          `json:"updated"`
	NotUpdated []notUpdated `json:"notUpdated"`
}

type notUpdated struct {
	Name    string `json:"name"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// A tally counts a quota's projects against one edition of it.
type tally struct {
	quotaStatus
	// outdated have an earlier edition; unheard have not finished a first pass.
	failed, outdated, unheard int
}

func addQuotaReconciler(r *reconciler) {
	q := &quotaReconciler{reconciler: r}
	loop := r.engine.Add(controller.Reconciler{
		Name: "quota", Objects: r.quotas, Fields: template.OwnerFields(nil), Reconcile: q.reconcile,
		Forget: func(key types.NamespacedName) {
			q.pacing.Delete(key.Name)
			r.parsed.byName.Delete(key.Name)
			r.engine.Metrics.QuotaOutdated.DeleteLabelValues(key.Name)
		},
	})
	r.ledger.changed = func(quota string) { loop.WakeAfter(types.NamespacedName{Name: quota}, tallyDelay) }
}

func (q *quotaReconciler) reconcile(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured) (time.Duration, error) {
	if _, err := controller.ResourceOf(ctx, reader, q.definitions); err != nil && watch.StateOf(err) != watch.Absent {
		return 0, err
	}
	name, quota := obj.GetName(), q.parsed.of(obj)
	t := q.count(name, quota.edition)
	heardOfAll := t.outdated+t.unheard == 0 && q.heardOfAll(ctx)
	if heardOfAll {
		t = q.count(name, quota.edition) // with those who joined since the first count
	}
	q.engine.Metrics.QuotaOutdated.WithLabelValues(name).Set(float64(t.failed + t.outdated))

	was := write.ConditionOf(obj, write.Ready)
	switch {
	case t.outdated > 0:
		if wait := q.pause(name, quota.edition); wait > 0 && was.Reason == reasonUpdating && was.ObservedGeneration == obj.GetGeneration() {
			return wait, nil
		}
	case t.unheard > 0:
		return 0, nil // their reports wake the quota
	case !heardOfAll:
		return 2 * tallyDelay, nil
	default:
		q.pacing.Delete(name)
	}
	ready := t.condition(quota.invalid)
	return 0, q.writer.SetStatus(ctx, q.quotas, obj, write.Status{
		Conditions: []metav1.Condition{ready}, Retire: ansibleConditions, Fields: t.quotaStatus, Expected: ready.Reason == reasonUpdating,
	})
}

// heardOfAll reports whether every definition has had its say. One that has not may name this quota.
func (q *quotaReconciler) heardOfAll(ctx context.Context) bool {
	return !slices.ContainsFunc(q.definitions.Keys(), func(key types.NamespacedName) bool {
		if key.Namespace != "" || q.ledger.knows(key.Name) {
			return false
		}
		definition, _ := q.definitions.Get(ctx, "", key.Name)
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
	q.ledger.eachMember(quota, func(project string, p progress) { t.add(project, p, current) })
	return t
}

func (t *tally) add(project string, p progress, current edition) {
	t.Projects++
	entry := notUpdated{Name: project, Reason: reasonUpdating, Message: "waiting for its turn"}
	switch {
	case !p.reported, p.reason == reasonQuotaNotFound:
		t.unheard++
	case p.edition != current && p.edition != edition{}:
		t.outdated++
	case p.reason == "":
		t.Updated++
		return
	default:
		if entry.Reason, entry.Message = p.reason, p.message; p.reason != reasonSuspended {
			t.failed++
		}
	}
	i, _ := slices.BinarySearchFunc(t.NotUpdated, entry, failuresFirst)
	if i < listedProjects {
		t.NotUpdated = slices.Insert(t.NotUpdated, i, entry)
		t.NotUpdated = t.NotUpdated[:min(len(t.NotUpdated), listedProjects)]
	}
}

func failuresFirst(a, b notUpdated) int {
	rank := func(n notUpdated) int { return slices.Index([]string{reasonUpdating, reasonSuspended}, n.Reason) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
}

func (t *tally) condition(invalid error) metav1.Condition {
	progress := fmt.Sprintf("%d of %d projects updated", t.Updated, t.Projects)
	switch {
	case invalid != nil:
		return controller.NotReady(invalid)
	case t.outdated > 0:
		return controller.NotReady(controller.Problemf(reasonUpdating, "%s", progress))
	case t.failed > 0:
		first := t.NotUpdated[0]
		return controller.NotReady(controller.Problemf(reasonUpdateFailed, "%s; see status.notUpdated. %s: %s", progress, first.Name, first.Message))
	case t.Updated < t.Projects:
		progress += "; the rest are suspended"
	}
	return metav1.Condition{Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonUpToDate, Message: progress}
}
