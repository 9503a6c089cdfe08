package upgrade

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

const (
	restartedAt = `spec.template.metadata.annotations.knockon\.dev/restarted-at`
	touchedAt   = `metadata.annotations.b\.example\.com/run-at`
)

// apps are Deployments in the namespace shop, with the annotation by which each
// follows a ConfigMap and a Secret of its own name.
var apps = map[string]string{
	"calm":       "knockon.dev/restart: auto",
	"restarted":  "knockon.dev/restart: auto",
	"edited":     "knockon.dev/restart: auto",
	"redeployed": "knockon.dev/restart: auto",
	"reloaded":   `reloader.stakater.com/auto: "true"`,
}

// A site is a cluster that runs the examples of a release, and more.
type site struct {
	*harness.T
	t  *testing.T
	op *harness.Operator
}

func TestUpgrade(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release harness.Release) {
		s := site{T: harness.New(t), t: t}
		s.install(release)
		s.useOnce()
		s.op.Stop()

		t.Log("the image alone, on the release's CRDs and RBAC, writes nothing")
		mark := s.op.Mark()
		s.op.Options.Binary = ""
		s.op.Start()
		s.expectRest(mark)
		s.op.Stop()

		// As nothing was written, all that is stored is still the release's.
		t.Log("no change made during the downtime is lost")
		s.catchUp()

		t.Log("today's CRDs and RBAC cause no write either")
		s.op.Stop()
		mark = s.op.Mark()
		s.op.Restart()
		s.expectRest(mark)
	})
}

// install runs the release's binary, on the CRDs and RBAC that it prints, until all is provisioned and recorded.
func (s *site) install(release harness.Release) {
	examples := s.t.TempDir()
	s.Must(os.CopyFS(examples, os.DirFS(filepath.Join(release.Source, "manifests", "examples"))))
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		s.Must(err)
		return string(text)
	}
	var watches string
	for _, example := range []string{"memcached", "project-templates", "restarts", "triggers"} {
		watches += strings.ReplaceAll(read(examples, example, "watches.yaml"), "templates: templates/", "templates: "+example+"/templates/")
	}
	config := filepath.Join(examples, "watches.yaml")
	s.Must(os.WriteFile(config, []byte(watches), 0o600))
	s.Must(os.WriteFile(filepath.Join(examples, "project-templates", "templates", "account.yaml"), []byte(read("testdata", "account.yaml")), 0o600))

	s.waitForNamespacesToGo()
	s.InstallOpenShiftGroups()
	for _, file := range []string{"memcached/crd.yaml", "restarts/crd.yaml", "triggers/crds.yaml", "restarts/objects.yaml", "triggers/objects.yaml"} {
		s.Apply(read(examples, file))
	}
	for app, annotation := range apps {
		s.Applyf(`
			{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: %[1]s}, data: {key: first}}
			---
			{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: %[1]s}, stringData: {key: first}}
			---
			apiVersion: apps/v1
			kind: Deployment
			metadata: {namespace: shop, name: %[1]s, annotations: {%[2]s}}
			spec:
			  replicas: 0
			  selector: {matchLabels: {app: %[1]s}}
			  template:
			    metadata: {labels: {app: %[1]s}}
			    spec: {containers: [{name: main, image: "app:1", envFrom: [{configMapRef: {name: %[1]s}}, {secretRef: {name: %[1]s}}]}]}`, app, annotation)
	}
	s.RunKubelet("shop")
	s.RunKubelet("chat")

	// The delay is so short that Settle outlasts it, and so shows that no restart is on its way.
	opts := harness.OperatorOptions{Binary: release.Binary, Flags: []string{
		"--config=" + config, "--reloader-annotations", "--restart-delay=100ms", "--watch=Database.a.example.com", "--leader-elect",
	}}
	s.Install(opts)
	s.Apply(read(examples, "project-templates", "sample.yaml"))
	s.Apply(read("testdata", "objects.yaml"))
	s.op = s.StartOperatorWith(opts)

	s.provisioned("atlas", "borealis", "cygnus", "draco")
	s.WaitCondition("ProjectDefinition", "waiting", "Ready", "False", "QuotaNotFound")
	s.WaitCondition("ProjectDefinition", "paused", "Ready", "False", "Suspended")
	s.WaitCondition("Memcached", "shop/sessions", "Ready", "True", "")
	s.waitChange("Backup", "shop/nightly", `metadata.annotations.knockon\.dev/touch-record\.knockon`, "")
	for _, key := range s.workloads() {
		s.waitChange("Deployment", key, `metadata.annotations.knockon\.dev/restart-record\.knockon`, "")
	}
	s.op.Settle()
}

// waitForNamespacesToGo waits for those of the previous release's run, whose names are needed again.
func (s *site) waitForNamespacesToGo() {
	for _, namespace := range s.List("Namespace", "") {
		if namespace.GetDeletionTimestamp() != nil {
			s.WaitGone("Namespace", namespace.GetName())
		}
	}
}

// useOnce has the release restart and touch, so that its stamps are stored too.
func (s *site) useOnce() {
	s.Patch("ConfigMap", "shop/restarted", "data: {key: second}")
	s.Patch("ConfigMap", "platform/ca-bundle", "data: {ca.crt: second}")
	s.Patch("Database", "shop/orders", "spec: {endpoint: second}")
	s.waitChange("Deployment", "shop/restarted", restartedAt, "")
	s.waitChange("Deployment", "chat/gateway", restartedAt, "")
	s.waitChange("Backup", "shop/nightly", touchedAt, "")
	s.WaitCondition("ProjectQuota", "small", "Ready", "True", "UpToDate")
	for _, project := range []string{"borealis", "cygnus", "draco"} {
		s.waitChange("ResourceQuota", project+"/default", "status.hard.pods", "")
	}
	s.op.Settle()
}

