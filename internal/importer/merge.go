package importer

import (
	"errors"
	"fmt"
	"slices"
)

// limitsName is the name of the operator's ResourceQuota and LimitRange.
const limitsName = "default"

// takeResourceQuotas makes one quota of those that count the same objects: each
// of them is enforced, so the lowest limit on each resource says the same.
func (p *project) takeResourceQuotas(quotas []resourceQuota) error {
	// The first one decides the scope.
	quotas = preferring(quotas, func(q resourceQuota) bool { return q.Spec.scope() == "" })
	quotas = preferring(quotas, func(q resourceQuota) bool { return q.Name == limitsName })
	for _, q := range quotas {
		merged := p.limits.ResourceQuota
		why := p.available(q.object)
		if why == nil && merged != nil && merged.scope() != q.Spec.scope() {
			why = errors.New("its scopes differ from those of the project's quota")
		}
		if why != nil {
			if err := p.leave(q.object, why); err != nil {
				return err
			}
			continue
		}

		if merged == nil {
			merged = &resourceQuotaSpec{Hard: amounts{}, Scopes: q.Spec.Scopes, ScopeSelector: q.Spec.ScopeSelector}
			p.limits.ResourceQuota = merged
		}
		for name, limit := range q.Spec.Hard {
			if lowest, ok := merged.Hard[name]; !ok || limit.Cmp(lowest) < 0 {
				merged.Hard[name] = limit
			}
		}
		p.take(q.object)
		p.limitNames = append(p.limitNames, q.Name)
	}
	return nil
}

// takeLimitRanges makes one range of those that are about different types of
// object. A LimitRange may name a type only once, and rival defaults cannot be merged.
func (p *project) takeLimitRanges(ranges []limitRange) error {
	for _, r := range preferring(ranges, func(r limitRange) bool { return r.Name == limitsName }) {
		why := p.available(r.object)
		if why == nil {
			why = p.limits.LimitRange.overlap(r.Spec)
		}
		if why != nil {
			if err := p.leave(r.object, why); err != nil {
				return err
			}
			continue
		}

		if p.limits.LimitRange == nil {
			p.limits.LimitRange = &limitRangeSpec{}
		}
		p.limits.LimitRange.Limits = append(p.limits.LimitRange.Limits, r.Spec.Limits...)
		p.take(r.object)
		if p.limits.ResourceQuota == nil { // a tier is known by its quota's name, if it has one
			p.limitNames = append(p.limitNames, r.Name)
		}
	}
	return nil
}

func (s *limitRangeSpec) overlap(other limitRangeSpec) error {
	if s == nil {
		return nil
	}
	for _, item := range other.Limits {
		if slices.ContainsFunc(s.Limits, func(taken limitItem) bool { return taken.Type == item.Type }) {
			return fmt.Errorf("another LimitRange already covers the type %s", item.Type)
		}
	}
	return nil
}

// preferring moves the preferred items to the front, and otherwise keeps the order.
func preferring[T any](items []T, preferred func(T) bool) []T {
	var first, rest []T
	for _, item := range items {
		if preferred(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}
