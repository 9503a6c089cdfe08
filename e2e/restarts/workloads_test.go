package restarts_test

import (
	"fmt"
	"strings"
	"testing"
)

// crd returns a namespaced CRD in example.com/v1 whose objects may hold anything.
func crd(kind string) string {
	return fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: %[2]ss.example.com}
		spec:
		  group: example.com
		  scope: Namespaced
		  names: {kind: %[1]s, plural: %[2]ss}
		  versions:
		    - name: v1
		      served: true
		      storage: true
		      subresources: {status: {}}
		      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, kind, strings.ToLower(kind))
}

// With a single place, each scenario also shows that the one before gave it back.
func TestEveryKindOfWorkloadRestartsAndFreesItsPlace(t *testing.T) {
	s := newSite(t)
	s.Apply(crd("Rollout"))
	s.start("--restarts", "--workload=Rollout.example.com", "--max-concurrent-restarts=1")

	const onDelete = "updateStrategy: {type: OnDelete}"
	workloads := map[string]workload{
		"paused":    {spec: "replicas: 1"},
		"on-delete": {kind: "StatefulSet", spec: "replicas: 1, serviceName: db, " + onDelete},
		"daemon":    {kind: "DaemonSet", spec: "minReadySeconds: 0"},
		"custom":    {apiVersion: "example.com/v1", kind: "Rollout"},
		"stateful":  {kind: "StatefulSet", spec: "replicas: 1, serviceName: db"},
		"first":     {spec: "replicas: 1"},
		"second":    {},
	}
	apps := map[string]*app{}
	for name, w := range workloads {
		w.annotations, w.pod = auto, usesConfigMap
		apps[name] = s.app(name)
		apps[name].enrol(w)
	}
	restart := func(name, kind string) {
		t.Helper()
		apps[name].edit("ConfigMap", "a")
		apps[name].waitRestartedAt(kind, "")
	}
	wantSecondHeld := func(rollouts int) {
		t.Helper()
		apps["second"].edit("ConfigMap", "a")
		apps["second"].wantRollouts(rollouts)
	}

	restart("daemon", "DaemonSet")
	restart("custom", "Rollout")

	t.Log("a StatefulSet holds the place until its Pod is replaced")
	restart("stateful", "StatefulSet")
	wantSecondHeld(0)

	t.Log("what will not roll by itself needs no place")
	apps["paused"].patch("Deployment", "spec: {paused: true}")
	restart("paused", "Deployment")
	restart("on-delete", "StatefulSet")
	apps["paused"].waitEvent("Normal", "RestartDeferred", "$app: data changed", "paused")
	s.WaitEvent("StatefulSet", apps["on-delete"].key, "RestartDeferred")

	s.RunKubelet(s.namespace, "app=stateful")
	apps["second"].wantRollouts(1)
	if revisions := s.List("ControllerRevision", s.namespace, "app in (daemon,stateful,on-delete)"); len(revisions) != 6 {
		t.Errorf("want two revisions of each DaemonSet and StatefulSet, got %d in all", len(revisions))
	}

	t.Log("a deleted workload frees its place")
	restart("first", "Deployment")
	wantSecondHeld(1)
	s.Delete("Deployment", apps["first"].key)
	apps["second"].wantRollouts(2)

	t.Log("the paused Deployment rolls when it is resumed")
	apps["paused"].wantRollouts(0)
	apps["paused"].patch("Deployment", "spec: {paused: false}")
	apps["paused"].wantRollouts(1)
}

func TestJobsCannotBeMadeWorkloads(t *testing.T) {
	s := newSite(t)
	for _, flag := range []string{
		"--workload=Job.batch",
		"--workload=cronjobs",
		s.config("- {kind: Secret, namespace: a, name: b, restart: [{kind: Job, name: c}]}"),
	} {
		if result := s.Knockon("manifests", "--restarts", flag); result.Code != 2 || !strings.Contains(result.Stderr, "Job") {
			t.Errorf("with %s, want exit status 2 and a word on Jobs, got %s", flag, result)
		}
	}
}

func TestAKindThatBecomesUnavailableFreesItsPlaces(t *testing.T) {
	s := newSite(t)
	s.Apply(crd("Canary"))
	s.start("--restarts", "--workload=Canary.example.com", "--max-concurrent-restarts=1")
	stuck, waiting := s.app("stuck"), s.app("waiting")
	stuck.sources()
	stuck.apply(`
		apiVersion: example.com/v1
		kind: Canary
		metadata: {namespace: $ns, name: $app, annotations: {knockon.dev/restart-on: configmap/$app}}
		spec: {template: {spec: {}}}`)
	s.PatchStatus("Canary.example.com", stuck.key, `status: {conditions: [{type: Ready, status: "False"}]}`)
	stuck.waitRecord("Canary.example.com", "")
	waiting.enrol(usual)
	stuck.edit("ConfigMap", "a")
	stuck.waitRestartedAt("Canary.example.com", "")
	waiting.edit("ConfigMap", "a")
	waiting.wantRollouts(0)

	s.Patch("CustomResourceDefinition", "canarys.example.com",
		`[{op: replace, path: /spec/versions/0/schema/openAPIV3Schema, value: {type: object, properties: {spec: {type: object}}}}]`)
	waiting.wantRollouts(1)
}
