package project

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// This file finds what the API server would reject in a ResourceQuota, a LimitRange or a
// Namespace, so that the fault is reported once, where it was written. It must reject
// nothing that a supported server accepts: tests in e2e/commands compare the two.

// Resources whose names need no domain. Huge pages come on top.
var (
	containerResources = []string{"cpu", "memory", "ephemeral-storage"}
	podResources       = []string{"pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}
	countedResources   = []string{
		"pods", "configmaps", "secrets", "persistentvolumeclaims", "replicationcontrollers", "resourcequotas",
		"services", "services.loadbalancers", "services.nodeports",
	}
	quotaResources = slices.Concat(podResources[1:], countedResources,
		[]string{"requests.storage", "ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage"})
)

// A scopeRule is what a ResourceQuota with some scope may hold.
type scopeRule struct {
	// resources are those without a domain that it may limit.
	resources []string
	// hasValues is set if a selector may use other operators than Exists.
	hasValues bool
	excludes  string
}

var scopeRules = map[string]scopeRule{
	"BestEffort":                {resources: []string{"pods"}, excludes: "NotBestEffort"},
	"NotBestEffort":             {resources: podResources},
	"Terminating":               {resources: podResources, excludes: "NotTerminating"},
	"NotTerminating":            {resources: podResources},
	"CrossNamespacePodAffinity": {resources: podResources},
	"PriorityClass":             {resources: podResources, hasValues: true},
	"VolumeAttributesClass":     {resources: []string{"persistentvolumeclaims", "requests.storage"}, hasValues: true}, // since Kubernetes 1.33
}

func hasDomain(name string) bool { return strings.Contains(name, "/") }

func isHugePages(name string) bool { return strings.HasPrefix(name, "hugepages-") }

func isQuotaResource(name string) bool {
	return slices.Contains(quotaResources, name) || isHugePages(strings.TrimPrefix(name, "requests."))
}

func isContainerResource(name string) bool {
	if hasDomain(name) {
		return isNative(name) || isExtended(name)
	}
	return slices.Contains(containerResources, name) || isHugePages(name)
}

// isNative reports whether a resource is Kubernetes' own.
func isNative(name string) bool { return !hasDomain(name) || strings.Contains(name, "kubernetes.io/") }

// isExtended holds for a device such as nvidia.com/gpu, and for count/jobs.batch too.
func isExtended(name string) bool {
	return !isNative(name) && !strings.HasPrefix(name, "requests.") && len(validation.IsQualifiedName("requests."+name)) == 0
}

func keyPath(path, key string) string { return fmt.Sprintf("%s[%q]", path, key) }

// validateHard checks a quota's hard limits, or a definition's overrides.
func validateHard(d *decoder, path string, hard quantities) {
	for name, text := range hard {
		quantity := resource.MustParse(text)
		switch whole := quantity.RoundUp(0); {
		case !hasDomain(name) && !isQuotaResource(name):
			d.fault(keyPath(path, name), "is not a resource that a quota can limit; use one such as pods, requests.cpu, limits.memory or count/deployments.apps")
		case !whole && (slices.Contains(countedResources, name) || isExtended(name)):
			d.fault(keyPath(path, name), "must be a whole number, not %s", text)
		}
	}
}

// validate checks the ResourceQuota whose fields are named under prefix.
func (q *quotaLimits) validate(d *decoder, prefix string) {
	validateHard(d, d.path(prefix+"hard"), q.Hard)
	q.validateScoped(d, d.path(prefix+"hard"), q.Hard)
	validateScopes(d, d.path(prefix+"scopes"), "", q.Scopes)
	if q.ScopeSelector == nil {
		return
	}
	path := d.path(prefix+"scopeSelector") + ".matchExpressions"
	validateScopes(d, path, ".scopeName", q.selectedScopes())
	for i, e := range q.ScopeSelector.MatchExpressions {
		at := fmt.Sprintf("%s[%d].", path, i)
		rule, known := scopeRules[e.ScopeName]
		switch needsValues := e.Operator == "In" || e.Operator == "NotIn"; {
		case known && !rule.hasValues && e.Operator != "Exists":
			d.fault(at+"operator", "must be Exists for the scope %s, not %q", e.ScopeName, e.Operator)
		case !needsValues && e.Operator != "Exists" && e.Operator != "DoesNotExist":
			d.fault(at+"operator", "must be In, NotIn, Exists or DoesNotExist, not %q", e.Operator)
		case needsValues && len(e.Values) == 0:
			d.fault(at+"values", "is empty, and the operator %s needs at least one", e.Operator)
		case !needsValues && len(e.Values) > 0:
			d.fault(at+"values", "must be empty with the operator %s", e.Operator)
		}
	}
}

// validateScopes checks the scopes that the list at path holds in each item's field.
// The server looks for conflicts within each list, and not between the two.
func validateScopes(d *decoder, path, field string, scopes []string) {
	for i, scope := range scopes {
		at := fmt.Sprintf("%s[%d]%s", path, i, field)
		if rule, known := scopeRules[scope]; !known {
			d.fault(at, "must be one of %s, not %q", strings.Join(sortedKeys(scopeRules), ", "), scope)
		} else if rule.excludes != "" && slices.Contains(scopes, rule.excludes) {
			d.fault(at, "is %s, which conflicts with %s; keep one", scope, rule.excludes)
		}
	}
}

func (q *quotaLimits) selectedScopes() []string {
	var scopes []string
	if q.ScopeSelector != nil {
		for _, e := range q.ScopeSelector.MatchExpressions {
			scopes = append(scopes, e.ScopeName)
		}
	}
	return scopes
}

// validateScoped checks that the scopes of q, which may be nil, allow each resource in hard.
func (q *quotaLimits) validateScoped(d *decoder, path string, hard quantities) {
	if q == nil {
		return
	}
	scopes := slices.Concat(q.Scopes, q.selectedScopes())
	for name := range hard {
		for _, scope := range scopes {
			if rule, known := scopeRules[scope]; known && isQuotaResource(name) && !slices.Contains(rule.resources, name) {
				d.fault(keyPath(path, name), "cannot be limited under the scope %s, which allows %s", scope, strings.Join(rule.resources, ", "))
				break
			}
		}
	}
}

// validateOverrides returns an InvalidSpec if the scopes of a definition's named quota
// do not allow its overrides. Each of the two can be valid alone.
func (l limits) validateOverrides(definition *decoder, overrides quantities) error {
	l.Quota.validateScoped(definition, definition.path(inDefinition+"quota.overrides"), overrides)
	return definition.problem()
}

// validateRangeNames checks the type and the resources of a LimitRange's entry, before it is defaulted.
func validateRangeNames(d *decoder, path string, item rangeItem[quantities]) {
	switch {
	case item.Type == "":
		d.fault(path+"type", "is missing; give Container, Pod or PersistentVolumeClaim")
	case item.Type == "Container", item.Type == "Pod":
	case item.Type == "PersistentVolumeClaim":
		if item.Min["storage"] == "" && item.Max["storage"] == "" {
			d.fault(path+"type", "is PersistentVolumeClaim, which needs min.storage or max.storage")
		}
	case !hasDomain(item.Type) || len(validation.IsQualifiedName(item.Type)) > 0:
		d.fault(path+"type", "must be Container, Pod, PersistentVolumeClaim or a type with a domain, not %q", item.Type)
	}
	for bound, values := range boundsOf(item) {
		if item.Type == "Pod" && strings.HasPrefix(bound, "default") && len(values) > 0 {
			d.fault(path+bound, "cannot be set for the type Pod; set it for Container")
		}
		for name := range values {
			switch forPods := item.Type == "Container" || item.Type == "Pod"; {
			case forPods && !isContainerResource(name):
				d.fault(keyPath(path+bound, name), "is not a resource of a container; use cpu, memory, ephemeral-storage, hugepages-SIZE or a device such as nvidia.com/gpu")
			case !hasDomain(name) && name != "storage" && !isQuotaResource(name):
				d.fault(keyPath(path+bound, name), "is not a known resource; use one such as storage, or a name with a domain")
			}
		}
	}
}

func boundsOf(item rangeItem[quantities]) map[string]quantities {
	return map[string]quantities{
		"min": item.Min, "max": item.Max, "default": item.Default, "defaultRequest": item.DefaultRequest, "maxLimitRequestRatio": item.MaxLimitRequestRatio,
	}
}

// ascending pairs each bound with one that it may not exceed. A value that
// the server copies from another comes later, so a fault names what was written.
var ascending = [][2]string{
	{"min", "max"}, {"min", "default"}, {"default", "max"}, {"min", "defaultRequest"}, {"defaultRequest", "max"}, {"defaultRequest", "default"},
}

// validateRangeValues checks the numbers of a LimitRange's entry, after it is defaulted.
func validateRangeValues(d *decoder, path string, item rangeItem[quantities]) {
	byResource := map[string]map[string]*resource.Quantity{}
	for bound, values := range boundsOf(item) {
		for name, text := range values {
			if byResource[name] == nil {
				byResource[name] = map[string]*resource.Quantity{}
			}
			byResource[name][bound] = new(resource.MustParse(text))
		}
	}
	for name, values := range byResource {
		if bound, cause := firstRangeFault(name, values); cause != "" {
			d.fault(keyPath(path+bound, name), "is %s, %s", values[bound], cause)
		}
	}
}

func firstRangeFault(name string, values map[string]*resource.Quantity) (bound, cause string) {
	for _, pair := range ascending {
		if low, high := values[pair[0]], values[pair[1]]; low != nil && high != nil && low.Cmp(*high) > 0 {
			return pair[0], fmt.Sprintf("which is more than the %s of %s", pair[1], high)
		}
	}
	request, limit := values["defaultRequest"], values["default"]
	if request != nil && limit != nil && !request.Equal(*limit) && (!isNative(name) || isHugePages(name)) {
		return "defaultRequest", fmt.Sprintf("and must equal the default limit of %s, as this resource cannot be overcommitted", limit)
	}
	switch ratio, low, high := values["maxLimitRequestRatio"], values["min"], values["max"]; {
	case ratio == nil:
	case ratio.CmpInt64(1) < 0:
		return "maxLimitRequestRatio", "and must be at least 1"
	case low != nil && high != nil && exceedsSpan(ratio, low, high):
		return "maxLimitRequestRatio", fmt.Sprintf("which is more than the max of %s divided by the min of %s", high, low)
	}
	return "", ""
}

// exceedsSpan reports whether ratio > high/low. It rounds as the server does: to thousandths, unless those overflow.
func exceedsSpan(ratio, low, high *resource.Quantity) bool {
	if max(ratio.Value(), low.Value(), high.Value()) >= resource.MaxMilliValue {
		return float64(ratio.Value()) > float64(high.Value())/float64(low.Value())
	}
	return float64(ratio.MilliValue())/1000 > float64(high.MilliValue())/float64(low.MilliValue())
}

var podSecurityVersion = regexp.MustCompile(`^(latest|v1\.(0|[1-9][0-9]*))$`)

// validatePodSecurity checks the labels of a namespace that Pod Security admission reads.
func validatePodSecurity(d *decoder, path string, labels map[string]string) {
	for _, mode := range []string{"enforce", "audit", "warn"} {
		key := "pod-security.kubernetes.io/" + mode
		if level, set := labels[key]; set && !slices.Contains([]string{"privileged", "baseline", "restricted"}, level) {
			d.fault(keyPath(path, key), "must be privileged, baseline or restricted, not %q", level)
		}
		if version, set := labels[key+"-version"]; set && !podSecurityVersion.MatchString(version) {
			d.fault(keyPath(path, key+"-version"), "must be latest or a version such as v1.30, not %q", version)
		}
	}
}
