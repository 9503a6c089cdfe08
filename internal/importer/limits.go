package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// limits is the spec of a ProjectQuota, or a definition's quotaDefinition.
type limits struct {
	ResourceQuota *resourceQuotaSpec `yaml:"resourceQuota,omitempty"`
	LimitRange    *limitRangeSpec    `yaml:"limitRange,omitempty"`
}

type resourceQuotaSpec struct {
	Hard          amounts       `yaml:"hard,omitempty"`
	Scopes        []string      `yaml:"scopes,omitempty"`
	ScopeSelector scopeSelector `yaml:"scopeSelector,omitempty"`
}

type scopeSelector struct {
	MatchExpressions []scopeRequirement `yaml:"matchExpressions,omitempty"`
}

type scopeRequirement struct {
	ScopeName string   `yaml:"scopeName"`
	Operator  string   `yaml:"operator"`
	Values    []string `yaml:"values,omitempty"`
}

type limitRangeSpec struct {
	Limits []limitItem `yaml:"limits"`
}

type limitItem struct {
	Type                 string  `yaml:"type"`
	Min                  amounts `yaml:"min,omitempty"`
	Max                  amounts `yaml:"max,omitempty"`
	Default              amounts `yaml:"default,omitempty"`
	DefaultRequest       amounts `yaml:"defaultRequest,omitempty"`
	MaxLimitRequestRatio amounts `yaml:"maxLimitRequestRatio,omitempty"`
}

// amounts holds a quantity for each resource.
type amounts map[string]resource.Quantity

func (a amounts) MarshalYAML() (any, error) {
	written := map[string]string{}
	for name, quantity := range a {
		written[name] = quantity.String()
	}
	return written, nil
}

// The meaning of a spec is a string that two specs share when they set the same
// limits, however they spell and order them.

func (l limits) meaning() string {
	var parts []string
	if l.ResourceQuota != nil {
		parts = append(parts, "quota", l.ResourceQuota.scope(), l.ResourceQuota.Hard.meaning())
	}
	if l.LimitRange != nil {
		var items []string
		for _, item := range l.LimitRange.Limits {
			items = append(items, item.meaning())
		}
		parts = append(parts, "range", unordered(items))
	}
	return strings.Join(parts, " ")
}

// scope says which objects a quota counts. It is empty for all.
func (s resourceQuotaSpec) scope() string {
	var requirements []string
	for _, name := range s.Scopes {
		requirements = append(requirements, name+" Exists()")
	}
	for _, r := range s.ScopeSelector.MatchExpressions {
		requirements = append(requirements, fmt.Sprintf("%s %s(%s)", r.ScopeName, r.Operator, unordered(r.Values)))
	}
	return unordered(requirements)
}

func (i limitItem) meaning() string {
	if i.Type == "Container" { // as the API server fills it in
		i.Default = i.Default.over(i.Max)
		i.DefaultRequest = i.DefaultRequest.over(i.Default).over(i.Min)
	}
	return fmt.Sprintf("%q", []string{
		i.Type, i.Min.meaning(), i.Max.meaning(), i.Default.meaning(), i.DefaultRequest.meaning(), i.MaxLimitRequestRatio.meaning(),
	})
}

func (a amounts) meaning() string {
	var entries []string
	for name, quantity := range a {
		entries = append(entries, name+"="+resource.NewDecimalQuantity(*quantity.AsDec(), resource.DecimalExponent).String())
	}
	return unordered(entries)
}

// over returns a, with what it lacks taken from base.
func (a amounts) over(base amounts) amounts {
	merged := amounts{}
	maps.Copy(merged, base)
	maps.Copy(merged, a)
	return merged
}

func unordered(items []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
}
