package project

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/write"
)

// Quota admission reads a ResourceQuota's status.hard, which kube-controller-manager
// copies from its spec, by default for 20 quotas a second. Until then a limit is pending.

// pendingPatience is how long that may take before a condition says so.
const pendingPatience = 5 * time.Second

// isEnforced is true for nil. A preview waits only for what the operator is known to wait for.
func (p *pass) isEnforced(quota *unstructured.Unstructured) bool {
	return quota == nil || health.Awaited(quota) == "" || p.writer.Previews() && write.ConditionOf(p.definition, write.Ready).Reason != reasonQuotaPending
}

func (p *pass) awaitEnforcement(quota *unstructured.Unstructured) {
	if p.pending == nil {
		p.pending = controller.Problemf(reasonQuotaPending,
			"%s is written, and is not enforced until kube-controller-manager copies its limits to status.hard; if this lasts, check that it runs, and its --kube-api-qps",
			controller.Describe(quota))
	}
}

// withPending adds a wait for enforcement to the outcome of a pass, and reports whether there is anything to say yet.
func (p *pass) withPending(outcome error) (_ error, report bool) { //nolint:revive // The error is the subject here, not a failure.
	if p.pending == nil || outcome != nil {
		return outcome, true
	}
	// A shared quota's status reports on its edits, which must not cost a write to each definition.
	was := write.ConditionOf(p.definition, write.Ready)
	if was.Status == metav1.ConditionTrue && was.ObservedGeneration == p.definition.GetGeneration() && p.spec.quotaName != "" && p.limits.pending {
		return nil, true
	}
	return p.pending, p.pendingLasts
}

// waits times each project's wait for enforcement. After a start the time begins anew, which only delays a message.
type waits struct {
	// wake is told of a project whose wait has begun to last. It is set before any pass.
	wake      func(project string)
	byProject sync.Map // of wait
}

type wait struct {
	since time.Time
	timer *time.Timer
}

// lasts begins a wait, or goes on with one, and reports whether it has outlasted the patience.
func (w *waits) lasts(project string) bool {
	stored, _ := w.byProject.Load(project)
	if current, waiting := stored.(wait); waiting {
		return time.Since(current.since) >= pendingPatience
	}
	w.byProject.Store(project, wait{since: time.Now(), timer: time.AfterFunc(pendingPatience, func() { w.wake(project) })})
	return false
}

func (w *waits) end(project string) {
	stored, _ := w.byProject.LoadAndDelete(project)
	if ended, was := stored.(wait); was {
		ended.timer.Stop()
	}
}
