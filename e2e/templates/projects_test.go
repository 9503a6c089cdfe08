package templates_test

import (
	"encoding/base64"
	"slices"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

const projectExample = root + "/manifests/examples/project-templates/"

func (s scene) project(name, spec string) {
	s.t.Helper()
	s.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}, spec: %s}`, name, spec)
}

func TestEveryProjectGetsTheExamplesObjects(t *testing.T) {
	s := newScene(t)
	s.Succeeds(s.Run(s.Command("sh", "-c", "knockon manifests --crds-only | kubectl apply -f -")))
	wakeGarbageCollector(t, s.T)
	s.ApplyFile(projectExample + "sample.yaml")
	op := s.StartOperator("--groups=none", "--config="+projectExample+"watches.yaml")
	s.WaitFor("ProjectDefinition", "atlas", hasReady("Provisioned"))

	s.run("a policy, the pull secret, and a role with its binding", func(s scene) {
		s.expectFields(s.Get("NetworkPolicy", "atlas/default-deny"), map[string]string{
			"spec.policyTypes[*]": "Ingress", `metadata.labels.knockon\.dev/project`: "atlas",
		})
		source := s.Get("Secret", "platform/pull-secret")
		s.expectFields(s.Get("Secret", "atlas/pull-secret"), map[string]string{"type": source.Field("type"), "data": source.Field("data")})
		s.WaitCan("user2", "list", "pods", "atlas", "atlas-on-call")
	})

	s.run("they come before access", func(s scene) {
		name, mark := s.Name("ordered"), op.Mark()
		s.project(name, `{admins: [user1]}`)
		s.WaitFor("ProjectDefinition", name, hasReady("Provisioned"))
		writes := op.Since(mark).Writes().In(name).On("networkpolicies", "secrets", "roles", "rolebindings")
		access := slices.IndexFunc(writes, func(r harness.Request) bool { return r.Resource == "rolebindings" })
		if access < 3 || len(writes[access:].Except("rolebindings")) > 0 {
			s.t.Errorf("want the bindings last, got:\n%s", writes)
		}
	})

	s.run("the copy follows its source, in one write", func(s scene) {
		const rotated = `{"auths": {"registry.example.com": {}}}`
		op.Settle()
		mark := op.Mark()
		s.Patchf("Secret", "platform/pull-secret", `stringData: {.dockerconfigjson: %q}`, rotated)
		s.WaitField("Secret", "atlas/pull-secret", `data.\.dockerconfigjson`, base64.StdEncoding.EncodeToString([]byte(rotated)))
		op.Settle()
		if writes := op.Since(mark).Writes(); len(writes) != 1 {
			s.t.Errorf("want one write, got:\n%s", writes)
		}
	})

	s.run("drift is repaired", func(s scene) {
		s.Delete("NetworkPolicy", "atlas/default-deny")
		s.WaitExists("NetworkPolicy", "atlas/default-deny")
		s.Patch("RoleBinding", "atlas/log-reader", `[{op: add, path: /subjects/-, value: {kind: User, name: user3}}]`)
		s.WaitField("RoleBinding", "atlas/log-reader", "subjects[*].name", "atlas-on-call")
		s.Patch("NetworkPolicy", "atlas/default-deny", `spec: {podSelector: {matchLabels: {only: these}}}`)
		s.WaitField("NetworkPolicy", "atlas/default-deny", "spec.podSelector", "{}")
	})

	op.Settle()
	mark := op.Mark()
	op.Restart()
	op.ExpectNoWrites(mark)

	s.run("deleting a definition takes the binding and leaves the rest", func(s scene) {
		name := s.Name("retained")
		s.project(name, `{}`)
		s.WaitFor("ProjectDefinition", name, hasReady("Provisioned"))
		s.Delete("ProjectDefinition", name)
		s.WaitGone("RoleBinding", name+"/log-reader")
		for kind, child := range map[string]string{"NetworkPolicy": "default-deny", "Secret": "pull-secret", "Role": "log-reader"} {
			s.expectFields(s.Get(kind, name+"/"+child), map[string]string{"metadata.ownerReferences": ""})
		}
		s.project(name, `{}`)
		s.WaitFor("ProjectDefinition", name, hasReady("Provisioned"))
		s.Get("RoleBinding", name+"/log-reader")
	})

	s.run("a lost source removes nothing and admits nobody, but revoking goes on", func(s scene) {
		copied := s.Get("Secret", "atlas/pull-secret")
		s.Delete("Secret", "platform/pull-secret")
		s.WaitFor("ProjectDefinition", "atlas", hasReady("DependencyNotReady", "pull-secret"))
		s.Patch("ProjectDefinition", "atlas", `spec: {admins: [], members: [user2]}`)
		s.WaitCannot("user1", "get", "pods", "atlas")
		op.Settle()
		s.expectAbsent("RoleBinding", "atlas/atlas-member")
		s.expectUntouched(copied)
		s.Get("RoleBinding", "atlas/log-reader")
	})
}

func TestAProjectsTemplatesKeepTheProjectRules(t *testing.T) {
	const (
		binding = `
			apiVersion: rbac.authorization.k8s.io/v1
			kind: RoleBinding
			metadata: {name: auditors}
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
			subjects: '${spec.?members.orValue([]).map(m, {"kind": "User", "name": m})}'
			---`
		settings = `
			apiVersion: v1
			kind: ConfigMap
			metadata: {name: settings, namespace: "${metadata.?annotations.?namespace}"}
			data: {description: "${spec.description}"}
			---`
		account = `
			{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}`
	)
	s := newScene(t)
	flags := func(template string) []string {
		return []string{"--groups=none", "--config=" + files{
			"watches.yaml": `
				- group: knockon.dev
				  kind: ProjectDefinition
				  selector: {matchExpressions: [{key: plain, operator: DoesNotExist}]}
				  templates: project.yaml`,
			"project.yaml": template,
		}.write(t)}
	}
	op := s.StartOperator(flags(binding + settings + account)...)
	provision := func(s scene, prefix string) string {
		name := s.Name(prefix)
		s.project(name, `{description: one, members: [user1, user2]}`)
		s.WaitFor("ProjectDefinition", name, hasReady("Provisioned"))
		return name
	}

	s.run("a project that is no longer selected loses the objects", func(s scene) {
		name := provision(s, "unselected")
		s.Patch("ProjectDefinition", name, `metadata: {labels: {plain: "true"}}`)
		s.WaitGone("RoleBinding", name+"/auditors")
		s.WaitGone("ConfigMap", name+"/settings")
		s.Get("RoleBinding", name+"/"+name+"-member")
	})

	s.run("revoking does not wait for a quota", func(s scene) {
		name := provision(s, "waiting")
		s.project(name, `{description: one, members: [user2, user3], quota: {quotaName: missing}}`)
		s.WaitFor("ProjectDefinition", name, hasReady("QuotaNotFound"))
		s.WaitField("RoleBinding", name+"/auditors", "subjects[*].name", "user2")
	})

	s.run("revoking does not wait for another template to render", func(s scene) {
		name := provision(s, "failing")
		s.project(name, `{members: [user2, user3]}`)
		s.WaitFor("ProjectDefinition", name, hasReady("RenderFailed", "project.yaml", "spec.description"))
		s.WaitField("RoleBinding", name+"/"+name+"-member", "subjects[*].name", "user2")
		s.WaitField("RoleBinding", name+"/auditors", "subjects[*].name", "user2")
		s.expectFields(s.Get("ConfigMap", name+"/settings"), map[string]string{"data.description": "one"})
	})

	s.run("a revocation that is refused once is not forgotten", func(s scene) {
		name := provision(s, "refused")
		lift := s.Refuse(harness.Refusal{Resources: []string{"rolebindings"}, Operation: "UPDATE", KeyPrefix: name + "/auditors", Message: "frozen by policy"})
		s.project(name, `{members: [user2]}`) // and no description, so nothing renders
		s.WaitField("RoleBinding", name+"/"+name+"-member", "subjects[*].name", "user2")
		s.WaitFor("ProjectDefinition", name, hasReady("ApplyFailed"))
		lift()
		s.WaitField("RoleBinding", name+"/auditors", "subjects[*].name", "user2")
	})

	s.run("a finalizer does not keep a binding granting", func(s scene) {
		name := provision(s, "held")
		s.Patch("RoleBinding", name+"/auditors", `metadata: {finalizers: [example.com/hold]}`)
		s.Patch("ProjectDefinition", name, `metadata: {labels: {plain: "true"}}`)
		s.WaitField("RoleBinding", name+"/auditors", "subjects[*].name", "")
		s.Patch("RoleBinding", name+"/auditors", `metadata: {finalizers: null}`)
	})

	s.run("a child outside the project's namespace is refused", func(s scene) {
		name := provision(s, "straying")
		s.Patchf("ProjectDefinition", name, `metadata: {annotations: {namespace: %s}}`, s.ns)
		s.WaitFor("ProjectDefinition", name, hasReady("RenderFailed", "namespace"))
		s.expectAbsent("ConfigMap", s.key("settings"))
	})

	s.run("a suspended project is left alone", func(s scene) {
		name := provision(s, "suspended")
		before := s.Get("ConfigMap", name+"/settings")
		s.Patch("ProjectDefinition", name, `spec: {suspend: true, description: two}`)
		s.WaitCondition("ProjectDefinition", name, "Ready", "False", "Suspended")
		s.expectUntouched(before)
	})

	name := provision(s, "pruned")
	op.Restart(flags(settings)...)
	s.WaitGone("ServiceAccount", name+"/deployer")
	s.WaitGone("RoleBinding", name+"/auditors")
	s.WaitFor("ProjectDefinition", name, hasReady("Provisioned"))
	s.Get("RoleBinding", name+"/"+name+"-member")
	s.Get("ConfigMap", name+"/settings")
}
