package restarts_test

import (
	"fmt"
	"strings"
	"testing"
)

// The test plays Argo Rollouts' controller, and writes the status in its shape.
func TestArgoRollouts(t *testing.T) {
	const kind = "Rollout.argoproj.io"
	s := newSite(t)
	s.Apply(strings.ReplaceAll(crd("Rollout"), "example.com", "argoproj.io"))
	s.start("--restarts", "--workload="+kind, "--max-concurrent-restarts=1")
	canary, waiting, referring := s.app("canary"), s.app("waiting"), s.app("referring")
	report := func(completed, healthy string) {
		s.PatchStatus(kind, canary.key, fmt.Sprintf(`status: {observedGeneration: "%d", conditions: [
			{type: Available, status: "True"}, {type: Completed, status: %q}, {type: Healthy, status: %q}]}`,
			s.Get(kind, canary.key).GetGeneration(), completed, healthy))
	}
	canary.sources()
	waiting.enrol(usual)
	canary.deploy(workload{apiVersion: "argoproj.io/v1", kind: "Rollout", annotations: auto, pod: usesBoth})
	canary.waitRecord(kind, "")
	report("True", "True")

	t.Log("it holds its place until it is observed, promoted and healthy")
	canary.edit("ConfigMap", "a")
	canary.waitRestartedAt(kind, "")
	waiting.edit("ConfigMap", "a")
	waiting.wantRollouts(0)
	report("False", "False")
	waiting.wantRollouts(0)
	report("True", "False")
	waiting.wantRollouts(0)
	report("True", "True")
	waiting.wantRollouts(1)

	t.Log("one with a workloadRef is told what to annotate")
	referring.apply(`
		apiVersion: argoproj.io/v1
		kind: Rollout
		metadata: {namespace: $ns, name: $app, annotations: {` + auto + `}}
		spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: base}}`)
	if event := s.WaitEvent(kind, referring.key, "NotRestartable"); event.Type != "Warning" || !strings.Contains(event.Message, "Deployment base") {
		t.Errorf("want a Warning that names the Deployment, got %+v", event)
	}
}
