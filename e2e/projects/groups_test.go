package projects

import "testing"

func TestGroupsFollowTheClusterAndTheFlag(t *testing.T) {
	s := withoutGroups(t)
	p := s.project(`admins: [ann]`)
	binding := p + "/" + p + "-admin"
	s.expectField("RoleBinding", binding, "subjects[*]['kind','name']", "User ann")

	t.Log("Groups that arrive later are used")
	s.InstallOpenShiftGroups()
	s.WaitField("RoleBinding", binding, "subjects[*]['kind','name']", "Group "+p+"-admin")
	s.expectField(groupKind, p+"-admin", "users[*]", "ann")

	t.Log("--groups=none binds users although Groups exist")
	s.op.Restart("--groups=none")
	s.WaitField("RoleBinding", binding, "subjects[*]['kind','name']", "User ann")

	t.Log("--groups=openshift says that Groups are missing, and still revokes")
	s.define(p, `admins: [ann, bob]`)
	s.waitAccess(p, "admin=ann,bob")
	s.op.Stop()
	s.RemoveCRD("groups.user.openshift.io")
	s.define(p, `admins: [ann]`)
	s.op.Options.NoWait = true
	s.op.Restart("--groups=openshift")
	s.waitNotReady(p, "KindUnavailable", "Group")
	s.expectAccess(p, "admin=ann")
}
