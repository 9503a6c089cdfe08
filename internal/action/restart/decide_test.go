package restart

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/internal/action/record"
)

// What a pass does to the workload.
const (
	nothing  = "nothing"
	records  = "records"
	restarts = "restarts"
)

const (
	auto          = "knockon.dev/restart: auto"
	usesConfigMap = "containers: [{envFrom: [{configMapRef: {name: app}}]}]"
	usesBoth      = "containers: [{envFrom: [{configMapRef: {name: app}}, {secretRef: {name: app}}]}]"

	newConfigMap = "ConfigMap/app: {data: {a: one, b: one}}"
	newSecret    = "Secret/app: {data: {a: b25l, b: b25l}}"
)

// A step is an edit, as actiontest.World.Edit takes it, and what the next pass must do.
type step struct{ edit, want string }

// A scenario begins with a ConfigMap and a Secret named app, and a first pass that must not restart.
type scenario struct {
	annotations, pod, file string
	// setup is an edit before the first pass, and warning the words of the Warning that it must give.
	setup   string
	warning []string
	steps   []step
}

func run(t *testing.T, reloader bool, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deployment(s.annotations, s.pod))
			w.options.Annotations, w.options.Reloader = true, reloader
			if s.file != "" {
				w.Follow(t, s.file)
			}
			w.Edit(newConfigMap + ", " + newSecret)
			w.Edit(s.setup)
			w.Start()
			wantWarning(t, w.Pass(), s.warning...)
			if !record.LastRestart(w.Dependent).IsZero() {
				t.Fatal("the first pass restarted")
			}
			for i, step := range s.steps {
				w.Edit(step.edit)
				if got := w.outcome(); got != step.want {
					t.Fatalf("step %d, %s: got %q, want %q", i+1, step.edit, got, step.want)
				}
				if got := w.outcome(); got != nothing {
					t.Fatalf("step %d: a second pass %s", i+1, got)
				}
			}
		})
	}
}

func (w *world) outcome() string {
	w.T.Helper()
	switch before := w.Dependent; {
	case w.pass():
		return restarts
	case w.Dependent != before:
		return records
	}
	return nothing
}

func wantWarning(t *testing.T, f controller.Forecast, words ...string) {
	t.Helper()
	got := ""
	if f.Problem != nil {
		got = f.Problem.Reason + ": " + f.Problem.Message
	}
	if len(words) == 0 && got != "" || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got, word) }) {
		t.Fatalf("got the Warning %q, want one with %q", got, words)
	}
}

// edit changes one key of the ConfigMap or Secret app.
func edit(kind, key, want string) step {
	return step{kind + "/app: {data: {" + key + ": dHdv}}", want}
}

func annotate(object, annotations string) string {
	return object + ": {metadata: {annotations: {" + annotations + "}}}"
}

func TestOnlyAChangeOfDataRestarts(t *testing.T) {
	usual := func(steps ...step) scenario { return scenario{annotations: auto, pod: usesBoth, steps: steps} }
	follows := step{"ConfigMap/app: {data: {a: last}}", restarts}
	const ignore, heed = `knockon.dev/ignore: "true"`, "knockon.dev/ignore: null"
	run(t, false, map[string]scenario{
		"a change of a ConfigMap or a Secret": usual(edit("ConfigMap", "a", restarts), edit("Secret", "a", restarts)),
		"a change of binaryData": usual(
			step{"ConfigMap/app: {binaryData: {blob: AAEC}}", restarts}, step{"ConfigMap/app: {binaryData: {blob: AAED}}", restarts}),
		"a removed key, and a change back to earlier data": usual(step{"ConfigMap/app: {data: {b: null}}", restarts}, step{newConfigMap, restarts}),
		"a source created again with other data":           usual(step{"ConfigMap/app: null", nothing}, edit("ConfigMap", "a", restarts)),
		"not the same data created again, after a restart for another source": usual(
			step{"Secret/app: null", nothing}, follows, step{newSecret, nothing}),
		"not a source that opts out, nor its opting in again": usual(
			step{annotate("ConfigMap/app", ignore), records}, edit("ConfigMap", "a", nothing), step{annotate("ConfigMap/app", heed), records}, follows),
		"not a workload that opts out, nor its opting in again": usual(
			step{annotate("Deployment/api", ignore), records}, edit("ConfigMap", "a", nothing), step{annotate("Deployment/api", heed), records}, follows),
		"not a workload that is being deleted": usual(
			step{`Deployment/api: {metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}`, nothing}, edit("ConfigMap", "a", nothing)),
		"not enrolment, whatever changed before it": {pod: usesBoth, steps: []step{
			edit("ConfigMap", "a", nothing), {annotate("Deployment/api", auto), records}, follows}},
		"not a new reference": {annotations: "knockon.dev/restart-on: secret/app", steps: []step{
			{annotate("Deployment/api", `knockon.dev/restart-on: "secret/app, configmap/app"`), records}, follows}},
		"not Reloader's annotations, unless asked": {annotations: `reloader.stakater.com/auto: "true"`, pod: usesBoth, steps: []step{edit("ConfigMap", "a", nothing)}},
	})
}

