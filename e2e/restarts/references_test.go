package restarts_test

import "testing"

func TestWorkloadsFollowWhatTheyUseOrName(t *testing.T) {
	// onlyKeyA is a pod that uses the key a of one source, and nothing else.
	onlyKeyA := func(kind, pod string) func(*app) {
		return func(a *app) {
			a.enrol(workload{annotations: auto, pod: pod})
			a.edit(kind, "b")
			a.edit(map[string]string{"ConfigMap": "Secret", "Secret": "ConfigMap"}[kind], "a")
			a.wantRollouts(0)
			a.edit(kind, "a")
			a.wantRollouts(1)
		}
	}
	const keyA = "items: [{key: a, path: a}]"
	mounting := func(volume string) string {
		return "containers: [{name: main, image: app, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, " + volume + "}]"
	}
	env := func(from string) string {
		return "[{name: c, image: app, env: [{name: A, valueFrom: {" + from + ": {name: $app, key: a}}}]}]"
	}

	newSite(t).start("--restarts").run(scenarios{
		"a key in a projected Secret": onlyKeyA("Secret", mounting("projected: {sources: [{secret: {name: $app, "+keyA+"}}]}")),
		"a key in env":                onlyKeyA("ConfigMap", "containers: "+env("configMapKeyRef")),
		"using one more key costs only the rollout of that edit": func(a *app) {
			a.enrol(workload{annotations: auto, pod: mounting("configMap: {name: $app, " + keyA + "}")})
			a.recording(func() { a.deploy(workload{annotations: auto, pod: mounting("configMap: {name: $app}")}) })
			a.wantStillFollowing(1)
		},
		"a name in another namespace is refused, and the others count": func(a *app) {
			a.enrol(workload{annotations: `knockon.dev/restart-on: "secret/kube-system/token, configmap/$app"`})
			a.waitEvent("Warning", "InvalidAnnotation", "knockon.dev/restart-on", "secret/kube-system/token")
			a.wantStillFollowing(0)
		},
	})
}
