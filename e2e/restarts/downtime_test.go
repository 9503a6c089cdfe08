package restarts_test

import (
	"errors"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestStartingRestartsNothingAndDowntimeLosesNothing(t *testing.T) {
	s := newSite(t)
	changed, late, calm, reverted, deleted := s.app("changed"), s.app("late"), s.app("calm"), s.app("reverted"), s.app("deleted")
	all := []*app{changed, late, calm, reverted, deleted}
	for _, a := range all {
		if a != late {
			a.sources()
		}
		a.deploy(usual)
	}

	t.Log("the install only records")
	s.start("--restarts")
	for _, a := range all {
		a.waitRecord("Deployment", "")
	}
	wantRollouts(0, all...)

	t.Log("a start writes nothing")
	mark := s.op.Mark()
	s.op.Stop()
	s.op.Start()
	s.op.ExpectNoWrites(mark)

	t.Log("changes during downtime restart once")
	s.op.Kill()
	changed.edit("ConfigMap", "a")
	changed.edit("ConfigMap", "b")
	changed.edit("Secret", "a")
	late.sources()
	reverted.edit("ConfigMap", "a")
	reverted.patch("ConfigMap", "data: {a: one}")
	s.Delete("Secret", deleted.key)
	s.op.Start()
	wantRollouts(1, changed, late)
	wantRollouts(0, calm, reverted, deleted)
}

func TestFailoverRestartsNothing(t *testing.T) {
	s := newSite(t).start("--restarts", "--leader-elect")
	a := s.app("api")
	a.enrol(usual)
	leader, standby := s.op, s.StartOperator(s.op.Options.Flags...)
	a.wantStillFollowing(0)

	mark := leader.Mark()
	leader.Stop()
	s.op = standby
	a.wantStillFollowing(1)
	if patches := standby.Since(mark).Writes().On("deployments"); len(patches) != 1 {
		t.Errorf("want one patch, for the last edit, got:\n%s", patches)
	}
}

func TestLosingTheDigestKeyRestartsNothing(t *testing.T) {
	s := newSite(t).start("--restarts")
	a := s.app("api")
	a.enrol(usual)

	t.Log("while Knockon is down")
	a.recording(func() {
		s.op.Stop()
		s.Delete("Secret", digestKey)
		s.op.Start()
	})
	a.wantStillFollowing(0)

	t.Log("while it runs")
	s.Delete("Secret", digestKey)
	s.WaitExists("Secret", digestKey)
	s.op.Settle()
	a.wantStillFollowing(1)

	t.Log("and the next process has the same key")
	s.op.Stop()
	a.edit("Secret", "a")
	s.op.Start()
	a.wantRollouts(3)
}

func TestAnUnreadableKindLosesNoChangeAndHoldsUpNoOther(t *testing.T) {
	s := newSite(t).start("--restarts")
	a := s.app("api")
	a.enrol(usual)

	s.op.Options.EditRules, s.op.Options.NoWait = harness.Forbid("configmaps"), true
	s.op.Restart()
	s.op.WaitLog("ConfigMap", "forbidden")
	a.edit("Secret", "a")
	a.wantRollouts(1)
	a.edit("ConfigMap", "a")
	a.wantRollouts(1)

	s.op.Options.EditRules, s.op.Options.NoWait = nil, false
	s.op.Restart()
	a.wantRollouts(2)
}

func TestTwoInstallsKeepTheirOwnRecords(t *testing.T) {
	s := newSite(t).start("--restarts")
	other := s.StartOperator("--projects=false", "--restart-delay=100ms", "--name=other", s.config(`
		- {kind: Secret, namespace: $ns, name: api, restart: [{kind: Deployment, name: api}]}`))
	a := s.app("api")
	a.enrol(workload{annotations: auto, pod: usesConfigMap})
	s.WaitFor("Deployment", a.key, func(o harness.Object) error {
		if o.Annotation("knockon.dev/restart-record.other") == "" {
			return errors.New("no record of the other install")
		}
		return nil
	})

	a.wantStillFollowing(0)
	a.edit("Secret", "a")
	a.waitRollouts(2)
	other.Settle()
	a.wantRollouts(2)
}
