package restarts_test

import (
	"testing"
	"time"
)

var usual = workload{annotations: auto, pod: usesBoth}

func TestOnlyAChangeOfDataRestarts(t *testing.T) {
	newSite(t).start("--restarts").run(scenarios{
		"a change of data costs one patch and one Event": func(a *app) {
			a.enrol(usual)
			a.wantRollouts(0)
			mark := a.op.Mark()
			a.edit("ConfigMap", "a")
			a.wantRollouts(1)
			if writes := a.op.Since(mark).Writes().On("deployments").Named(a.name); len(writes) != 1 {
				a.t.Errorf("want one patch, got:\n%s", writes)
			}
			a.waitEvent("Normal", "Restarted", "ConfigMap", "$app", "changed")
			stamp := a.Get("Deployment", a.key).Field(restartedAt)
			if _, err := time.Parse("2006-01-02T15:04:05.000000000Z", stamp); err != nil {
				a.t.Errorf("want a time in nanoseconds: %v", err)
			}
		},
		"a change of a Secret": func(a *app) {
			a.enrol(usual)
			a.edit("Secret", "a")
			a.wantRollouts(1)
			a.waitEvent("Normal", "Restarted", "Secret", "$app", "changed")
		},
		"a source first created after its workload": func(a *app) {
			a.deploy(usual)
			a.waitRecord("Deployment", "")
			a.source("Secret", "$app")
			a.wantRollouts(1)
			a.waitEvent("Normal", "Restarted", "Secret", "$app", "created")
		},
		"not a deleted source, nor the same data created again": func(a *app) {
			a.enrol(usual)
			a.Delete("ConfigMap", a.key)
			a.Delete("Secret", a.key)
			a.wantRollouts(0)
			a.sources()
			a.wantStillFollowing(0)
		},
		"not an edit of metadata": func(a *app) {
			a.enrol(usual)
			a.op.Settle()
			mark := a.op.Mark()
			for _, kind := range []string{"ConfigMap", "Secret", "Deployment"} {
				a.patch(kind, "metadata: {labels: {team: maps}, annotations: {note: hello}}")
			}
			a.patch("Secret", "immutable: true")
			a.wantRollouts(0)
			if writes := a.op.Since(mark).Writes().Named(a.name); len(writes) > 0 {
				a.t.Errorf("want no write, got:\n%s", writes)
			}
			a.wantStillFollowing(0)
		},
		"not enrolment for the second time": func(a *app) {
			a.enrol(usual)
			a.deploy(workload{pod: usesBoth})
			a.WaitField("Deployment", a.key, `metadata.annotations.knockon\.dev/restart-record\.knockon`, "")
			a.edit("ConfigMap", "a")
			a.wantRollouts(0)
			a.recording(func() { a.deploy(usual) })
			a.wantStillFollowing(0)
		},
	})
}
