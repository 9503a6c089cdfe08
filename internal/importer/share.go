package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// sharedQuota is a ProjectQuota to create.
type sharedQuota struct {
	name   string
	limits limits
}

// shareQuotas points projects with equal limits at one quota, an existing one if
// possible, and returns the new ones. Limits that nobody shares stay inline.
func shareQuotas(c *cluster, projects []*project) []sharedQuota {
	taken := sets.New[string]()
	existing := map[string]string{} // names, by meaning
	for _, q := range slices.Backward(c.projectQuotas) {
		taken.Insert(q.Name)
		if q.DeletionTimestamp == nil {
			existing[q.Spec.meaning()] = q.Name
		}
	}
	for _, d := range c.definitions {
		// A project that waits for a missing quota must not be handed one of ours.
		taken.Insert(d.Spec.Quota.QuotaName)
	}

	var quotas []sharedQuota
	for _, tier := range tiers(projects) {
		name, reused := existing[tier[0].limits.meaning()]
		if !reused && len(tier) > 1 {
			name = unusedName(tierName(tier), taken)
			taken.Insert(name)
			quotas = append(quotas, sharedQuota{name, tier[0].limits})
		}
		for _, p := range tier {
			p.quotaName = name
			if reused {
				p.notef("uses the existing ProjectQuota %q, which has the same limits", name)
			}
		}
	}
	slices.SortFunc(quotas, func(a, b sharedQuota) int { return strings.Compare(a.name, b.name) })
	return quotas
}

// tiers groups the projects that have limits. The largest tier comes first, and
// so has the first pick of names.
func tiers(projects []*project) [][]*project {
	byMeaning := map[string][]*project{}
	for _, p := range projects {
		if meaning := p.limits.meaning(); meaning != "" {
			byMeaning[meaning] = append(byMeaning[meaning], p)
		}
	}
	return slices.SortedFunc(maps.Values(byMeaning), func(a, b []*project) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a[0].name, b[0].name))
	})
}

// tierName is the most common of the original names that could describe the
// whole tier, or else one made from its limits.
func tierName(tier []*project) string {
	votes := map[string]int{}
	for _, p := range tier {
		for _, name := range p.limitNames {
			namesItsNamespace := strings.Contains("-"+name+"-", "-"+p.name+"-")
			if name != limitsName && !namesItsNamespace {
				votes[name]++
			}
		}
	}
	if len(votes) == 0 {
		return describe(tier[0].limits)
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return votes[a] - votes[b] })
}

// describe makes a name such as cpu-2-memory-4gi.
func describe(l limits) string {
	var words []string
	if l.ResourceQuota != nil {
		for _, resource := range []string{"cpu", "memory", "pods"} {
			for _, key := range []string{"requests." + resource, resource, "limits." + resource} {
				if quantity, ok := l.ResourceQuota.Hard[key]; ok {
					words = append(words, resource, strings.ToLower(quantity.String()))
					break
				}
			}
		}
	}
	return cmp.Or(strings.Join(words[:min(len(words), 4)], "-"), "imported")
}

// unusedName shortens and numbers a name until a quota can have it.
func unusedName(wanted string, taken sets.Set[string]) string {
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprintf("-%d", n) {
		room := validation.LabelValueMaxLength - len(suffix)
		name := strings.TrimRight(wanted[:min(len(wanted), room)], "-.") + suffix
		if !taken.Has(name) {
			return name
		}
	}
}
