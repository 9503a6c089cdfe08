package restarts_test

import (
	"strings"
	"testing"
)

func (a *app) undo() {
	a.t.Helper()
	a.Succeeds(a.Kubectl("rollout", "undo", "deployment/"+a.name, "--namespace", a.namespace))
}

// send gives the workload to a kubectl command.
func (a *app) send(w workload, args ...string) {
	a.t.Helper()
	a.sendText(a.manifest(w), args...)
}

func (a *app) sendText(manifest string, args ...string) {
	a.t.Helper()
	cmd := a.Command("kubectl", append(args, "--filename=-")...)
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(manifest, "\t", ""))
	a.Succeeds(a.Run(cmd))
}

func (a *app) wantRestartedAt(want string) {
	a.t.Helper()
	if got := a.Get("Deployment", a.key).Field(restartedAt); got != want {
		a.t.Fatalf("the pod template's stamp is %q, want %q", got, want)
	}
}

func TestKnockonDoesNotFightOtherWriters(t *testing.T) {
	const stripStamp = "spec: {template: {metadata: {annotations: {knockon.dev/restarted-at: null}}}}"
	restartedOnce := func(a *app) {
		a.enrol(usual)
		a.wantStillFollowing(0)
	}

	newSite(t).start("--restarts").run(scenarios{
		"kubectl rollout undo stays undone": func(a *app) {
			restartedOnce(a)
			first := a.waitRestartedAt("Deployment", "")
			a.edit("ConfigMap", "a")
			a.wantRollouts(2)
			a.undo()
			a.wantRollouts(2)
			a.wantRestartedAt(first)
			a.wantStillFollowing(2)
		},
		"so does an undo to the revision before any restart, and the undo of that": func(a *app) {
			restartedOnce(a)
			first := a.waitRestartedAt("Deployment", "")
			a.undo()
			a.wantRollouts(1)
			a.wantRestartedAt("")
			a.undo()
			a.wantRollouts(1)
			a.wantRestartedAt(first)
			a.wantStillFollowing(1)
		},
		"a stripped stamp is not put back": func(a *app) {
			restartedOnce(a)
			a.patch("Deployment", stripStamp)
			a.wantRollouts(1)
			a.wantRestartedAt("")
			a.wantStillFollowing(1)
		},
		"nor is it when the record goes too": func(a *app) {
			restartedOnce(a)
			a.patch("Deployment", "metadata: {annotations: {"+recordKey+": null}, labels: {"+recordKey+": null}}\n"+stripStamp)
			a.waitRecord("Deployment", "")
			a.wantRollouts(1)
			a.wantRestartedAt("")
			a.wantStillFollowing(1)
		},
		"a replace rolls by itself, and no further": func(a *app) {
			restartedOnce(a)
			a.send(usual, "replace")
			a.waitRecord("Deployment", "")
			a.wantRollouts(1)
			a.wantRestartedAt("")
		},
		"a writer that strips the record each time is not raced, and hides no change": func(a *app) {
			a.enrol(usual)
			const stripLabels, seal = "metadata: {labels: null}", `metadata.labels.knockon\.dev/restart-record\.knockon`
			sealed := a.Get("Deployment", a.key).Field(seal)
			for range 5 {
				a.patch("Deployment", stripLabels)
				a.WaitField("Deployment", a.key, seal, sealed)
			}
			a.waitEvent("Warning", "RecordRemoved", recordKey)
			a.patch("Deployment", stripLabels)
			a.wantStillFollowing(0)
		},
		"a damaged record is made anew": func(a *app) {
			a.enrol(usual)
			a.patch("Deployment", "metadata: {annotations: {"+recordKey+": nonsense}}")
			a.waitRecord("Deployment", "nonsense")
			a.wantStillFollowing(0)
		},
		"a server-side or three-way apply keeps the stamp": func(a *app) {
			restartedOnce(a)
			first := a.waitRestartedAt("Deployment", "")
			a.deploy(usual)
			a.send(usual, "apply")
			a.wantRollouts(1)
			a.wantRestartedAt(first)
		},
		"a bare annotations key strips the stamp, with a Warning, and an empty map does not": func(a *app) {
			restartedOnce(a)
			first := a.waitRestartedAt("Deployment", "")
			a.send(usual, "apply")
			a.send(usual, "apply")
			a.wantRestartedAt(first)
			a.sendText(strings.Replace(a.manifest(usual), "annotations: {}", "annotations: null", 1), "apply")
			a.waitEvent("Warning", "RestartAnnotationRemoved", `"annotations: {}"`)
			a.wantRestartedAt("")

			a.send(usual, "apply")
			a.edit("ConfigMap", "a")
			second := a.waitRestartedAt("Deployment", "")
			a.send(usual, "apply")
			a.wantRestartedAt(second)
		},
		"a copy of a workload, record and all, is seen for the first time": func(a *app) {
			a.enrol(usual)
			saved := a.Get("Deployment", a.key)
			a.Delete("Deployment", a.key)
			a.edit("ConfigMap", "a")
			a.op.Settle()
			saved.SetResourceVersion("")
			a.Create(saved.String())
			a.waitRecord("Deployment", saved.Annotation(recordKey))
			a.op.Settle()
			a.wantRestartedAt("")
		},
	})
}