func TestWorkloadsFollowWhatTheyUseOrName(t *testing.T) {
	onlyKeyA := func(kind, pod string) scenario {
		other := map[string]string{"ConfigMap": "Secret", "Secret": "ConfigMap"}[kind]
		return scenario{annotations: auto, pod: pod, steps: []step{edit(kind, "b", nothing), edit(other, "a", nothing), edit(kind, "a", restarts)}}
	}
	const keyA = "items: [{key: a, path: a}]"
	run(t, false, map[string]scenario{
		"a key in a ConfigMap volume":    onlyKeyA("ConfigMap", "volumes: [{configMap: {name: app, "+keyA+"}}]"),
		"a key in a Secret volume":       onlyKeyA("Secret", "volumes: [{secret: {secretName: app, "+keyA+"}}]"),
		"a key in a projected ConfigMap": onlyKeyA("ConfigMap", "volumes: [{projected: {sources: [{configMap: {name: app, "+keyA+"}}]}}]"),
		"a key in a projected Secret":    onlyKeyA("Secret", "volumes: [{projected: {sources: [{secret: {name: app, "+keyA+"}}]}}]"),
		"a key in env":                   onlyKeyA("ConfigMap", "containers: [{env: [{name: A, valueFrom: {configMapKeyRef: {name: app, key: a}}}]}]"),
		"a key in an init container":     onlyKeyA("Secret", "initContainers: [{env: [{name: A, valueFrom: {secretKeyRef: {name: app, key: a}}}]}]"),
		"every key of a whole volume":    {annotations: auto, pod: "volumes: [{secret: {secretName: app}}]", steps: []step{edit("Secret", "new", restarts)}},
		"names in an annotation, which the pods need not use": {
			annotations: `knockon.dev/restart-on: "configmap/app,secret/tls"`, pod: usesBoth, setup: "Secret/tls: {data: {a: b25l}}",
			steps: []step{edit("Secret", "a", nothing), edit("ConfigMap", "a", restarts), {"Secret/tls: {data: {a: dHdv}}", restarts}}},
		"a source reached in two ways restarts once": {
			annotations: auto + ", knockon.dev/restart-on: configmap/app", pod: usesBoth, steps: []step{edit("ConfigMap", "a", restarts)}},
		"a mistyped value gets a Warning": {annotations: "knockon.dev/restart: always", pod: usesBoth, warning: []string{"InvalidAnnotation", "always", "auto"}},
	})
}

