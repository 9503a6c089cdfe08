package project

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// A limitsOutcome is how far a pass got with the limits.
type limitsOutcome struct {
	// edition is that of the named quota, if the pass read it.
	edition edition
	err     error
}

// applyLimits writes the project's ResourceQuota and LimitRange.
func (p *pass) applyLimits(ctx context.Context) limitsOutcome {
	quota := parsedQuota{limits: p.spec.inline}
	if name := p.spec.quotaName; name != "" {
		obj, err := p.reader.Get(ctx, p.quotas, "", name, p.parsed.paths...)
		if err != nil {
			return limitsOutcome{err: err}
		} else if obj == nil {
			return limitsOutcome{err: controller.Problemf(reasonQuotaNotFound, "%s %s does not exist; create it, or correct %s",
				p.Quota.Name, name, p.Layout.decoder(p.definition).path(inDefinition+"quota.quotaName"))}
		}
		if quota = p.parsed.of(obj); quota.invalid != nil {
			return limitsOutcome{edition: quota.edition, err: quota.invalid}
		}
		if err := quota.validateOverrides(p.Layout.decoder(p.definition), p.spec.overrides); err != nil {
			return limitsOutcome{edition: quota.edition, err: err}
		}
	}
	want := quota.withOverrides(p.spec.overrides)
	return limitsOutcome{edition: quota.edition, err: controller.Gravest(
		applyLimit(ctx, p, p.resourceQuotas, "ResourceQuota", want.Quota, "resourceQuota.hard"),
		applyLimit(ctx, p, p.limitRanges, "LimitRange", want.Range, "limitRange.limits"),
	)}
}

// applyLimit writes one of the two objects, or deletes it if spec is nil. Field is where a quota keeps it.
func applyLimit[T any](ctx context.Context, p *pass, w *watch.Watch, kind string, spec *T, field string) error {
	objects, err := p.inNamespace(ctx, w)
	if err != nil {
		return err
	}
	live := named(objects, limitsName)
	if err := p.requireQuotaField(live, field); err != nil {
		return err
	}
	if spec == nil {
		return p.writer.Delete(ctx, w, live)
	}
	desired := p.child("v1", kind, p.name, limitsName)
	if desired.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec); err != nil {
		return fmt.Errorf("building the %s: %w", kind, err)
	}
	exactly := write.Desired{Object: desired, Exact: true}
	if p.mayHaveWritten(live) {
		// Else each project of a fan-out would have a second pass, to find nothing to do.
		// An object that only now becomes ours needs one, for requireQuotaField.
		exactly.Expect = func(updated *unstructured.Unstructured) { p.reader.Expect(w, updated) }
	}
	_, err = p.writer.Apply(ctx, w, live, exactly)
	return err
}

// mayHaveWritten does not go by the label alone, which anybody can strip.
func (p *pass) mayHaveWritten(limit *unstructured.Unstructured) bool {
	return limit != nil && p.established() || p.hasLabelled(limit)
}

// requireQuotaField keeps limits that we wrote from a field which the quota
// kind no longer has: it was renamed, not emptied.
func (p *pass) requireQuotaField(live *unstructured.Unstructured, field string) error {
	resource, err := p.quotas.Resource()
	if err != nil || p.spec.quotaName == "" || !p.mayHaveWritten(live) {
		return nil //nolint:nilerr // An unavailable quota kind matters only to those who read a quota, and they have failed before.
	}
	path := p.Layout.at(resource.Version)[inQuota+field].path
	if resource.Shape.Has(path) {
		return nil
	}
	return controller.Problemf(controller.ReasonKindUnavailable, "%s at %s has no %s; give the new path with --field %s%s=PATH, or delete %s to accept the loss",
		resource.Kind, resource.APIVersion(), path, inQuota, field, controller.Describe(live))
}
