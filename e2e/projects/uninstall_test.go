package projects

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestDeletingOurCRDsCostsNoNamespace(t *testing.T) {
	const definitions, quotas = "projectdefinitions.knockon.dev", "projectquotas.knockon.dev"
	s := withoutGroups(t)
	quota := s.Name("quota")
	policies := map[string]string{s.Name("retain"): "Retain", s.Name("delete"): "Delete"}
	provision := func() {
		s.setQuota(quota, tenPods)
		for p, policy := range policies {
			s.define(p, `deletionPolicy: %s, admins: [ann], quota: {quotaName: %s}`, policy, quota)
			s.waitReady(p)
		}
	}
	provision()
	var kept []harness.Object
	for p := range policies {
		kept = append(kept, s.lasting(p)...)
	}
	expectAllKept := func() {
		s.settle()
		for _, object := range kept {
			s.expectKept(object)
		}
	}
	s.RestartControllerManager() // so that the garbage collector has its say

	t.Log("while the operator runs")
	s.RemoveCRD(quotas)
	s.RemoveCRD(definitions)
	for p := range policies {
		s.waitAccess(p, "")
	}
	expectAllKept()

	t.Log("the same process takes the projects back")
	s.Install(s.op.Options)
	provision()
	expectAllKept()

	t.Log("while the operator is down")
	s.op.Options.NoWait = true
	deleteCRD := func() {
		s.Delete("CustomResourceDefinition", definitions)
		for p, policy := range policies {
			if policy == "Delete" {
				s.WaitField(definitionKind, p, "metadata.deletionGracePeriodSeconds", "0")
			}
		}
	}
	s.whileDown(deleteCRD)
	s.WaitGone("CustomResourceDefinition", definitions)
	expectAllKept()

	t.Log("forced out and installed again, which brings the held definition back")
	s.Install(s.op.Options)
	provision()
	s.whileDown(func() {
		deleteCRD()
		s.Patch("CustomResourceDefinition", definitions, `metadata: {finalizers: null}`)
		s.WaitGone("CustomResourceDefinition", definitions)
		s.Install(s.op.Options)
	})
	for p, policy := range policies {
		if policy == "Delete" {
			s.WaitGone(definitionKind, p)
		}
	}
	expectAllKept()
}
