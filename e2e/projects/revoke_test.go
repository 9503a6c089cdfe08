package projects

import (
	"slices"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestRevokingDoesNotWait(t *testing.T) {
	// Each state takes a provisioned project and its quota to a reason.
	states := []struct {
		name, reason string
		enter        func(s scene, project, quota string)
	}{
		{"the quota is deleted", "QuotaNotFound", func(s scene, _, quota string) {
			s.Delete(quotaKind, quota)
		}},
		{"the definition is invalid", "InvalidSpec", func(s scene, project, _ string) {
			s.Patch(definitionKind, project, `spec: {quota: {overrides: {"two words": 1}}}`)
		}},
		{"the server refuses the limits", "ApplyFailed", func(s scene, project, quota string) {
			s.refuse("limitranges", project)
			s.Patch(quotaKind, quota, `spec: {limitRange: {limits: [{type: Container, default: {cpu: 1}}]}}`)
		}},
		{"the server refuses the namespace", "ApplyFailed", func(s scene, project, _ string) {
			s.refuse("namespaces", project)
			s.Patch(definitionKind, project, `spec: {namespaceLabels: {team: maps}}`)
		}},
		{"a dependency's kind is not watched", "KindNotWatched", func(s scene, project, _ string) {
			s.Patch(definitionKind, project, `spec: {dependsOn: [{apiVersion: apps/v1, kind: Deployment, name: gate}]}`)
		}},
	}
	withAndWithoutGroups(t, func(s scene) {
		for _, state := range states {
			s.run("while "+state.name+", which adds nobody and removes nothing else", func(s scene) {
				quota := s.quota(tenPods)
				p := s.project(`admins: [ann, bob], members: [cy], readers: [di], groups: {readers: [auditors, interns]}, quota: {quotaName: %s}`, quota)
				s.foreignBinding(p, "guests", "view", "bob")
				kept := append(s.lasting(p), s.Get("RoleBinding", p+"/guests"))
				state.enter(s, p, quota)
				s.waitNotReady(p, state.reason)
				s.expectAccess(p, "admin=ann,bob member=cy reader=@auditors,@interns,di")

				s.Patch(definitionKind, p, `spec: {admins: [ann, newcomer], members: [], groups: {admins: [newcomers], readers: [auditors]}}`)
				s.waitNotReady(p, state.reason)
				s.expectAccess(p, "admin=ann reader=@auditors,di")
				if s.groups {
					s.expectAbsent(groupKind, p+"-member")
				}
				for _, object := range kept {
					s.expectKept(object)
				}
				s.expectField("ResourceQuota", p+"/default", "spec.hard", `{"pods":"10"}`)
				s.expectField("LimitRange", p+"/default", "spec.limits[0].default.cpu", "500m")
				s.expectField("Namespace", p, `metadata.labels.knockon\.dev/quota`, quota)

				s.Patchf("RoleBinding", p+"/"+p+"-admin", `[{op: add, path: /subjects/-, value: {kind: User, name: extra}}]`)
				s.waitAccess(p, "admin=ann reader=@auditors,di")
			})
		}
		s.run("while the namespace is terminating", revokeWhileTerminating)
		s.run("when a finalizer holds the binding of the last user", revokeFromAHeldBinding)
		s.run("for a user taken off while the operator is down", revokeAfterDowntime)
		s.run("on one level while another's binding is refused", revokePastARefusal)
		if s.groups {
			s.run("while the Group cannot be written", revokeAroundAFrozenGroup)
		}
	})
}

func revokeWhileTerminating(s scene) {
	p := s.project(`admins: [ann, bob]`)
	s.Createf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: slow, finalizers: [example.com/slow]}}`, p)
	s.Patch("RoleBinding", p+"/"+p+"-admin", `metadata: {finalizers: [example.com/slow]}`)
	old := s.Get("Namespace", p)
	s.Delete("Namespace", p)
	s.waitNotReady(p, "NamespaceTerminating", p)

	s.define(p, `admins: [ann]`)
	s.waitAccess(p, "admin=ann")
	s.Patch("RoleBinding", p+"/"+p+"-admin", `metadata: {finalizers: null}`)
	s.Patch("ConfigMap", p+"/slow", `metadata: {finalizers: null}`)
	if !s.groups { // once is enough, as a namespace takes seconds to go
		s.waitReady(p)
		if s.Get("Namespace", p).GetUID() == old.GetUID() {
			s.t.Error("ready in a namespace that was deleted")
		}
		s.expectAccess(p, "admin=ann")
	}
}

func revokeFromAHeldBinding(s scene) {
	p := s.project(`admins: [ann]`)
	binding := p + "/" + p + "-admin"
	s.Patch("RoleBinding", binding, `metadata: {finalizers: [example.com/backup]}`)
	s.define(p, `admins: []`)
	s.WaitField("RoleBinding", binding, "subjects", "")

	s.Patch("RoleBinding", binding, `metadata: {finalizers: null}`)
	s.WaitGone("RoleBinding", binding)
}

func revokeAfterDowntime(s scene) {
	quota := s.quota(tenPods)
	p := s.project(`admins: [ann, bob], members: [cy], quota: {quotaName: %s}`, quota)
	s.whileDown(func() {
		s.Delete(quotaKind, quota)
		s.Patch(definitionKind, p, `spec: {admins: [ann], members: [bob]}`)
	})
	s.waitNotReady(p, "QuotaNotFound")
	s.expectAccess(p, "admin=ann")

	s.setQuota(quota, tenPods)
	s.waitReady(p)
	s.expectAccess(p, "admin=ann member=bob")
}

func revokePastARefusal(s scene) {
	p := s.project(`groups: {admins: [ops, interns], readers: [auditors, interns]}`)
	lift := s.refuse("rolebindings", p+"/"+p+"-admin")
	s.define(p, `groups: {admins: [ops], readers: [auditors]}`)
	s.waitNotReady(p, "ApplyFailed", p+"-admin", "frozen by policy")
	s.expectAccess(p, "admin=@interns,@ops reader=@auditors")

	lift()
	s.waitAccess(p, "admin=@ops reader=@auditors")
}

func revokeAroundAFrozenGroup(s scene) {
	p := s.project(`admins: [ann, bob], members: [cy], readers: [di]`)
	lift := s.refuse("groups", p)
	s.define(p, `admins: [ann], readers: [di]`)
	s.waitNotReady(p, "ApplyFailed", "Group", "frozen by policy")
	s.expectAccess(p, "admin=ann reader=di")
	s.expectField("RoleBinding", p+"/"+p+"-admin", "subjects[*].kind", "User")
	s.expectField("RoleBinding", p+"/"+p+"-reader", "subjects[*].kind", "Group")
	s.WaitCannot("bob", "list", "pods", p, p+"-admin")

	lift()
	s.waitReady(p)
	s.expectField("RoleBinding", p+"/"+p+"-admin", "subjects[*].kind", "Group")
	if users := s.Get(groupKind, p+"-admin").Fields("users[*]"); !slices.Equal(users, []string{"ann"}) {
		s.t.Errorf("the Group holds %v", users)
	}
	s.expectAbsent(groupKind, p+"-member")
}

func TestRevokingNeedsNoViewOfNamespaces(t *testing.T) {
	s := withoutGroups(t)
	p := s.project(`admins: [ann, bob]`)
	s.op.Options.EditRules, s.op.Options.NoWait = harness.Forbid("namespaces"), true
	s.op.Restart()
	s.define(p, `admins: [ann, newcomer]`)
	s.waitNotReady(p, "KindUnavailable", "Namespace", "forbidden")
	s.expectAccess(p, "admin=ann")
}
