package projects

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestImmutableFieldsChange(t *testing.T) {
	s := withoutGroups(t)

	s.run("new scopes replace the ResourceQuota", func(s scene) {
		quota := s.quota(`resourceQuota: {hard: {pods: 10}}`)
		p := s.project(`admins: [ann], quota: {quotaName: %s}`, quota)
		s.Patch("ResourceQuota", p+"/default", `metadata: {labels: {theirs: x}, annotations: {theirs: x}}`)
		for scopes, want := range map[string]string{"[BestEffort]": "BestEffort", "[Terminating, NotBestEffort]": "Terminating NotBestEffort", "[]": ""} {
			s.setQuota(quota, `resourceQuota: {hard: {pods: 10}, scopes: `+scopes+`}`)
			s.waitUpdated(quota, 1)
			s.expectField("ResourceQuota", p+"/default", "spec.scopes[*]", want)
		}
		s.expectField("ResourceQuota", p+"/default", "metadata['labels','annotations'].theirs", "x x")
	})

	s.run("a ResourceQuota is kept when its replacement would be refused", func(s scene) {
		p := s.project(`quota: {quotaDefinition: {resourceQuota: {hard: {pods: 1}}}}`)
		before := s.Get("ResourceQuota", p+"/default")
		s.Refuse(harness.Refusal{Resources: []string{"resourcequotas"}, Operation: "CREATE", KeyPrefix: p, Message: "frozen by policy"})
		s.Patch(definitionKind, p, `spec: {quota: {quotaDefinition: {resourceQuota: {scopes: [BestEffort]}}}}`)
		s.waitNotReady(p, "ApplyFailed", "replacing", "frozen by policy")
		s.expectKept(before)
	})

	s.run("a ResourceQuota is kept when another field is refused", func(s scene) {
		p := s.project(`quota: {quotaDefinition: {resourceQuota: {hard: {pods: 1}}}}`)
		before := s.Get("ResourceQuota", p+"/default")
		s.Refuse(harness.Refusal{Resources: []string{"resourcequotas"}, Operation: "UPDATE", KeyPrefix: p, Message: "frozen by policy"})
		s.Patch(definitionKind, p, `spec: {quota: {quotaDefinition: {resourceQuota: {hard: {pods: 2}}}}}`)
		s.waitNotReady(p, "ApplyFailed", "updating", "frozen by policy")
		s.expectKept(before)
	})

	s.run("a new role replaces that level's bindings and no other", func(s scene) {
		quota := s.quota(tenPods)
		p := s.project(`admins: [ann], members: [bob]`)
		held := s.project(`members: [bob, cy], quota: {quotaName: %s}`, quota)
		admins := s.Get("RoleBinding", p+"/"+p+"-admin")
		s.op.Stop()
		s.Delete(quotaKind, quota)
		s.Patch(definitionKind, held, `spec: {members: [bob]}`)
		s.op.Restart("--role=member=view")

		s.WaitField("RoleBinding", p+"/"+p+"-member", "roleRef.name", "view")
		s.waitReady(p)
		s.expectAccess(p, "admin=ann member=bob")
		s.expectKept(admins)
		s.WaitCannot("bob", "create", "pods", p)
		s.WaitCan("bob", "list", "pods", p)

		// The operator may no longer bind the old role, yet must take cy off it.
		s.waitAccess(held, "member=bob")
	})
}
