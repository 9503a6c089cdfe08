package restarts_test

import "testing"

func TestReloadersAnnotationsKeepTheirMeaning(t *testing.T) {
	const (
		autoAll = `reloader.stakater.com/auto: "true"`
		search  = `reloader.stakater.com/search: "true"`
		match   = `reloader.stakater.com/match: "true"`
	)

	newSite(t).start("--reloader-annotations").run(scenarios{
		"auto follows what the pods use": func(a *app) {
			a.enrol(workload{annotations: `reloader.stakater.com/auto: "T"`, pod: usesConfigMap})
			a.edit("Secret", "a")
			a.wantStillFollowing(0)
		},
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
