package restarts_test

import (
	"slices"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestASystemObjectRestartsWorkloadsElsewhere(t *testing.T) {
	s := newSite(t)
	platform := &site{T: s.T, t: t, namespace: s.Namespace("platform")}
	system := platform.app("system")
	system.sources()
	system.source("Secret", "unnamed")

	named, web, both, optedOut, bystander := s.app("named"), s.app("web"), s.app("both"), s.app("opted-out"), s.app("bystander")
	named.deploy(workload{})
	web.deploy(workload{labels: "tier: web"})
	both.deploy(workload{labels: "tier: web"})
	optedOut.deploy(workload{labels: "tier: web", annotations: `knockon.dev/ignore: "true"`})
	bystander.sources()
	bystander.deploy(usual) // its annotation counts only with --restarts

	s.start(s.config(`
		- kind: Secret
		  namespace: ` + platform.namespace + `
		  name: system
		  restart:
		    - {kind: Deployment, namespace: $ns, name: named}
		    - {kind: Deployment, namespace: $ns, name: both}
		    - {kind: Deployment, namespace: $ns, name: late}
		- kind: ConfigMap
		  namespace: ` + platform.namespace + `
		  name: system
		  restart: [{kind: Deployment, namespace: $ns, selector: {matchLabels: {tier: web}}}]
		- kind: ConfigMap
		  namespace: ` + platform.namespace + `
		  name: system
		  restart: [{kind: Deployment, namespace: $ns, name: both}]`))
	for _, a := range []*app{named, web, both} {
		a.waitRecord("Deployment", "")
	}
	wantRollouts(0, named, web, both)

	t.Log("the Secret is read by name alone")
	if s.Can(s.op.Install.Username, "list", "secrets", platform.namespace) || s.Can(s.op.Install.Username, "get", "secrets", s.namespace) {
		t.Error("the operator may read Secrets that the file does not name")
	}

	system.edit("Secret", "a")
	wantRollouts(1, named, both)
	named.waitEvent("Normal", "Restarted", "Secret", platform.namespace+"/system")
	system.edit("ConfigMap", "a")
	both.wantRollouts(2)
	wantRollouts(1, named, web)

	t.Log("workloads that come into reach later are only recorded")
	late := s.app("late")
	late.deploy(workload{})
	late.waitRecord("Deployment", "")
	named.recording(func() { named.patch("Deployment", "metadata: {labels: {tier: web}}") })
	late.wantRollouts(0)
	named.wantRollouts(1)

	t.Log("a change during downtime restarts once")
	s.op.Stop()
	system.edit("Secret", "a")
	system.edit("ConfigMap", "a")
	bystander.edit("ConfigMap", "a")
	s.op.Start()
	late.wantRollouts(1)
	wantRollouts(2, named, web)
	both.wantRollouts(3)
	wantRollouts(0, optedOut, bystander)

	mark := s.op.Mark()
	s.op.Stop()
	s.op.Start()
	s.op.ExpectNoWrites(mark)
}

func TestACustomResourceNamesTheSources(t *testing.T) {
	s := newSite(t)
	s.Apply(crd("Gateway"))
	s.start("--restarts", s.config(`
		- group: example.com
		  kind: Gateway
		  dependsOn:
		    - {kind: Secret, name: "${spec.providers.map(p, p.secret)}"}
		    - {kind: ConfigMap, name: "${spec.settings}"}
		  restart: [{kind: Deployment, name: "${metadata.name}"}]`))
	gateway := func(a *app, spec string) {
		a.apply("apiVersion: example.com/v1\nkind: Gateway\nmetadata: {namespace: $ns, name: $app}\nspec: {" + spec + "}")
	}
	// named deploys a workload that only its Gateway enrols.
	named := func(a *app, spec string) {
		a.sources()
		a.source("Secret", "$app-b")
		a.op.Settle()
		a.deploy(workload{})
		a.recording(func() { gateway(a, spec) })
	}
	mark := s.op.Mark()

	s.run(scenarios{
		"each Secret of a list counts": func(a *app) {
			named(a, "providers: [{secret: $app}, {secret: $app-b}]")
			a.edit("Secret", "a")
			a.wantRollouts(1)
			a.editNamed("Secret", "$app-b", "a")
			a.wantRollouts(2)
			a.waitEvent("Normal", "Restarted", "$app-b")
		},
		"naming another Secret restarts nothing, and moves the dependency": func(a *app) {
			named(a, "settings: $app, providers: [{secret: $app}]")
			a.recording(func() { gateway(a, "settings: $app, providers: [{secret: $app-b}]") })
			a.edit("Secret", "a")
			a.wantRollouts(0)
			a.editNamed("Secret", "$app-b", "a")
			a.wantRollouts(1)
		},
		"a bad name gets a Warning, and the other dependency counts": func(a *app) {
			named(a, "settings: $app, providers: [{secret: kube-system/token}]")
			a.waitEvent("Warning", "RenderFailed", "not a valid name")
			a.wantStillFollowing(0)
		},
	})

	if writes := s.op.Since(mark).Writes(); slices.ContainsFunc(writes, func(r harness.Request) bool { return r.Resource == "gateways" }) {
		t.Errorf("want the custom resources left alone, got:\n%s", writes)
	}
}

func TestASourceCanNameItsOwnTarget(t *testing.T) {
	s := newSite(t)
	s.start(s.config(`- {kind: ConfigMap, namespace: $ns, restart: [{kind: Deployment, name: "${metadata.name}"}]}`))
	a, bystander := s.app("api"), s.app("bystander")
	bystander.deploy(workload{})
	a.deploy(workload{})
	a.recording(a.sources)
	a.wantStillFollowing(0)

	s.Delete("ConfigMap", a.key)
	a.wantRollouts(1)
	a.source("ConfigMap", "$app") // without the edit
	a.wantRollouts(2)
	if record := bystander.record(); record != "" {
		t.Errorf("a workload that nothing names has the record %s", record)
	}
}

func TestConfinementLeavesOtherNamespacesAlone(t *testing.T) {
	s := newSite(t)
	inside := s.app("api")
	outside := (&site{T: s.T, t: t, namespace: s.Namespace("outside")}).app("api")
	outside.sources()
	outside.deploy(usual)
	s.start("--restarts", "--namespaces="+s.namespace)

	inside.enrol(usual)
	inside.wantStillFollowing(0)
	if outside.record() != "" || s.Can(s.op.Install.Username, "list", "secrets", outside.namespace) {
		t.Errorf("the operator reaches into %s", outside.namespace)
	}
}
