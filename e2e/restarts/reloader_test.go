package restarts_test

import "testing"

func TestReloadersAnnotationsKeepTheirMeaning(t *testing.T) {
	const (
		autoAll = `reloader.stakater.com/auto: "true"`
		search  = `reloader.stakater.com/search: "true"`
		match   = `reloader.stakater.com/match: "true"`
	)
	// onlyConfigMap expects a restart for the app's ConfigMap, and none for its Secret.
	onlyConfigMap := func(w workload, onConfigMap, onSecret string) func(*app) {
		return func(a *app) {
			a.sources()
			a.patch("ConfigMap", "metadata: {annotations: {"+onConfigMap+"}}")
			a.patch("Secret", "metadata: {annotations: {"+onSecret+"}}")
			a.enrol(w)
			a.edit("Secret", "a")
			a.wantStillFollowing(0)
		}
	}

	newSite(t).start("--reloader-annotations").run(scenarios{
		"auto follows what the pods use": onlyConfigMap(
			workload{annotations: `reloader.stakater.com/auto: "T"`, pod: usesConfigMap}, "", ""),
		"typed auto follows one kind": onlyConfigMap(
			workload{annotations: "configmap." + autoAll, pod: usesBoth}, "", ""),
		"search needs match": onlyConfigMap(
			workload{annotations: search, pod: usesBoth}, match, ""),
		"match needs use, and auto false does not cancel it": onlyConfigMap(
			workload{annotations: search + `, reloader.stakater.com/auto: "false"`, pod: usesConfigMap}, match, match),
		"reload takes patterns for whole names": onlyConfigMap(
			workload{annotations: `configmap.reloader.stakater.com/reload: "other , $app.*", secret.reloader.stakater.com/reload: "app"`}, "", ""),
		"an exclusion beats reload": onlyConfigMap(
			workload{annotations: autoAll + `, secret.reloader.stakater.com/reload: $app, secrets.exclude.reloader.stakater.com/reload: "other, $app"`, pod: usesBoth}, "", ""),
		"ignore on the source beats all": onlyConfigMap(
			workload{annotations: autoAll + ", secret.reloader.stakater.com/reload: $app", pod: usesBoth}, "", `reloader.stakater.com/ignore: "true"`),
		"the pod template's count when the workload has none": onlyConfigMap(
			workload{podAnnotations: autoAll, pod: usesConfigMap}, "", ""),
		"and not when it has one": onlyConfigMap(
			workload{annotations: "configmap." + autoAll + `, reloader.stakater.com/auto: "false"`, podAnnotations: autoAll, pod: usesBoth}, "", ""),
		"Knockon's own are honoured too": onlyConfigMap(
			workload{annotations: auto + ", " + autoAll, pod: usesConfigMap}, "", ""),
		"a new source that a pattern matches restarts": func(a *app) {
			a.enrol(workload{annotations: `secret.reloader.stakater.com/reload: "$app-v[0-9]+"`})
			a.source("Secret", "$app-v2")
			a.wantRollouts(1)
			a.Delete("Secret", a.key+"-v2")
			a.wantRollouts(1)
			a.source("Secret", "$app-v2")
			a.wantRollouts(1)
		},
		"adding match to a source is enrolment": func(a *app) {
			a.enrol(workload{annotations: search, pod: usesBoth})
			a.recording(func() { a.patch("ConfigMap", "metadata: {annotations: {"+match+"}}") })
			a.wantStillFollowing(0)
		},
		"a bad pattern gets a Warning, and the others count": func(a *app) {
			a.enrol(workload{annotations: `configmap.reloader.stakater.com/reload: "app-(, $app"`})
			a.waitEvent("Warning", "InvalidAnnotation", "app-(")
			a.wantStillFollowing(0)
		},
		"an exclusion on the pod template excludes nothing, and gets a Warning": func(a *app) {
			a.enrol(workload{podAnnotations: autoAll + ", configmaps.exclude.reloader.stakater.com/reload: $app", pod: usesConfigMap})
			a.waitEvent("Warning", "UnsupportedAnnotation", "configmaps.exclude", "pod template")
			a.wantStillFollowing(0)
		},
		"so do a pause period and a CSI source": func(a *app) {
			a.enrol(workload{pod: usesConfigMap, annotations: autoAll +
				", deployment.reloader.stakater.com/pause-period: 5m, secretproviderclass.reloader.stakater.com/reload: vault"})
			a.waitEvent("Warning", "UnsupportedAnnotation", "pause-period", "SecretProviderClass")
			a.wantStillFollowing(0)
		},
		"Reloader's variables stay": func(a *app) {
			a.enrol(workload{annotations: autoAll, pod: "containers: [{name: main, image: app, envFrom: [{configMapRef: {name: $app}}], env: [{name: STAKATER_APP_CONFIGMAP, value: abc}]}]"})
			a.wantStillFollowing(0)
			a.WaitField("Deployment", a.key, "spec.template.spec.containers[0].env[*].name", "STAKATER_APP_CONFIGMAP")
		},
	})
}

func TestRestartAllNeedsNoAnnotation(t *testing.T) {
	s := newSite(t)
	plain, ignored := s.app("plain"), s.app("ignored")
	ignored.sources()
	ignored.deploy(workload{annotations: `knockon.dev/ignore: "true"`, pod: usesBoth})
	s.start("--restart-all", "--namespaces="+s.namespace)
	plain.enrol(workload{pod: usesBoth})
	ignored.edit("ConfigMap", "a")
	plain.wantStillFollowing(0)
	ignored.wantRollouts(0)
}
