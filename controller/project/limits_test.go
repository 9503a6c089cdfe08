package project

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func limitsOf(t *testing.T, fields string) limits {
	t.Helper()
	s := specOf(t, `quota: {quotaDefinition: {`+fields+`}}`)
	if s.invalid != nil {
		t.Fatal(s.invalid)
	}
	return s.inline
}

func TestQuantitiesAreSpeltAsTheServerStoresThem(t *testing.T) {
	for written, want := range map[string]string{
		`20`: "20", `"20"`: "20", `0`: "0", `0.5`: "500m", `1000m`: "1", `1.5Gi`: "1536Mi", `1Ei`: "1Ei",
		`"0.0001"`: "1m", `10737418240`: "10737418240", `" 2 "`: "2",
	} {
		if got := limitsOf(t, `resourceQuota: {hard: {cpu: `+written+`}}`).Quota.Hard["cpu"]; got != want {
			t.Errorf("%s reads as %q, want %q", written, got, want)
		}
	}
}

func TestOnlyContainerLimitsGetTheServersDefaults(t *testing.T) {
	got := limitsOf(t, `limitRange: {limits: [
		{type: Container, max: {cpu: 4, memory: 1Gi}, default: {cpu: 2}, min: {cpu: 1, ephemeral-storage: 1Mi}},
		{type: Pod, max: {cpu: 4}}]}`).Range.Limits
	if diff := cmp.Diff(quantities{"cpu": "2", "memory": "1Gi"}, got[0].Default); diff != "" {
		t.Errorf("default (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(quantities{"cpu": "2", "memory": "1Gi", "ephemeral-storage": "1Mi"}, got[0].DefaultRequest); diff != "" {
		t.Errorf("defaultRequest (-want +got):\n%s", diff)
	}
	if len(got[1].Default)+len(got[1].DefaultRequest) > 0 {
		t.Errorf("a Pod entry got defaults: %+v", got[1])
	}
}

func TestOverridesLeaveTheSharedQuotaAlone(t *testing.T) {
	shared := limitsOf(t, `resourceQuota: {hard: {pods: 1, services: 1}}`)
	before := shared.edition()
	if diff := cmp.Diff(quantities{"pods": "2", "services": "1"}, shared.withOverrides(quantities{"pods": "2"}).Quota.Hard); diff != "" {
		t.Errorf("hard (-want +got):\n%s", diff)
	}
	if shared.edition() != before {
		t.Error("one project's overrides reached the others")
	}
}

func TestAnEditionFollowsTheLimitsAndNotTheirSpelling(t *testing.T) {
	if limitsOf(t, `resourceQuota: {hard: {cpu: 1}}`).edition() != limitsOf(t, `resourceQuota: {hard: {cpu: 1000m}, scopes: []}`).edition() {
		t.Error("the same limits have two editions")
	}
	seen := map[edition]string{}
	for _, fields := range []string{
		``, `resourceQuota: {}`, `limitRange: {}`, `resourceQuota: {hard: {cpu: 1}}`, `resourceQuota: {hard: {cpu: 2}}`,
		`resourceQuota: {scopes: [BestEffort]}`, `limitRange: {limits: [{type: Pod}]}`,
	} {
		e := limitsOf(t, fields).edition()
		if other, taken := seen[e]; taken {
			t.Errorf("{%s} and {%s} have one edition", other, fields)
		}
		seen[e] = fields
	}
}
