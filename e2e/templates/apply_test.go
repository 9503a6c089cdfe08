package templates_test

import (
	"errors"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

var webApp = files{
	"watches.yaml": `
		- group: templates.example.com
		  kind: App
		  defaults: {logLevel: info, extraEnv: []}
		  vars: {image: "web:1"}
		  templates: web/
		  status: {host: "${metadata.name}.${metadata.namespace}.svc", note: "${spec.?note}"}`,
	"web/deployment.yaml": `
		apiVersion: apps/v1
		kind: Deployment
		metadata:
		  name: ${metadata.name}
		  labels: {tier: web}
		spec:
		  replicas: ${spec.?size}
		  selector: {matchLabels: {app: "${metadata.name}"}}
		  template:
		    metadata: {labels: {app: "${metadata.name}"}}
		    spec:
		      containers:
		        - name: web
		          image: ${vars.image}
		          args: ["--log=${spec.logLevel}"]
		          env: ${spec.extraEnv}`,
	"web/settings.yaml": `
		apiVersion: v1
		kind: ConfigMap
		metadata:
		  name: ${metadata.name}
		data: ${spec.?settings}`,
}

func TestChildrenFollowTheirOwner(t *testing.T) {
	s := newScene(t)
	op := s.start(webApp)

	s.run("defaults and vars fill the children, which the owner controls", func(s scene) {
		s.app("filled", `{size: 0}`)
		app := s.waitReady("filled", "Applied")
		s.expectFields(s.Get("Deployment", s.key("filled")), map[string]string{
			"spec.replicas":                            "0",
			"spec.template.spec.containers[0].image":   "web:1",
			"spec.template.spec.containers[0].args[0]": "--log=info",
			"metadata.ownerReferences[*].uid":          string(app.GetUID()),
			"metadata.ownerReferences[*].controller":   "true",
		})
		s.expectFields(app, map[string]string{"spec": `{"size":0}`, "status.host": "filled." + s.ns + ".svc"})
	})

	s.run("Ready follows the rollout", func(s scene) {
		s.app("rolling", `{size: 1}`)
		s.waitReady("rolling", "Progressing", "Deployment", "rolling")
		stop := s.RunKubelet(s.ns, "app=rolling")
		s.waitReady("rolling", "Applied")
		stop()

		mark := op.Mark()
		s.app("rolling", `{size: 2}`)
		s.waitReady("rolling", "Progressing")
		op.Settle()
		if writes := op.Since(mark).Writes().On("deployments", "configmaps"); len(writes) != 1 {
			s.t.Errorf("want one write to a child, got:\n%s", writes)
		}
		s.RunKubelet(s.ns, "app=rolling")
		s.waitReady("rolling", "Applied")
	})

	s.run("keys keep their spelling", func(s scene) {
		s.app("keys", `{size: 0, settings: {camelCase: a, snake_case: b, kebab-case.X: c}}`)
		s.WaitField("ConfigMap", s.key("keys"), "data", `{"camelCase":"a","kebab-case.X":"c","snake_case":"b"}`)
	})

	s.run("what leaves the spec leaves the child and the status", func(s scene) {
		s.app("leaves", `{size: 0, note: hello, settings: {a: "1", b: "2"}, extraEnv: [{name: A, value: a}, {name: B, value: b}]}`)
		s.expectFields(s.waitReady("leaves", "Applied"), map[string]string{"status.note": "hello"})
		s.app("leaves", `{size: 0, settings: {a: "1"}, extraEnv: [{name: A, value: a}]}`)
		s.WaitField("ConfigMap", s.key("leaves"), "data", `{"a":"1"}`)
		s.WaitField("Deployment", s.key("leaves"), "spec.template.spec.containers[0].env[*].name", "A")
		s.WaitField("App", s.key("leaves"), "status.note", "")
		s.app("leaves", `{size: 0}`)
		s.WaitField("ConfigMap", s.key("leaves"), "data", "")
		s.WaitField("Deployment", s.key("leaves"), "spec.template.spec.containers[0].env", "")
	})

	s.run("an edit is undone, and what others add stays", func(s scene) {
		s.app("edited", `{size: 0, settings: {a: "1"}}`)
		s.waitReady("edited", "Applied")
		s.Patch("ConfigMap", s.key("edited"), `{metadata: {labels: {team: blue}}, data: {a: "2"}}`)
		s.expectFields(s.WaitField("ConfigMap", s.key("edited"), "data.a", "1"), map[string]string{"metadata.labels.team": "blue"})
		s.Patch("Deployment", s.key("edited"), `[{op: replace, path: /spec/template/spec/containers/0/image, value: other}]`)
		s.WaitField("Deployment", s.key("edited"), "spec.template.spec.containers[0].image", "web:1")
	})

	s.run("stripped labels and owner references come back", func(s scene) {
		s.app("stripped", `{size: 0}`)
		s.waitReady("stripped", "Applied")
		before := s.Get("ConfigMap", s.key("stripped"))
		for _, field := range []string{"labels", "ownerReferences"} {
			s.Patchf("ConfigMap", before.Key(), `metadata: {%s: null}`, field)
			after := s.WaitField("ConfigMap", before.Key(), "metadata."+field, before.Field("metadata."+field))
			s.expectFields(after, map[string]string{"metadata.uid": string(before.GetUID())})
		}
	})

	s.run("a deleted child comes back", func(s scene) {
		s.app("deleted", `{size: 0}`)
		s.waitReady("deleted", "Applied")
		before := s.Get("ConfigMap", s.key("deleted"))
		s.Delete("ConfigMap", before.Key())
		s.WaitFor("ConfigMap", before.Key(), func(o harness.Object) error {
			if o.GetUID() == before.GetUID() {
				return errors.New("still the old one")
			}
			return nil
		})
	})

	s.run("an autoscaler keeps the replicas that the template leaves out", func(s scene) {
		s.app("scaled", `{}`)
		s.WaitExists("Deployment", s.key("scaled"))
		_, err := s.Cluster.Patch(s.t.Context(), "Deployment", s.key("scaled"), `spec: {replicas: 2}`, "scale")
		s.Must(err)
		s.app("scaled", `{logLevel: debug}`)
		scaled := s.WaitField("Deployment", s.key("scaled"), "spec.template.spec.containers[0].args[0]", "--log=debug")
		s.expectFields(scaled, map[string]string{"spec.replicas": "2"})
	})

	s.run("the status that others write stays", func(s scene) {
		s.app("shared", `{size: 0}`)
		s.waitReady("shared", "Applied")
		s.PatchStatus("App", s.key("shared"), `[{op: add, path: /status/phase, value: Fine},
			{op: add, path: /status/conditions/-, value: {type: Scanned, status: "True", scanner: one}}]`)
		s.app("shared", `{size: 0, logLevel: debug}`)
		s.expectFields(s.waitReady("shared", "Applied"), map[string]string{
			"status.phase": "Fine",
			`status.conditions[?(@.type=="Scanned")].scanner`: "one",
		})
	})

	s.run("children go with their owner", func(s scene) {
		s.app("gone", `{size: 0}`)
		s.waitReady("gone", "Applied")
		s.Delete("App", s.key("gone"))
		s.WaitGone("Deployment", s.key("gone"))
		s.WaitGone("ConfigMap", s.key("gone"))
	})

	s.run("children go first in a foreground deletion, and stay in an orphaning one", func(s scene) {
		for cascade, stays := range map[string]bool{"foreground": false, "orphan": true} {
			s.app(cascade, `{size: 0}`)
			s.waitReady(cascade, "Applied")
			s.Succeeds(s.Kubectl("-n", s.ns, "delete", "app", cascade, "--cascade="+cascade))
			op.Settle()
			if got := s.Exists("ConfigMap", s.key(cascade)); got != stays {
				s.t.Errorf("after --cascade=%s, the child exists: %t", cascade, got)
			}
		}
	})

	s.run("an owner in another namespace is left alone", func(s scene) {
		elsewhere := s
		elsewhere.ns = s.Namespace("elsewhere")
		mark := op.Mark()
		elsewhere.app("outside", `{size: 0}`)
		op.Settle()
		if requests := op.Since(mark).In(elsewhere.ns); len(requests) > 0 {
			s.t.Errorf("want no requests there, got:\n%s", requests)
		}
	})
}

func TestPartsOfACustomChildCanBeEmptied(t *testing.T) {
	s := newScene(t)
	op := s.start(appTemplate(`{apiVersion: templates.example.com/v1, kind: Strict, metadata: {name: child}, spec: "${spec}"}`))
	for _, c := range []struct{ spec, tags, portTags string }{
		{`{tags: {}, ports: [{name: a}]}`, "", ""},
		{`{tags: {a: one}, ports: []}`, "one", ""},
		{`{ports: [{name: a, tags: {}}, {name: b, tags: {a: two}}]}`, "", "two"},
		{`{}`, "", ""},
	} {
		s.app("emptied", `{tags: {a: one}, ports: [{name: a, tags: {a: one}}]}`)
		s.waitReady("emptied", "Applied")
		s.Patch("App", s.key("emptied"), `[{op: replace, path: /spec, value: `+c.spec+`}]`)
		s.waitReady("emptied", "Applied")
		s.expectFields(s.Get("Strict", s.key("child")), map[string]string{"spec.tags.a": c.tags, "spec.ports[*].tags.a": c.portTags})

		op.Settle()
		mark := op.Mark()
		s.Patchf("App", s.key("emptied"), `metadata: {annotations: {poke: %s}}`, s.Name("poke"))
		op.ExpectNoWrites(mark)
	}
}
