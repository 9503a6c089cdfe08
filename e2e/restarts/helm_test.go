package restarts_test

import (
	"fmt"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

var chart = map[string]string{
	"Chart.yaml":  "{apiVersion: v2, name: app, version: 1.0.0}",
	"values.yaml": "{image: one, level: one, token: one}",
	"templates/all.yaml": `
		apiVersion: v1
		kind: ConfigMap
		metadata:
		  name: {{ .Release.Name }}
		data:
		  level: {{ .Values.level }}
		---
		apiVersion: v1
		kind: Secret
		metadata:
		  name: {{ .Release.Name }}
		data:
		  token: {{ b64enc .Values.token }}
		---
		apiVersion: apps/v1
		kind: Deployment
		metadata:
		  name: {{ .Release.Name }}
		  annotations:
		    knockon.dev/restart: auto
		spec:
		  selector:
		    matchLabels:
		      app: {{ .Release.Name }}
		  template:
		    metadata:
		      labels:
		        app: {{ .Release.Name }}
		      {{- if .Values.bare }}
		      annotations:
		      {{- end }}
		    spec:
		      containers:
		        - name: main
		          image: {{ .Values.image }}
		          envFrom:
		            - configMapRef:
		                name: {{ .Release.Name }}
		            - secretRef:
		                name: {{ .Release.Name }}`,
}

// A release is an app that Helm deploys.
type release struct {
	*app
	run   func(args ...string) harness.Result
	chart string
}

func (a *app) install(version, values string) release {
	a.t.Helper()
	r := release{app: a, run: a.Helm(version), chart: harness.WriteFiles(a.t, chart)}
	r.helm("install", a.name, r.chart, "--set="+values)
	a.waitRecord("Deployment", "")
	r.finishRollout()
	return r
}

func (r release) helm(args ...string) {
	r.t.Helper()
	r.Succeeds(r.run(append(args, "--namespace="+r.namespace)...))
}

func (r release) upgrade(values string) {
	r.t.Helper()
	r.helm("upgrade", r.name, r.chart, "--reuse-values", "--set="+values)
}

// finishRollout also waits until the record has forgotten the old pods.
func (r release) finishRollout() {
	r.t.Helper()
	r.Eventually(func() error {
		r.MarkPodsReady(r.namespace, "app="+r.name)
		if deployment := r.Get("Deployment", r.key); !rolledOut(deployment) || strings.Contains(deployment.Annotation(recordKey), "oldPods") {
			return fmt.Errorf("still rolling:\n%s", deployment)
		}
		return nil
	})
}

// wantNoRestart expects that what do changes is recorded with no restart, and leaves so many ReplicaSets.
func (r release) wantNoRestart(replicaSets int, do func()) {
	r.t.Helper()
	r.recording(do)
	r.wantRestartedAt("")
	if got := r.replicaSets(); got != replicaSets {
		r.t.Fatalf("there are %d ReplicaSets, want %d", got, replicaSets)
	}
}

func TestAHelmReleaseRollsOnce(t *testing.T) {
	// The delay must outlast Helm's way from the sources to the Deployment, on a busy machine too.
	s := newSite(t).start("--restarts", "--restart-delay=4s")
	all := scenarios{}
	for _, version := range []string{harness.Helm3, harness.Helm4} {
		s.Helm(version) // fetched before any clock starts
		all[version+" upgrades and rolls back"] = func(a *app) {
			r := a.install(version, "image=one")
			r.wantNoRestart(2, func() { r.upgrade("image=two,level=two,token=two") })
			r.waitEvent("Normal", "RestartSkipped", "ConfigMap $ns/$app", "Secret $ns/$app")
			r.finishRollout()
			r.wantNoRestart(2, func() { r.helm("rollback", r.name, "1") })
			r.finishRollout()

			r.upgrade("level=three")
			r.waitRestartedAt("Deployment", "")
			r.waitRollouts(2)
		}
		all[version+" and a bare annotations key"] = func(a *app) {
			r := a.install(version, "bare=true")
			r.upgrade("level=two")
			stamp := r.waitRestartedAt("Deployment", "")
			r.upgrade("level=two")
			if version == harness.Helm3 {
				r.waitEvent("Warning", "RestartAnnotationRemoved")
				stamp = ""
			}
			r.wantRestartedAt(stamp)
		}
	}
	all["the rollback of a stuck release leaves the old pods alone"] = func(a *app) {
		r := a.install(harness.Helm3, "image=one")
		r.wantNoRestart(2, func() { r.upgrade("image=broken,level=two") })
		r.wantNoRestart(2, func() { r.helm("rollback", r.name, "1") })
	}
	all["they restart if only the image goes back"] = func(a *app) {
		r := a.install(harness.Helm3, "image=one")
		r.wantNoRestart(2, func() { r.upgrade("image=broken,token=two") })
		r.upgrade("image=one")
		r.waitEvent("Normal", "Restarted", "outdated data")
	}
	all["as it does with kubectl rollout undo"] = func(a *app) {
		r := a.install(harness.Helm3, "image=one")
		r.wantNoRestart(2, func() { r.upgrade("image=broken,token=two") })
		r.undo()
		r.waitEvent("Normal", "Restarted", "outdated data")
	}
	all["data that changes after the pod template restarts it"] = func(a *app) {
		r := a.install(harness.Helm3, "image=one")
		r.upgrade("image=two")
		r.edit("ConfigMap", "level")
		r.waitEvent("Normal", "Restarted", "ConfigMap")
	}
	all["so does data that changes with the replicas"] = func(a *app) {
		a.enrol(usual)
		a.edit("ConfigMap", "a")
		a.patch("Deployment", "spec: {replicas: 1}")
		a.waitEvent("Normal", "Restarted", "ConfigMap")
	}
	s.run(all)
}

func TestAReleaseDuringDowntimeRestarts(t *testing.T) {
	s := newSite(t).start("--restarts")
	a := s.app("api")
	a.enrol(usual)
	s.op.Stop()
	a.patch("Deployment", "spec: {template: {metadata: {annotations: {release: two}}}}")
	a.waitRollouts(1)
	a.edit("ConfigMap", "a")
	// This leaves the workload newer than its source, though its pods are older.
	a.patch("Deployment", "metadata: {labels: {release: two}}")
	s.op.Start()
	a.wantRollouts(2)
}
