package restarts_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"knockon.dev/knockon/e2e/harness"
)

const (
	recordKey   = "knockon.dev/restart-record.knockon"
	restartedAt = `spec.template.metadata.annotations.knockon\.dev/restarted-at`
	digestKey   = "knockon-system/knockon-digest-key"

	auto = "knockon.dev/restart: auto"

	// Pod specs.
	usesNothing   = "containers: [{name: main, image: app}]"
	usesConfigMap = "containers: [{name: main, image: app, envFrom: [{configMapRef: {name: $app}}]}]"
	usesBoth      = "containers: [{name: main, image: app, envFrom: [{configMapRef: {name: $app}}, {secretRef: {name: $app}}]}]"
)

// An app is a workload, a ConfigMap and a Secret of one name. In the YAML that
// its methods take, $app is that name and $ns the namespace.
type app struct {
	*site
	name, key string
	edits     int
}

func (s *site) app(name string) *app {
	return &app{site: s, name: name, key: s.namespace + "/" + name}
}

// A workload gives the parts that differ between tests, each as the inside of a YAML flow mapping.
type workload struct {
	apiVersion, kind    string // a Deployment by default
	annotations, labels string
	spec                string // no replicas by default, so a rollout ends at once
	podAnnotations, pod string
}

func (a *app) expand(text string) string {
	return strings.NewReplacer("$app", a.name, "$ns", a.namespace).Replace(text)
}

func (a *app) apply(text string) {
	a.t.Helper()
	a.Apply(a.expand(text))
}

func (a *app) patch(kind, patch string) {
	a.t.Helper()
	a.Patch(kind, a.key, a.expand(patch))
}

// source applies a ConfigMap or Secret that holds the keys a and b.
func (a *app) source(kind, name string) {
	a.t.Helper()
	a.apply(fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata: {namespace: $ns, name: %s}\n%s: {a: one, b: one}", kind, name, textField(kind)))
}

func (a *app) sources() {
	a.t.Helper()
	a.source("ConfigMap", "$app")
	a.source("Secret", "$app")
}

// edit gives a key of the app's ConfigMap or Secret a value that it has not had.
func (a *app) edit(kind, key string) {
	a.t.Helper()
	a.editNamed(kind, "$app", key)
}

func (a *app) editNamed(kind, name, key string) {
	a.t.Helper()
	a.edits++
	a.Patchf(kind, a.expand("$ns/"+name), "%s: {%s: %s-%d}", textField(kind), key, a.name, a.edits)
}

func textField(kind string) string {
	if kind == "Secret" {
		return "stringData"
	}
	return "data"
}

func (a *app) manifest(w workload) string {
	return a.expand(fmt.Sprintf(`
		apiVersion: %s
		kind: %s
		metadata: {namespace: $ns, name: $app, annotations: {%s}, labels: {%s}}
		spec: {%s, selector: {matchLabels: {app: $app}},
		  template: {metadata: {labels: {app: $app}, annotations: {%s}}, spec: {%s}}}`,
		cmp.Or(w.apiVersion, "apps/v1"), cmp.Or(w.kind, "Deployment"), w.annotations, w.labels,
		cmp.Or(w.spec, "replicas: 0"), w.podAnnotations, cmp.Or(w.pod, usesNothing)))
}

// deploy applies the workload. A Deployment has its first ReplicaSet when it returns.
func (a *app) deploy(w workload) {
	a.t.Helper()
	a.Apply(a.manifest(w))
	if w.kind == "" {
		a.replicaSets()
	}
}

// enrol makes the app's sources and workload, and waits until Knockon has seen them.
func (a *app) enrol(w workload) {
	a.t.Helper()
	a.sources()
	// The sources come by other watches than the workload, and must be seen first.
	a.op.Settle()
	a.deploy(w)
	a.waitRecord(cmp.Or(w.kind, "Deployment"), "")
}

func (a *app) record() string {
	a.t.Helper()
	return a.Get("Deployment", a.key).Annotation(recordKey)
}

// waitRecord waits until the workload has a record other than the former one.
func (a *app) waitRecord(kind, former string) {
	a.t.Helper()
	a.WaitFor(kind, a.key, func(o harness.Object) error {
		if record := o.Annotation(recordKey); record == "" || record == former {
			return errors.New("no new record")
		}
		return nil
	})
}

// recording does something to which Knockon must answer with a new record, and waits for that.
func (a *app) recording(do func()) {
	a.t.Helper()
	former := a.record()
	do()
	a.waitRecord("Deployment", former)
}

// waitRestartedAt waits until the pod template has a stamp other than the former one, and returns it.
func (a *app) waitRestartedAt(kind, former string) string {
	a.t.Helper()
	return a.WaitFor(kind, a.key, func(o harness.Object) error {
		if o.Field(restartedAt) == former {
			return errors.New("not restarted")
		}
		return nil
	}).Field(restartedAt)
}

// replicaSets counts the Deployment's ReplicaSets, once its controller has caught up.
func (a *app) replicaSets() int {
	a.t.Helper()
	a.WaitFor("Deployment", a.key, func(o harness.Object) error {
		if o.Field("status.observedGeneration") != o.Field("metadata.generation") {
			return errors.New("the Deployment controller has not seen it")
		}
		return nil
	})
	return len(a.List("ReplicaSet", a.namespace, "app="+a.name))
}

// waitRollouts waits for at least so many ReplicaSets beyond the first.
func (a *app) waitRollouts(want int) {
	a.t.Helper()
	a.Eventually(func() error {
		if got := a.replicaSets() - 1; got < want {
			return fmt.Errorf("%s has rolled %d times, want %d", a.key, got, want)
		}
		return nil
	})
}

// wantRollouts expects that the Deployment comes to rest with so many ReplicaSets beyond the first.
func (a *app) wantRollouts(want int) {
	a.t.Helper()
	wantRollouts(want, a)
}

func wantRollouts(want int, apps ...*app) {
	apps[0].t.Helper()
	for _, a := range apps {
		a.waitRollouts(want)
	}
	apps[0].op.Settle()
	for _, a := range apps {
		if got := a.replicaSets() - 1; got != want {
			a.t.Fatalf("%s has rolled %d times, want %d; its Events: %+v", a.key, got, want, a.Events("Deployment", a.key))
		}
	}
}

// wantStillFollowing expects so many rollouts, and one more for an edit of the
// ConfigMap. That shows that Knockon was silent by choice.
func (a *app) wantStillFollowing(rollouts int) {
	a.t.Helper()
	a.wantRollouts(rollouts)
	a.edit("ConfigMap", "a")
	a.wantRollouts(rollouts + 1)
}

// waitEvent waits for an Event on the Deployment with this type and reason, whose message holds all parts.
func (a *app) waitEvent(eventType, reason string, parts ...string) {
	a.t.Helper()
	a.Eventually(func() error {
		events := a.Events("Deployment", a.key)
		for _, event := range events {
			matches := event.Type == eventType && event.Reason == reason
			for _, part := range parts {
				matches = matches && strings.Contains(event.Message, a.expand(part))
			}
			if matches {
				return nil
			}
		}
		return fmt.Errorf("no %s Event %s with %q among %+v", eventType, reason, parts, events)
	})
}
