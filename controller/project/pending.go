package project

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
)

// Quota admission reads a ResourceQuota's status.hard, which kube-controller-manager
// copies from its spec, by default for 20 quotas a second. Until then a limit is pending.

// pendingPatience is how long that may take before a condition says so.
const pendingPatience = 5 * time.Second

// awaitEnforcement waits for the ResourceQuota that a step has written, if it has.
func (p *pass) awaitEnforcement(quota *decide.Step) *decide.Step {
	lasts := p.waits.lasts(p.name) || write.ConditionOf(p.definition, write.Ready).Reason == reasonQuotaPending
	return p.Add(decide.Await{Of: quota, Check: func(written *unstructured.Unstructured) error {
		if written == nil || health.Awaited(written) == "" {
			return nil
		}
		return &decide.Problem{Reason: reasonQuotaPending, Expected: true, Brief: !lasts, Message: decide.Describe(written) +
			" is written, and is not enforced until kube-controller-manager copies its limits to status.hard; if this lasts, check that it runs, and its --kube-api-qps"}
	}}, decide.Done(quota))
}

// timeWaits starts the clock if one of the steps waits for enforcement, and stops it if none does.
func (p *pass) timeWaits(steps []*decide.Step) {
	p.Remember(func(o *decide.Outcome) {
		isPending := func(step *decide.Step) bool {
			err := o.Err(step)
			return err != nil && decide.NotReady(err).Reason == reasonQuotaPending
		}
		if slices.ContainsFunc(steps, isPending) {
			p.waits.begin(p.name)
		} else if !decide.Transient(o.Problem) {
			p.waits.end(p.name)
		}
	})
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

// lasts reports whether the project is waiting, and has outlasted the patience.
func (w *waits) lasts(project string) bool {
	stored, _ := w.byProject.Load(project)
	current, waiting := stored.(wait)
	return waiting && time.Since(current.since) >= pendingPatience
}

// begin leaves a wait that has begun as it is.
func (w *waits) begin(project string) {
	if _, waiting := w.byProject.Load(project); !waiting {
		w.byProject.Store(project, wait{since: time.Now(), timer: time.AfterFunc(pendingPatience, func() { w.wake(project) })})
	}
}

func (w *waits) end(project string) {
	stored, _ := w.byProject.LoadAndDelete(project)
	if ended, was := stored.(wait); was {
		ended.timer.Stop()
	}
}
