package project

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/schema"
)

// otherQuota is the type of the condition that names other ResourceQuotas in the namespace.
const otherQuota = "OtherQuota"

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
	if w == p.resourceQuotas {
		p.findOtherQuotas(objects)
	}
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
	_, err = p.writer.Apply(ctx, w, live, write.Desired{Object: desired, Exact: true})
	return err
}

// requireQuotaField keeps limits that we wrote from a field which the quota
// kind no longer has: it was renamed, not emptied.
func (p *pass) requireQuotaField(live *unstructured.Unstructured, field string) error {
	resource, err := p.quotas.Resource()
	if err != nil || live == nil || p.spec.quotaName == "" || labelOf(live, projectLabel) != p.name {
		return nil //nolint:nilerr // An unavailable quota kind matters only to those who read a quota, and they have failed before.
	}
	path := p.Layout.at(resource.Version)[inQuota+field].path
	if resource.Shape.Has(path) {
		return nil
	}
	return controller.Problemf(controller.ReasonKindUnavailable, "%s at %s has no %s; give the new path with --field %s%s=PATH, or delete %s to accept the loss",
		resource.Kind, resource.APIVersion(), path, inQuota, field, controller.Describe(live))
}

func (p *pass) findOtherQuotas(resourceQuotas []*unstructured.Unstructured) {
	var others []string
	for _, obj := range resourceQuotas {
		if obj.GetName() != limitsName {
			others = append(others, obj.GetName())
		}
	}
	p.otherQuotas = &others
}

func (p *pass) noteOtherQuotas(status *write.Status) {
	switch {
	case p.otherQuotas == nil:
	case len(*p.otherQuotas) == 0:
		status.Retire = append(slices.Clip(status.Retire), otherQuota)
	default:
		status.Conditions = append(status.Conditions, metav1.Condition{
			Type: otherQuota, Status: metav1.ConditionTrue, Reason: "LowerLimitWins",
			Message: fmt.Sprintf("ResourceQuota %s also limits this namespace, and the lower limit wins; delete it, or list it in spec.replaces", strings.Join(*p.otherQuotas, ", ")),
		})
	}
}

// parsedQuotas reads each state of a quota once, however many projects name it.
type parsedQuotas struct {
	layout *Layout
	// paths are the only fields of a quota that wake a project.
	paths  []schema.Path
	byName sync.Map // of parsedQuota
}

type parsedQuota struct {
	limits
	edition edition
	invalid error
	from    *unstructured.Unstructured
}

func (q *parsedQuotas) of(obj *unstructured.Unstructured) parsedQuota {
	cached, _ := q.byName.Load(obj.GetName())
	if parsed, ok := cached.(parsedQuota); ok && parsed.from == obj {
		return parsed
	}
	d := q.layout.decoder(obj)
	parsed := parsedQuota{limits: readLimits(d, inQuota), from: obj}
	if obj.GetNamespace() != "" {
		d.fault("metadata.namespace", "is set, and a quota kind must be cluster-scoped")
	}
	if parsed.invalid = d.problem(); parsed.invalid == nil {
		parsed.edition = parsed.limits.edition()
	} else {
		parsed.edition = invalidEdition
	}
	q.byName.Store(obj.GetName(), parsed)
	return parsed
}

// invalidEdition differs from every real edition, and from none at all.
var invalidEdition = edition{1}
