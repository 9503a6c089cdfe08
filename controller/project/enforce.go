package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// wantedLimits are the limits that a definition calls for.
type wantedLimits struct {
	limits
	// edition is that of the named quota, if it was read.
	edition edition
	// err is why the limits cannot be told.
	err error
}

func (p *pass) readWantedLimits() wantedLimits {
	name := p.spec.quotaName
	if name == "" {
		return wantedLimits{limits: p.spec.inline.withOverrides(p.spec.overrides)}
	}
	// The rest of the quota is only searched for limits that have moved.
	obj, err := p.reader.Get(p.quotas, "", name, decide.Use{Purpose: decide.Input, Fields: p.parsed.paths, Unfollowed: []schema.Path{schema.Content}})
	if err != nil {
		return wantedLimits{err: err}
	} else if obj == nil {
		return wantedLimits{err: decide.Problemf(reasonQuotaNotFound, "%s %s does not exist; create it, or correct %s",
			p.Quota.Name, name, p.Layout.decoder(p.definition).path(inDefinition+"quota.quotaName"))}
	}
	quota := p.parsed.of(obj, p.reader.Revision(obj))
	want := wantedLimits{limits: quota.withOverrides(p.spec.overrides), edition: quota.edition, err: quota.invalid}
	if want.err == nil {
		want.err = decide.MostSevere(quota.validateOverrides(p.Layout.decoder(p.definition), p.spec.overrides), p.requireLimitsFound(quota))
	}
	return want
}

// limitSteps are the steps for a project's ResourceQuota and LimitRange.
type limitSteps struct {
	written []*decide.Step
	// enforced waits for quota admission to apply them.
	enforced *decide.Step
	// beforeAccess are those that a new user has to wait for.
	beforeAccess []*decide.Step
}

func (p *pass) applyLimits(want wantedLimits, after *decide.Step) limitSteps {
	if want.err != nil {
		failed := p.Fail(want.err, decide.Done(after))
		// The projects of an invalid quota carry on, and its own status says what is wrong.
		if failed.Silent = want.edition == invalidEdition && p.hasLimitsInForce(want); failed.Silent {
			return limitSteps{written: []*decide.Step{failed}}
		}
		return limitSteps{written: []*decide.Step{failed}, beforeAccess: []*decide.Step{failed}}
	}

	quota := applyLimit(p, p.resourceQuotas, p.liveQuotas, want.Quota, "resourceQuota.hard", after)
	limitRange := applyLimit(p, p.limitRanges, p.liveRanges, want.Range, "limitRange.limits", after)
	steps := limitSteps{written: []*decide.Step{quota, limitRange}, enforced: p.awaitEnforcement(quota), beforeAccess: []*decide.Step{quota, limitRange}}
	inForce := p.hasLimitsInForce(want)
	if !inForce {
		steps.beforeAccess = append(steps.beforeAccess, steps.enforced, p.Add(nil, decide.Uncontested(quota, limitRange)))
	}
	// A shared quota's status reports on its edits, which must not cost a write to each definition.
	was := write.ConditionOf(p.definition, write.Ready)
	steps.enforced.Silent = p.spec.quotaName != "" && was.Status == metav1.ConditionTrue && was.ObservedGeneration == p.definition.GetGeneration() &&
		(inForce || p.states.isMidEdit(p.name, want.edition))
	return steps
}

// applyLimit writes one of the two objects, or deletes it if spec is nil. Field is where a quota keeps it.
func applyLimit[T any](p *pass, w *watch.Watch, all listed, spec *T, field string, after *decide.Step) *decide.Step {
	live, ready := all.named(limitsName), decide.Done(after)
	if spec == nil && p.isAnotherOwners(live) {
		live = nil
	}
	if failed := p.Fail(cmp.Or(all.err, p.requireQuotaField(live, field)), ready); failed != nil {
		return failed
	} else if spec == nil {
		return p.Add(decide.Delete{Watch: w, Live: live}, ready)
	}
	desired := p.child("v1", w.Kind().Kind, p.name, limitsName)
	var err error
	if desired.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec); err != nil {
		return p.Fail(fmt.Errorf("building the %s: %w", desired.GetKind(), err))
	}
	exactly := write.Desired{Object: desired, Exact: true}
	if w == p.resourceQuotas {
		p.noteOverrides(&exactly)
	}
	// Without NoWake, each project of a fan-out would have one more pass, to find nothing to do.
	// An object that only now becomes ours needs that pass, for requireQuotaField.
	return p.Add(decide.Apply{Watch: w, Live: live, Desired: p.takeOver(live, exactly), NoWake: p.mayHaveWritten(live)}, ready)
}

// noteOverrides lists the overridden limits on the ResourceQuota. One that has no such list gets it when they change, so that an upgrade writes nothing.
func (p *pass) noteOverrides(quota *write.Desired) {
	if len(p.spec.overrides) == 0 {
		quota.DropAnnotations = []string{wellknown.OverridesAnnotation}
	} else if p.overriddenBefore() != nil || !p.spec.overrides.within(p.enforcedLimits()) {
		quota.Object.SetAnnotations(map[string]string{wellknown.OverridesAnnotation: strings.Join(sortedKeys(p.spec.overrides), ",")})
	}
}

func (p *pass) overriddenBefore() []string {
	if live := p.liveQuotas.named(limitsName); live != nil && annotationOf(live, wellknown.OverridesAnnotation) != "" {
		return strings.Split(annotationOf(live, wellknown.OverridesAnnotation), ",")
	}
	return nil
}

// trackLimits tells the project's quota how far the steps have got.
func (p *pass) trackLimits(of edition, enforced *decide.Step, written ...*decide.Step) {
	p.Remember(func(o *decide.Outcome) { p.states.noteLimits(p.name, of, cmp.Or(o.Err(written...), o.Err(enforced))) })
}

// mayHaveWritten does not go by the label alone, which anybody can strip.
func (p *pass) mayHaveWritten(limit *unstructured.Unstructured) bool {
	return limit != nil && p.established() || p.hasLabelled(limit)
}

// hasLimitsInForce reports whether the project is in use under limits that its definition
// chose as it stands. Only its quota has moved on, and that need not keep a new user waiting.
func (p *pass) hasLimitsInForce(want wantedLimits) bool {
	enforced := p.enforcedLimits()
	return p.spec.quotaName != "" && !p.switching(want) && p.inUse() && p.liveQuotas.err == nil &&
		(want.Quota == nil || len(enforced) > 0) && p.spec.overrides.within(enforced)
}

// inUse reports whether an earlier pass got as far as access.
func (p *pass) inUse() bool {
	isBound := func(level string) bool { return p.hasLabelled(p.liveBindings.named(accessName(p.name, level))) }
	return p.established() && (slices.ContainsFunc(Levels, isBound) || write.ConditionOf(p.definition, write.Ready).Status == metav1.ConditionTrue)
}

// enforcedLimits returns the hard limits that quota admission applies now.
func (p *pass) enforcedLimits() quantities {
	live := p.liveQuotas.named(limitsName)
	if live == nil {
		return nil
	}
	hard, _, _ := unstructured.NestedStringMap(live.Object, "status", "hard")
	return hard
}

// enforces reports whether the wanted hard limits are in force already.
func (p *pass) enforces(want wantedLimits) bool {
	var hard quantities
	if want.Quota != nil {
		hard = want.Quota.Hard
	}
	enforced := p.enforcedLimits()
	return p.liveQuotas.err == nil && want.err == nil && len(hard) == len(enforced) && hard.within(enforced)
}
