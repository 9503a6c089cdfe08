package projects

import "testing"

// The server rewrites each of these quantities, and fills in the LimitRanges.
var rewrittenQuotas = []string{
	`resourceQuota: {hard: {requests.memory: 1.5Gi, requests.cpu: 0.5, limits.cpu: 1000m, pods: 20, services: "1e3",
		requests.storage: 10737418240, limits.memory: "0.1Gi", configmaps: 0, cpu: "0.0001"}}`,
	`limitRange: {limits: [{type: Container, max: {cpu: "2.0", memory: 1024Mi}}, {type: PersistentVolumeClaim, min: {storage: 0.5Gi}}]}`,
	`limitRange: {limits: [{type: Container, min: {cpu: 0.1}, default: {memory: 1.5Gi}, defaultRequest: {}, maxLimitRequestRatio: {cpu: 2.5}}]}`,
	`resourceQuota: {hard: {}, scopes: []}, limitRange: {limits: []}`,
	`resourceQuota: {}, limitRange: {}`,
	`resourceQuota: {hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: BestEffort, operator: Exists, values: []}]}}`,
}

func TestNothingIsWrittenAtRest(t *testing.T) {
	withAndWithoutGroups(t, func(s scene) {
		quotas := rewrittenQuotas
		if s.groups {
			quotas = quotas[:1]
		}
		for _, spec := range quotas {
			s.project(`admins: [ann, ann], members: [], groups: {members: [devs]}, quota: {quotaName: %s}`, s.quota(spec))
		}
		p := s.project(`deletionPolicy: Delete, description: "", namespaceLabels: {}, readers: [di], quota: {quotaDefinition: {%s}}`, tenPods)
		s.project(`quota: {quotaName: %s, overrides: {requests.cpu: 1.50}}`, s.quota(tenPods))

		waiting, suspended, refused := s.Name("waiting"), s.Name("suspended"), s.foreignNamespace("")
		s.define(waiting, `quota: {quotaName: missing}`)
		s.define(suspended, `suspend: true`)
		s.define(refused, `admins: [ann]`)
		s.waitNotReady(suspended, "Suspended")
		s.WaitEvent(definitionKind, waiting, "QuotaNotFound")
		s.WaitEvent(definitionKind, refused, "NamespaceConflict")
		for _, quota := range s.List(quotaKind, "") {
			s.waitUpdated(quota.GetName(), 1)
		}

		s.run("when others write what is not ours", func(s scene) {
			mark := s.quietMark()
			for _, child := range append(s.children(p), s.Get(definitionKind, p)) {
				s.Patch(child.GroupVersionKind().GroupKind().String(), child.Key(), `metadata: {labels: {seen: "yes"}, annotations: {seen: "yes"}}`)
			}
			s.foreignBinding(p, "guests", "view", "gil")
			s.expectNone("writes", s.requestsSince(mark).Writes())
		})

		s.run("after a restart", func(s scene) {
			mark := s.quietMark()
			s.whileDown(func() {})
			s.expectNone("writes", s.requestsSince(mark).Writes())
		})
	})
}
