package project

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// limits is a quota's content, spelt as the server stores it. A part is nil if the quota lacks it.
type limits struct {
	Quota *quotaLimits
	Range *rangeLimits
}

// quantities maps a resource's name to a quantity in canonical form.
type quantities map[string]string

type quotaLimits struct {
	Hard          quantities     `json:"hard,omitempty"`
	Scopes        []string       `json:"scopes,omitempty"`
	ScopeSelector *scopeSelector `json:"scopeSelector,omitempty"`
}

type scopeSelector struct {
	MatchExpressions []struct {
		ScopeName string   `json:"scopeName"`
		Operator  string   `json:"operator"`
		Values    []string `json:"values,omitempty"`
	} `json:"matchExpressions,omitempty"`
}

type rangeLimits struct {
	Limits []rangeItem[quantities] `json:"limits"`
}

// A rangeItem has any scalars for quantities as written, and canonical ones once read.
type rangeItem[Q any] struct {
	Type                 string `json:"type"`
	Max                  Q      `json:"max,omitempty"`
	Min                  Q      `json:"min,omitempty"`
	Default              Q      `json:"default,omitempty"`
	DefaultRequest       Q      `json:"defaultRequest,omitempty"`
	MaxLimitRequestRatio Q      `json:"maxLimitRequestRatio,omitempty"`
}

// readLimits reads the limits under prefix: a quota's own, or a definition's inline ones.
func readLimits(d *decoder, prefix string) limits {
	var l limits
	found := len(d.set)
	d.section(prefix + "resourceQuota")
	hard := prefix + "resourceQuota.hard"
	quota := quotaLimits{Hard: readQuantities(d, d.path(hard), d.object(hard))}
	d.into(prefix+"resourceQuota.scopes", &quota.Scopes)
	d.into(prefix+"resourceQuota.scopeSelector", &quota.ScopeSelector)
	if len(d.set) > found {
		l.Quota = &quota
		quota.validate(d, prefix+"resourceQuota.")
	}

	found = len(d.set)
	d.section(prefix + "limitRange")
	var written []rangeItem[map[string]any]
	d.into(prefix+"limitRange.limits", &written)
	if len(d.set) > found {
		l.Range = &rangeLimits{Limits: []rangeItem[quantities]{}}
	}
	for i, item := range written {
		path := fmt.Sprintf("%s[%d].", d.path(prefix+"limitRange.limits"), i)
		if slices.ContainsFunc(l.Range.Limits, func(earlier rangeItem[quantities]) bool { return earlier.Type == item.Type }) {
			d.fault(path+"type", "repeats %q; merge the two entries", item.Type)
		}
		l.Range.Limits = append(l.Range.Limits, readRangeItem(d, path, item))
	}
	return l
}

func readRangeItem(d *decoder, path string, written rangeItem[map[string]any]) rangeItem[quantities] {
	item := rangeItem[quantities]{
		Type:                 written.Type,
		Max:                  readQuantities(d, path+"max", written.Max),
		Min:                  readQuantities(d, path+"min", written.Min),
		Default:              readQuantities(d, path+"default", written.Default),
		DefaultRequest:       readQuantities(d, path+"defaultRequest", written.DefaultRequest),
		MaxLimitRequestRatio: readQuantities(d, path+"maxLimitRequestRatio", written.MaxLimitRequestRatio),
	}
	validateRangeNames(d, path, item)
	if item.Type == "Container" {
		// The server's own defaulting.
		item.Default = item.Default.over(item.Max)
		item.DefaultRequest = item.DefaultRequest.over(item.Default).over(item.Min)
	}
	validateRangeValues(d, path, item)
	return item
}

func readQuantities(d *decoder, path string, written map[string]any) quantities {
	result := make(quantities, len(written))
	for name, value := range written {
		if len(validation.IsQualifiedName(name)) > 0 {
			d.fault(keyPath(path, name), "is not the name of a resource, such as pods, requests.cpu or count/jobs.batch")
			continue
		}
		text := strings.TrimSpace(fmt.Sprint(value))
		quantity, err := parseQuantity(text)
		if err != nil || quantity.Sign() < 0 {
			d.fault(keyPath(path, name), "must be a quantity of zero or more, such as 20, 500m or 1.5Gi, not %q", text)
			continue
		}
		quantity.RoundUp(resource.Milli)
		result[name] = quantity.String()
	}
	return result
}

// parseQuantity refuses exponents so large that arithmetic on them would never end.
func parseQuantity(text string) (resource.Quantity, error) {
	if _, exponent, found := strings.Cut(strings.ToLower(text), "e"); found && len(strings.TrimLeft(exponent, "+-")) > 2 {
		return resource.Quantity{}, resource.ErrFormatWrong
	}
	if !strings.ContainsAny(text, "0123456789") {
		return resource.Quantity{}, resource.ErrNumeric // "Gi" alone would parse as zero
	}
	return resource.ParseQuantity(text)
}

// over returns q laid over base.
func (q quantities) over(base quantities) quantities {
	result := make(quantities, len(base)+len(q))
	maps.Copy(result, base)
	maps.Copy(result, q)
	return result
}

// within reports whether whole has each of q's quantities, however it spells them.
func (q quantities) within(whole quantities) bool {
	for name, text := range q {
		if text == whole[name] {
			continue
		}
		ours, _ := resource.ParseQuantity(text) // canonical, so it parses
		if theirs, err := resource.ParseQuantity(whole[name]); err != nil || !ours.Equal(theirs) {
			return false
		}
	}
	return true
}

func (l limits) withOverrides(overrides quantities) limits {
	if len(overrides) == 0 {
		return l
	}
	var quota quotaLimits
	if l.Quota != nil {
		quota = *l.Quota
	}
	quota.Hard = overrides.over(quota.Hard)
	l.Quota = &quota
	return l
}

// An edition identifies a quota's limits, whatever else about the quota changes.
type edition [sha256.Size]byte

func (l limits) edition() edition {
	encoded, _ := json.Marshal(l) //nolint:errchkjson // Nothing but strings, maps and slices.
	return sha256.Sum256(encoded)
}
