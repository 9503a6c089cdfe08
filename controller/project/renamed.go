package project

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// Somebody else's quota kind may rename the field that holds its limits. A quota then
// reads as empty, and must neither strip a project's limits nor give access without any.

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
	return decide.Problemf(decide.ReasonKindUnavailable, "%s at %s has no %s; give the new path with --field %s%s=PATH, or delete %s to accept the loss",
		resource.Kind, resource.APIVersion(), path, inQuota, field, decide.Describe(live))
}

// requireLimitsFound fails where the quota's limits seem to be in a field that is not read.
func (p *pass) requireLimitsFound(quota parsedQuota) error {
	resource, err := p.quotas.Resource()
	if err != nil || p.Quota.SameKind(QuotaKind) {
		return err
	}
	table := p.Layout.at(resource.Version)
	field, schemaHasIt := movedField(table, resource.Shape, quota)
	live := p.liveQuotas
	if field == inQuota+"limitRange.limits" {
		live = p.liveRanges
	}
	// A project in use is held only to keep a limit that it has, which requireQuotaField does where the schema shows the move.
	if field == "" || p.inUse() && (!schemaHasIt || live.named(limitsName) == nil) {
		return nil
	}
	// Any edit of the quota may now be the fix.
	if _, err := p.reader.Get(p.quotas, "", p.spec.quotaName, decide.Input.Following(schema.Content)); err != nil {
		return err
	}
	return decide.Problemf(decide.ReasonKindUnavailable, "%s at %s has no %s, and its limits seem to be elsewhere; give their path with --field %s=PATH",
		decide.Describe(quota.from), resource.APIVersion(), table[field].path, field)
}

// movedField names the field of a quota that seems to have moved, or is empty.
func movedField(table fieldTable, shape *schema.Shape, quota parsedQuota) (field string, schemaHasIt bool) {
	const hard, limits = inQuota + "resourceQuota.hard", inQuota + "limitRange.limits"
	has := func(name string) bool { return shape.Has(table[name].path) }
	isUnread := func(key string) bool {
		section := schema.NewPath("spec", key).String()
		for name, at := range table {
			if path := at.path.String(); strings.HasPrefix(name, inQuota) && !at.scattered && (strings.HasPrefix(path+".", section+".") || strings.HasPrefix(path, section+"[")) {
				return false
			}
		}
		return true
	}
	spec, _ := quota.from.Object["spec"].(map[string]any)
	unreadHolds := func(matches func(key string, value any) bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(spec)), func(key string) bool { return isUnread(key) && holds(spec[key], matches) })
	}
	isHardLimit := func(key string, _ any) bool { return isQuotaResource(key) }
	isRangeItem := func(key string, value any) bool {
		return key == "type" && (value == "Container" || value == "Pod" || value == "PersistentVolumeClaim")
	}

	switch {
	case quota.Range == nil && unreadHolds(isRangeItem), has(inQuota+"limitRange") && !has(limits):
		return limits, has(limits)
	case (quota.Quota == nil || len(quota.Quota.Hard) == 0) && unreadHolds(isHardLimit):
		return hard, has(hard)
	case !has(hard) && (has(inQuota+"resourceQuota") || !has(limits) || slices.ContainsFunc(shape.Sections("spec"), isUnread)):
		return hard, false
	}
	return "", false
}

// holds reports whether some field at any depth of value matches.
func holds(value any, matches func(key string, value any) bool) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if matches(key, field) || holds(field, matches) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(item, matches) })
	}
	return false
}