// catchUp changes an input of each kind while no operator runs, and starts one.
func (s *site) catchUp() {
	stamps := map[string]string{}
	for _, key := range s.workloads() {
		stamps[key] = s.Get("Deployment", key).Field(restartedAt)
	}
	touched := s.Get("Backup", "shop/nightly").Field(touchedAt)

	s.Patch("ProjectQuota", "small", "spec: {resourceQuota: {hard: {pods: 5}}}")
	s.Apply("{apiVersion: knockon.dev/v1beta1, kind: ProjectQuota, metadata: {name: late}, spec: {resourceQuota: {hard: {pods: 3}}}}")
	s.Patch("ProjectDefinition", "borealis", "spec: {admins: [ann], members: null, namespaceLabels: {stage: null}}")
	s.Succeeds(s.Kubectl("delete", "projectdefinitions.knockon.dev", "cygnus", "draco", "--wait=false"))
	s.Delete("NetworkPolicy", "atlas/default-deny")
	s.Patch("Secret", "platform/pull-secret", `stringData: {.dockerconfigjson: '{"auths": {"example.com": {}}}'}`)
	s.Patch("Memcached", "shop/sessions", "spec: {size: 2}")
	s.Patch("Secret", "shop/bucket", "stringData: {key: second}")
	s.Patch("Secret", "chat/fallback-token", "stringData: {token: second}")
	s.Patch("ConfigMap", "shop/edited", "data: {key: second}")
	s.Patch("Secret", "shop/edited", "stringData: {key: second}")
	s.Patch("Secret", "shop/reloaded", "stringData: {key: second}")
	// This rollout comes before the new data, and so does not deliver it.
	s.Succeeds(s.Kubectl("set", "image", "-n", "shop", "deployment/redeployed", "main=app:2"))
	s.Patch("ConfigMap", "shop/redeployed", "data: {key: second}")

	mark := s.op.Mark()
	s.op.Start()

	s.provisioned("atlas", "borealis", "waiting")
	s.WaitField("ResourceQuota", "borealis/default", "status.hard.pods", "5")
	s.WaitField("ResourceQuota", "waiting/default", "status.hard.pods", "3")
	s.WaitField("Group.user.openshift.io", "borealis-admin", "users[*]", "ann")
	s.WaitField("Namespace", "borealis", "metadata.labels.stage", "")
	s.WaitCannot("cat", "get", "secrets", "borealis", "borealis-member")
	s.WaitCan("fay", "get", "secrets", "waiting", "waiting-admin")
	s.WaitGone("ProjectDefinition", "cygnus")
	s.WaitGone("Namespace", "cygnus")
	s.WaitGone("RoleBinding", "draco/draco-admin")
	if s.Get("Namespace", "draco").GetDeletionTimestamp() != nil {
		s.t.Error("the namespace of a deleted definition was not retained")
	}
	s.WaitExists("NetworkPolicy", "atlas/default-deny")
	const credentials = `data.\.dockerconfigjson`
	s.WaitField("Secret", "atlas/pull-secret", credentials, s.Get("Secret", "platform/pull-secret").Field(credentials))
	s.WaitField("Deployment", "shop/sessions-memcached", "spec.replicas", "2")
	s.WaitCondition("Memcached", "shop/sessions", "Ready", "True", "")
	s.WaitCondition("ProjectQuota", "small", "Ready", "True", "UpToDate")
	s.WaitCondition("ProjectQuota", "late", "Ready", "True", "UpToDate")
	s.waitChange("Backup", "shop/nightly", touchedAt, touched)
	restarts := map[string]int{"chat/gateway": 1, "shop/edited": 1, "shop/reloaded": 1, "shop/redeployed": 1}
	for key := range restarts {
		s.waitChange("Deployment", key, restartedAt, stamps[key])
	}

	s.op.Settle()
	writes := s.op.Since(mark).Writes()
	for key := range stamps {
		namespace, name, _ := strings.Cut(key, "/")
		accepted := writes.On("deployments").In(namespace).Named(name).Where(func(r harness.Request) bool { return r.Code < 300 })
		if len(accepted) != restarts[key] {
			s.t.Errorf("want %d writes to Deployment %s, got:\n%s", restarts[key], key, accepted)
		}
	}
	if refused := writes.Where(func(r harness.Request) bool { return r.Code == 403 && r.Namespace != "cygnus" }); len(refused) > 0 {
		s.t.Errorf("the release's RBAC does not allow:\n%s", refused)
	}
}

// expectRest waits until each reconciler has run, and fails if any has written since the mark.
func (s *site) expectRest(mark harness.Mark) {
	s.t.Helper()
	s.Eventually(func() error {
		metrics := s.op.Metrics()
		for _, name := range []string{"project", "quota", "template", "stamp"} {
			if metrics.Sum("knockon_reconciles_total", "controller="+name) == 0 {
				return errors.New("no pass yet of the reconciler " + name)
			}
		}
		return nil
	})
	s.op.ExpectNoWrites(mark)
}

func (s *site) workloads() []string {
	keys := []string{"chat/gateway"}
	for app := range apps {
		keys = append(keys, "shop/"+app)
	}
	return keys
}

func (s *site) provisioned(projects ...string) {
	s.t.Helper()
	for _, name := range projects {
		s.WaitCondition("ProjectDefinition", name, "Ready", "True", "Provisioned")
	}
}

// waitChange waits until a field has another value than the former.
func (s *site) waitChange(kind, key, path, former string) {
	s.t.Helper()
	s.WaitFor(kind, key, func(o harness.Object) error {
		if o.Field(path) == former {
			return fmt.Errorf("%s is still %q", path, former)
		}
		return nil
	})
}
