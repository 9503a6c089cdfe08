package projects

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestARoleThatDoesNotExistIsReported(t *testing.T) {
	role := harness.New(t).Name("developr")
	s := withoutGroups(t, "--role=member="+role)
	s.project(`admins: [ann]`) // which has no members to miss it
	p := s.Name("project")
	s.define(p, `admins: [ann], members: [bob]`)
	s.waitNotReady(p, "RoleNotFound", role, "--role member")
	s.WaitEvent(definitionKind, p, "RoleNotFound")
	s.WaitCan("ann", "list", "pods", p)

	t.Log("without the right to get it, the check is skipped")
	s.op.Options.EditRules = harness.Forbid("clusterroles", "get")
	s.op.Restart()
	s.waitReady(p)
	s.op.Options.EditRules = nil
	s.op.Restart()
	s.waitNotReady(p, "RoleNotFound", role)

	s.Createf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}`, role)
	s.waitReady(p)
	s.WaitCan("bob", "list", "pods", p)
}