func TestReloadersAnnotationsKeepTheirMeaning(t *testing.T) {
	const (
		autoAll = `reloader.stakater.com/auto: "true"`
		noAuto  = `reloader.stakater.com/auto: "false"`
		search  = `reloader.stakater.com/search: "true"`
		match   = `reloader.stakater.com/match: "true"`
	)
	onPod := func(annotations string) string {
		return "Deployment/api: {spec: {" + annotate("template", annotations) + "}}"
	}
	onlyConfigMap := func(annotations, pod, setup string, warning ...string) scenario {
		return scenario{annotations: annotations, pod: pod, setup: setup, warning: warning, steps: []step{edit("Secret", "a", nothing), edit("ConfigMap", "a", restarts)}}
	}
	run(t, true, map[string]scenario{
		"typed auto follows one kind": onlyConfigMap("configmap."+autoAll, usesBoth, ""),
		"search needs match":          onlyConfigMap(search, usesBoth, annotate("ConfigMap/app", match)),
		"match needs use, and auto false does not cancel it": onlyConfigMap(
			search+", "+noAuto, usesConfigMap, annotate("ConfigMap/app", match)+", "+annotate("Secret/app", match)),
		"reload takes patterns for whole names": onlyConfigMap(
			`configmap.reloader.stakater.com/reload: "other , app.*", secret.reloader.stakater.com/reload: "a."`, "", ""),
		"an exclusion beats reload": onlyConfigMap(
			autoAll+`, secret.reloader.stakater.com/reload: app, secrets.exclude.reloader.stakater.com/reload: "other, app"`, usesBoth, ""),
		"ignore on the source beats all": onlyConfigMap(
			autoAll+", secret.reloader.stakater.com/reload: app", usesBoth, annotate("Secret/app", `reloader.stakater.com/ignore: "true"`)),
		"the pod template's count when the workload has none": onlyConfigMap("", usesConfigMap, onPod(autoAll)),
		"and not when it has one":                             onlyConfigMap("configmap."+autoAll+", "+noAuto, usesBoth, onPod(autoAll)),
		"Knockon's own are honoured too":                      onlyConfigMap(auto+", "+autoAll, usesConfigMap, ""),
		"a bad pattern gets a Warning, and the others count": onlyConfigMap(
			`configmap.reloader.stakater.com/reload: "app-(, app"`, "", "", "InvalidAnnotation", "app-("),
		"an exclusion on the pod template excludes nothing, and gets a Warning": onlyConfigMap(
			"", usesConfigMap, onPod(autoAll+", configmaps.exclude.reloader.stakater.com/reload: app"), "UnsupportedAnnotation", "configmaps.exclude", "pod template"),
		"so do a pause period and a CSI source": onlyConfigMap(
			autoAll+", deployment.reloader.stakater.com/pause-period: 5m, secretproviderclass.reloader.stakater.com/reload: vault",
			usesConfigMap, "", "UnsupportedAnnotation", "pause-period", "SecretProviderClass"),
		"adding match to a source is enrolment": {annotations: search, pod: usesBoth, steps: []step{
			{annotate("ConfigMap/app", match), records}, edit("ConfigMap", "a", restarts)}},
	})
}

func TestACustomResourceNamesTheSources(t *testing.T) {
	const file = `[{kind: Gateway.example.com, restart: [{kind: Deployment, name: "${metadata.name}"}],
		  dependsOn: [{kind: Secret, name: "${spec.providers.map(p, p.secret)}"}, {kind: ConfigMap, name: "${spec.settings}"}]}]`
	gateway := func(spec string) string { return "Gateway/api: {apiVersion: example.com/v1, spec: {" + spec + "}}" }
	run(t, false, map[string]scenario{
		"a missing name is no dependency": {file: file, setup: gateway("providers: [{secret: app}]"), steps: []step{
			edit("ConfigMap", "a", nothing), edit("Secret", "a", restarts)}},
		"a deleted resource names nothing": {file: file, setup: gateway("settings: app, providers: []"), steps: []step{
			{"Gateway/api: null", records}, edit("ConfigMap", "a", nothing)}},
		"a source that the pods use too restarts once": {file: file, annotations: auto, pod: usesBoth, setup: gateway("settings: app, providers: []"), steps: []step{
			edit("ConfigMap", "a", restarts)}},
	})
}

func TestAMissingKeyIsCreatedBeforeTheRecordThatUsesIt(t *testing.T) {
	w := newWorld(t, deployment(auto, usesConfigMap))
	w.Edit(newConfigMap + ", Secret/knockon-digest-key: null")
	w.Start()
	if writes := w.Pass().Writes; len(writes) != 2 || writes[0].After.GetName() != "knockon-digest-key" || w.record() == "" {
		t.Fatalf("want the key and then the record, got %v", writes)
	}
	if got := w.outcome(); got != nothing {
		t.Errorf("with the stored key, a pass %s", got)
	}
}

func TestARestartWaitsForTheDelayAndTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, deployment(auto, usesConfigMap))
		w.options.Delay, w.options.Limit = time.Second, record.Limit{Count: 1, Per: time.Minute}
		w.restarts()
		for i, step := range []struct {
			after      time.Duration
			edit, want string
		}{
			{0, newConfigMap, nothing},
			{900 * time.Millisecond, "ConfigMap/app: {data: {a: two}}", nothing},
			{900 * time.Millisecond, "", nothing},
			{100 * time.Millisecond, "", restarts},
			{0, "ConfigMap/app: {data: {a: three}}", nothing},
			{59 * time.Second, "", nothing},
			{time.Second, "", restarts},
		} {
			time.Sleep(step.after)
			if w.Edit(step.edit); w.outcome() != step.want {
				t.Fatalf("step %d: want %q", i+1, step.want)
			}
		}
	})
}
