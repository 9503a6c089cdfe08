package projects

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSuspend(t *testing.T) {
	s := withGroups(t)

	s.run("leaves a project alone until it is lifted", func(s scene) {
		p := s.project(`admins: [ann, bob], quota: {quotaDefinition: {%s}}`, tenPods)
		s.Patch(definitionKind, p, `spec: {suspend: true}`)
		s.waitNotReady(p, "Suspended", "suspend")

		mark := s.quietMark()
		s.Patch(definitionKind, p, `spec: {admins: [ann], members: [cy], description: New}`)
		s.Delete("LimitRange", p+"/default")
		s.waitNotReady(p, "Suspended")
		s.expectNone("write but its status", s.requestsSince(mark).Writes().Except("projectdefinitions/status"))

		s.Patch(definitionKind, p, `spec: {suspend: false}`)
		s.waitReady(p)
		s.expectAccess(p, "admin=ann member=cy")
		s.expectField("LimitRange", p+"/default", "spec.limits[0].default.cpu", "500m")
	})

	s.run("from the start creates nothing", func(s scene) {
		p := s.Name("project")
		s.define(p, `suspend: true, admins: [ann]`)
		s.waitNotReady(p, "Suspended")
		if children := s.children(p); len(children) > 0 {
			s.t.Errorf("got:\n%s", children)
		}
	})

	s.run("keeps the namespace of a deleted definition, whatever its policy", func(s scene) {
		p := s.project(`deletionPolicy: Delete`)
		namespace := s.Get("Namespace", p)
		s.Patch(definitionKind, p, `spec: {suspend: true}`)
		s.deleteDefinition(p, metav1.DeletePropagationBackground)
		s.WaitGone(definitionKind, p)
		s.expectKept(namespace)
	})
}
