package project

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// wantedLimits are the limits that a definition calls for.
type wantedLimits struct {
	limits
	// edition is that of the named quota, if it was read.
	edition edition
	// err is why the limits cannot be told.
	err error
}

// A limitsOutcome is how far a pass got with the limits.
type limitsOutcome struct {
	// edition is that of the named quota, if the pass read it.
	edition edition
	err     error
	// pending is set if they are written, and quota admission does not enforce them yet.
	pending bool
}

func (p *pass) readWantedLimits(ctx context.Context) wantedLimits {
	name := p.spec.quotaName
	if name == "" {
		return wantedLimits{limits: p.spec.inline.withOverrides(p.spec.overrides)}
	}
	obj, err := p.reader.Get(ctx, p.quotas, "", name, p.parsed.paths...)
	if err != nil {
		return wantedLimits{err: err}
	} else if obj == nil {
		return wantedLimits{err: controller.Problemf(reasonQuotaNotFound, "%s %s does not exist; create it, or correct %s",
			p.Quota.Name, name, p.Layout.decoder(p.definition).path(inDefinition+"quota.quotaName"))}
	}
	quota := p.parsed.of(obj)
	want := wantedLimits{limits: quota.withOverrides(p.spec.overrides), edition: quota.edition, err: quota.invalid}
	if want.err == nil {
		want.err = controller.Gravest(quota.validateOverrides(p.Layout.decoder(p.definition), p.spec.overrides), p.requireLimitsFound(ctx, quota))
	}
	return want
}

// applyLimits writes the project's ResourceQuota and LimitRange, and returns what keeps everybody new out.
func (p *pass) applyLimits(ctx context.Context, want wantedLimits) error {
	p.limits = limitsOutcome{edition: want.edition, err: want.err}
	if want.edition == invalidEdition && p.hasLimitsInForce(ctx, want) {
		return nil // the quota's own status says what is wrong with it
	} else if want.err != nil {
		return want.err
	}

	quota, quotaErr := applyLimit(ctx, p, p.resourceQuotas, "ResourceQuota", want.Quota, "resourceQuota.hard")
	limitRange, rangeErr := applyLimit(ctx, p, p.limitRanges, "LimitRange", want.Range, "limitRange.limits")
	p.limits.err = controller.Gravest(quotaErr, rangeErr)
	if p.limits.pending = quotaErr == nil && !p.isEnforced(quota); p.limits.pending {
		p.awaitEnforcement(quota)
	}
	if p.limits.pending || p.limits.err != nil {
		p.withheld = p.withheld || !p.hasLimitsInForce(ctx, want)
	}
	return controller.Gravest(p.tolerateContest(quota, quotaErr), p.tolerateContest(limitRange, rangeErr))
}

// applyLimit writes one of the two objects, or deletes it if spec is nil. Field is where a quota keeps it.
func applyLimit[T any](ctx context.Context, p *pass, w *watch.Watch, kind string, spec *T, field string) (*unstructured.Unstructured, error) {
	objects, err := p.inNamespace(ctx, w)
	if err != nil {
		return nil, err
	}
	live := named(objects, limitsName)
	if spec == nil && p.isAnotherOwners(live) {
		return nil, nil
	}
	if err := p.requireQuotaField(live, field); err != nil {
		return nil, err
	}
	if spec == nil {
		return nil, p.writer.Delete(ctx, w, live)
	}
	desired := p.child("v1", kind, p.name, limitsName)
	if desired.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec); err != nil {
		return nil, fmt.Errorf("building the %s: %w", kind, err)
	}
	exactly := write.Desired{Object: desired, Exact: true, Disown: p.namesDefinition}
	if p.mayHaveWritten(live) {
		// Else each project of a fan-out would have one more pass, to find nothing to do.
		// An object that only now becomes ours needs one, for requireQuotaField.
		exactly.Expect = func(updated *unstructured.Unstructured) { p.reader.Expect(w, updated) }
	}
	return p.writer.Apply(ctx, w, live, p.takeOver(live, exactly))
}

// mayHaveWritten does not go by the label alone, which anybody can strip.
func (p *pass) mayHaveWritten(limit *unstructured.Unstructured) bool {
	return limit != nil && p.established() || p.hasLabelled(limit)
}

// hasLimitsInForce reports whether the project is in use under limits that its definition
// chose as it stands. Only its quota has moved on, and that need not keep a new user waiting.
func (p *pass) hasLimitsInForce(ctx context.Context, want wantedLimits) bool {
	if p.spec.quotaName == "" || p.switching || !p.inUse(ctx) {
		return false
	}
	enforced, err := p.enforcedLimits(ctx)
	return err == nil && (want.Quota == nil || len(enforced) > 0) && p.spec.overrides.within(enforced)
}

// inUse reports whether an earlier pass got as far as access.
func (p *pass) inUse(ctx context.Context) bool {
	if !p.established() {
		return false
	}
	bindings, _ := p.inNamespace(ctx, p.roleBindings) // unknown is no proof
	for _, level := range Levels {
		if p.hasLabelled(named(bindings, accessName(p.name, level))) {
			return true
		}
	}
	return write.ConditionOf(p.definition, write.Ready).Status == metav1.ConditionTrue
}

// enforcedLimits returns the hard limits that quota admission applies now.
func (p *pass) enforcedLimits(ctx context.Context) (quantities, error) {
	objects, err := p.inNamespace(ctx, p.resourceQuotas)
	live := named(objects, limitsName)
	if live == nil {
		return nil, err
	}
	hard, _, err := unstructured.NestedStringMap(live.Object, "status", "hard")
	return hard, err
}

// enforces reports whether the wanted hard limits are in force before this pass writes anything.
func (p *pass) enforces(ctx context.Context, want wantedLimits) bool {
	var hard quantities
	if want.Quota != nil {
		hard = want.Quota.Hard
	}
	enforced, err := p.enforcedLimits(ctx)
	return err == nil && want.err == nil && len(hard) == len(enforced) && hard.within(enforced)
}
