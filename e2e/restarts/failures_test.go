package restarts_test

import (
	"errors"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestARecordThatDoesNotFitWarns(t *testing.T) {
	s := newSite(t).start("--restarts")
	a := s.app("full")
	a.sources()
	s.op.Settle()
	a.deploy(workload{annotations: auto + ", padding: " + strings.Repeat("x", 256<<10-150), pod: usesBoth})
	a.waitEvent("Warning", "ApplyFailed", "recording the state of its sources", "metadata.annotations")
	s.op.WaitLog("Reconcile failed", a.key)

	a.recording(func() { a.patch("Deployment", "metadata: {annotations: {padding: null}}") })
	a.edit("ConfigMap", "a")
	a.waitRestartedAt("Deployment", "")
}

func TestARefusedTouchWarnsWithoutQuotingASecret(t *testing.T) {
	const canary = "canary-5be21f"
	s := newSite(t)
	a := s.app("api")
	a.sources()
	s.start("--namespaces="+s.namespace, "--trigger=from=ConfigMap,to=Secret,field=data")
	s.WaitFor("Secret", a.key, func(o harness.Object) error {
		if o.Annotation("knockon.dev/touch-record.knockon") == "" {
			return errors.New("no record")
		}
		return nil
	})
	lift := s.Refuse(harness.Refusal{Resources: []string{"secrets"}, Operation: "UPDATE", KeyPrefix: a.key, Message: "weak password " + canary})

	a.edit("ConfigMap", "a")
	if event := s.WaitEvent("Secret", a.key, "ApplyFailed"); event.Type != "Warning" || strings.Contains(event.Message+s.op.Logs(), canary) {
		t.Errorf("want a Warning, and the server's words neither there nor in the log; got %+v", event)
	}
	lift()
	s.WaitField("Secret", a.key, `metadata.annotations.knockon\.dev/triggered-by`, "ConfigMap "+a.key+": data changed")
}
