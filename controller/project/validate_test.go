package project

import (
	"strings"
	"testing"
)

// Which limits are invalid is tested against the API server, in e2e/commands.
func TestInvalidLimitsHaveOneFaultThatNamesWhatWasWritten(t *testing.T) {
	quota := func(fields string) string { return `quotaDefinition: {resourceQuota: {` + fields + `}}` }
	selector := func(fields string) string { return quota(`scopeSelector: {matchExpressions: [{` + fields + `}]}`) }
	ranges := func(fields string) string { return `quotaDefinition: {limitRange: {limits: [{` + fields + `}]}}` }
	for _, test := range []struct{ fields, want string }{
		{quota(`hard: {request.cpu: 2}`), `resourceQuota.hard["request.cpu"] is not a resource that a quota can limit`},
		{quota(`hard: {pods: 1.5}`), `hard["pods"] must be a whole number, not 1500m`},
		{quota(`hard: {two words: 1}`), `hard["two words"] is not the name of a resource`},
		{quota(`scopes: [Idle]`), `scopes[0] must be one of BestEffort, `},
		{quota(`scopes: [NotTerminating, Terminating]`), `scopes[1] is Terminating, which conflicts with NotTerminating`},
		{quota(`hard: {cpu: 1}, scopes: [BestEffort]`), `hard["cpu"] cannot be limited under the scope BestEffort, which allows pods`},
		{selector(`scopeName: BestEffort, operator: In, values: [a]`), `matchExpressions[0].operator must be Exists`},
		{selector(`scopeName: PriorityClass, operator: in, values: [a]`), `matchExpressions[0].operator must be In, NotIn`},
		{selector(`scopeName: PriorityClass, operator: In`), `matchExpressions[0].values is empty`},
		{selector(`scopeName: priorityClass, operator: Exists`), `matchExpressions[0].scopeName must be one of`},
		{ranges(`type: container`), `limits[0].type must be Container, Pod`},
		{ranges(`type: Pod}, {type: Pod`), `limits[1].type repeats "Pod"`},
		{ranges(`type: Pod, default: {cpu: 1}`), `limits[0].default cannot be set for the type Pod`},
		{ranges(`type: PersistentVolumeClaim`), `needs min.storage or max.storage`},
		{ranges(`type: Container, max: {limits.cpu: 1}`), `limits[0].max["limits.cpu"] is not a resource of a container`},
		{ranges(`type: Container, min: {cpu: 2}, max: {cpu: 1}`), `limits[0].min["cpu"] is 2, which is more than the max of 1`},
		{ranges(`type: Container, default: {cpu: 2}, max: {cpu: 1}`), `limits[0].default["cpu"] is 2, which is more than the max of 1`},
		{ranges(`type: Container, defaultRequest: {cpu: 2}, max: {cpu: 1}`), `limits[0].defaultRequest["cpu"] is 2, which is more than the max of 1`},
		{ranges(`type: Container, maxLimitRequestRatio: {cpu: 0.5}`), `maxLimitRequestRatio["cpu"] is 500m, and must be at least 1`},
		{`quotaName: small, overrides: {pod: 1}`, `spec.quota.overrides["pod"] is not a resource`},
		{quota(`scopes: [BestEffort]`) + `, overrides: {secrets: 1}`, `spec.quota.overrides["secrets"] cannot be limited under the scope BestEffort`},
	} {
		invalid := specOf(t, `quota: {`+test.fields+`}`).invalid
		if invalid == nil || !strings.Contains(invalid.Error(), test.want) || strings.Count(invalid.Error(), "spec.quota.") != 1 {
			t.Errorf("%s: got %v, want one fault, with %q", test.fields, invalid, test.want)
		}
	}
}

func TestOverridesMustSuitTheScopesOfTheNamedQuota(t *testing.T) {
	validate := func(quota string, overrides quantities) error {
		return limitsOf(t, quota).validateOverrides(ownLayout(t).decoder(definitionOf(t, "atlas", "")), overrides)
	}
	const scoped = `resourceQuota: {scopes: [Terminating]}`
	if err := validate(scoped, quantities{"secrets": "1"}); err == nil || !strings.Contains(err.Error(), `ProjectDefinition atlas: spec.quota.overrides["secrets"]`) {
		t.Errorf("got %v, want a fault in the definition's overrides", err)
	}
	for quota, overrides := range map[string]quantities{scoped: {"cpu": "1", "count/secrets": "1"}, ``: {"secrets": "1"}} {
		if err := validate(quota, overrides); err != nil {
			t.Errorf("{%s} with %v: %v", quota, overrides, err)
		}
	}
}
