package projects

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestTwoInstallsThatDisagreeBothBackOffAndWarn(t *testing.T) {
	s := withoutGroups(t)
	p := s.project(`admins: [ann], members: [bob]`)
	mark := s.quietMark()
	rival := s.StartOperator("--name=rival", "--role=member=view")

	for op, other := range map[*harness.Operator]string{s.op: "rival", rival: "knockon"} {
		op.WaitLog("Contested", "roleRef", p+"-member", other)
	}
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
	s.waitReady(p)
	s.expectField("RoleBinding", p+"/"+p+"-member", "roleRef.name", "edit")
}
