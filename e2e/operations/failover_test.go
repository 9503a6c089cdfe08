package operations_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"knockon.dev/knockon/e2e/harness"
)

const lease = "knockon-system/knockon"

func waitLeading(h *harness.T, op *harness.Operator) {
	h.Eventually(func() error {
		if op.Metrics().Sum("knockon_leader") != 1 {
			return fmt.Errorf("process %d does not lead", op.PID())
		}
		return nil
	})
}

func startPair(h *harness.T) (leader, standby *harness.Operator) {
	leader = h.StartOperator("--leader-elect", "--groups=none")
	waitLeading(h, leader)
	return leader, h.StartOperator("--leader-elect", "--groups=none")
}

func TestAStandbyTakesOverWithWarmCachesWhenTheLeaderStops(t *testing.T) {
	h := harness.New(t)
	leader, standby := startPair(h)
	project, quota := newProject(h, "Retain")
	if m := standby.Metrics(); m.Sum("knockon_reconciles_total") != 0 || m.Sum("knockon_leader") != 0 {
		t.Error("the standby has reconciled")
	}
	leader.Settle()

	mark, began := standby.Mark(), time.Now()
	leader.Stop()
	// A Lease that was given up need not run out first.
	if holder := h.Get("Lease", lease).Field("spec.holderIdentity"); holder != "" && strings.Contains(leader.Logs(), holder) {
		t.Errorf("the leader exited holding the Lease as %s", holder)
	}
	waitLeading(h, standby)
	t.Logf("the standby led %v after SIGTERM", time.Since(began).Round(10*time.Millisecond))

	h.Eventually(func() error {
		if standby.Metrics().Sum("knockon_reconciles_total") == 0 {
			return errors.New("the standby has not begun")
		}
		return nil
	})

	standby.ExpectNoWrites(mark)
	// It checks its two inputs against the server, and fills no cache anew, by list or by stream.
	requests := standby.Since(mark)
	if lists := requests.Verbs("list"); len(lists) != 2 || len(lists.On("projectdefinitions", "projectquotas")) != 2 {
		t.Errorf("want one list of definitions and one of quotas, got:\n%s", lists)
	}
	if watches := requests.Verbs("watch"); len(watches) > 0 {
		t.Errorf("the standby had to watch anew:\n%s", watches)
	}
	setPods(h, quota, "11")
	waitPods(h, project, "11")
}

func TestALeaderWhoseLeaseIsTakenExits(t *testing.T) {
	h := harness.New(t)
	op := h.StartOperator("--leader-elect", "--groups=none")
	waitLeading(h, op)

	h.Patchf("Lease", lease, `spec: {holderIdentity: another, renewTime: %q}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
	if status := op.WaitExit(); status != 1 || !strings.Contains(op.Logs(), "lost the Lease") {
		t.Errorf("exit status %d, want 1 and a word on the Lease", status)
	}
	if holder := h.Get("Lease", lease).Field("spec.holderIdentity"); holder != "another" {
		t.Errorf("the Lease went from its new holder to %q", holder)
	}
}

func TestAFrozenLeaderWritesNothingOnWaking(t *testing.T) {
	h := harness.New(t)
	frozen, standby := startPair(h)
	project, quota := newProject(h, "Retain")
	frozen.Settle()

	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	// It wakes to two edits, and would undo the second if it acted on the first.
	setPods(h, quota, "11")
	setPods(h, quota, "12")
	waitLeading(h, standby)
	waitPods(h, project, "12")
	standby.Settle()

	mark := standby.Mark()
	frozen.Signal(syscall.SIGCONT)
	if status := frozen.WaitExit(); status != 1 {
		t.Errorf("exit status %d, want 1", status)
	}
	standby.ExpectNoWrites(mark) // both run as one ServiceAccount
}

func TestTwoInstallsShareACluster(t *testing.T) {
	h := harness.New(t)
	namespace := h.Namespace("shop")
	h.Applyf(`
		apiVersion: v1
		kind: ConfigMap
		metadata: {namespace: %[1]s, name: settings}
		data: {colour: red}
		---
		apiVersion: v1
		kind: ServiceAccount
		metadata: {namespace: %[1]s, name: follower, labels: {follows: settings}}`, namespace)
	start := func(name string) *harness.Operator {
		op := h.StartOperator("--name", name, "--leader-elect", "--namespaces", namespace, "--trigger", "from=ConfigMap,to=ServiceAccount,ref=metadata.labels.follows")
		waitLeading(h, op)
		h.WaitFor("ServiceAccount", namespace+"/follower", func(o harness.Object) error {
			if o.Annotation("knockon.dev/touch-record."+name) == "" {
				return fmt.Errorf("no record of %s", name)
			}
			return nil
		})
		return op
	}
	installs := []*harness.Operator{start("blue"), start("green")}

	h.Patch("ConfigMap", namespace+"/settings", `data: {colour: white}`)
	for _, op := range installs {
		op.WaitLog("Triggered")
	}
	for _, op := range installs {
		op.Settle()
		if n := op.Metrics().Sum("knockon_triggers_total"); n != 1 {
			t.Errorf("%v triggers, want 1 from each install", n)
		}
		op.ExpectNoWrites(op.Mark())
	}
}
