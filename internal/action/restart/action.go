// Package restart is the action that rolls a workload when the data of a ConfigMap or a Secret changes.
package restart

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Action restarts the workloads that entries name, and those that ask for it by annotation.
type Action struct {
	// Annotations honours our restart annotations on Workloads; Reloader honours Reloader's too.
	Annotations, Reloader bool
	// All has Workloads with no annotation follow what their pods use. It implies Annotations.
	All       bool
	Workloads []schema.KindRef
	// Delay is how long sources must stay unchanged before a restart.
	Delay time.Duration
	// MaxRollouts caps the rollouts in flight; 0 is no cap. One frees its slot after Timeout at the latest.
	MaxRollouts int
	Timeout     time.Duration
	Limit       record.Limit
	Key         *record.DigestKey
}

// Keys is restart.
func (Action) Keys() []watches.Key { return []watches.Key{watches.RestartKey} }

// Add gives the engine a reconciler for each kind of workload.
func (a Action) Add(engine *controller.Engine, entries []*watches.Entry) {
	recordKey, slots := wellknown.RecordAnnotation("restart", engine.Name), newRollouts(a.MaxRollouts, a.Timeout, engine.Metrics.Rollouts)
	var all []*restarter
	restarterFor := func(kind schema.KindRef, namespaces []string) *restarter {
		i := slices.IndexFunc(all, func(r *restarter) bool { return r.spec.Kind.SameKind(kind) })
		if i < 0 {
			i, all = len(all), append(all, &restarter{
				spec: workloadSpec(kind), delay: a.Delay, restarts: engine.Metrics.Restarts, rollouts: slots, history: newTemplateHistory(recordKey),
			})
		}
		all[i].spec.Namespaces = controller.Union(all[i].spec.Namespaces, namespaces)
		return all[i]
	}
	if a.Annotations || a.Reloader || a.All {
		annotated := a.openAnnotatedSources(engine)
		for _, kind := range a.Workloads {
			restarterFor(kind, engine.Namespaces).annotated = annotated
		}
	}
	for _, rule := range openRules(engine, entries) {
		r := restarterFor(rule.target.Kind, rule.targetNamespaces())
		r.rules = append(r.rules, rule)
	}

	for _, r := range all {
		r.spec.Trim = r.history.trim
		keeper := &record.Keeper{
			Policy: r, Dependents: engine.Watches.Open(r.spec), Limit: a.Limit,
			Annotation: recordKey, Checksummed: true, RemembersDeleted: true, Key: a.Key.Open(engine), KeyForAll: true,
		}
		r.loop = engine.Add(keeper.Reconciler())
		slots.loops = append(slots.loops, r.loop)
	}
}

// Rights adds none: the watches declare all that a restart needs.
func (Action) Rights(context.Context, *rights.Builder, *controller.Engine, []*watches.Entry) {}

// Explain says when obj was last restarted.
func (Action) Explain(obj *unstructured.Unstructured) string {
	if at, _, _ := unstructured.NestedString(obj.Object, record.RestartedAtPath...); at != "" {
		return "last restarted at " + record.ToSeconds(at)
	}
	return ""
}
