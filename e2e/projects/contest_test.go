package projects

import "testing"

func TestTwoInstallsThatDisagreeBothBackOffAndWarn(t *testing.T) {
	s := withoutGroups(t)
	p := s.project(`admins: [ann], members: [bob]`)
	mark := s.quietMark()
	rival := s.StartOperator("--name=rival", "--role=member=view")

	s.op.WaitLog("Contested", p+"-member")
	rival.WaitLog("Contested", p+"-member")
	// The one that is waiting for its next repair can name the other.
	s.waitNotReady(p, "Contested", "roleRef", "field manager")
	if event := s.WaitEvent(definitionKind, p, "Contested"); event.Type != "Warning" {
		t.Errorf("the Event is %+v", event)
	}
	// A replacement is a dry run, a deletion and a creation.
	if writes := s.op.Since(mark).Writes().On("rolebindings"); len(writes) > 3*12 {
		t.Errorf("the repairs did not back off:\n%s", writes)
	}

	t.Log("a change to the definition does not wait")
	s.define(p, `admins: [ann, cy], members: [di]`)
	s.waitAccess(p, "admin=ann,cy member=di")

	rival.Stop()
	s.WaitField("RoleBinding", p+"/"+p+"-member", "roleRef.name", "edit")
	s.waitReady(p)
}
