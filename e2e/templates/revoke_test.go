package templates_test

import (
	"fmt"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// bindingTo is a RoleBinding template for the users in a list, given as an expression.
func bindingTo(role, metadata, users string) string {
	return fmt.Sprintf(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {%s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}
subjects: '${(%s).map(u, {"kind": "User", "name": u})}'
`, metadata, role, users)
}

func (s scene) waitBound(binding, users string) {
	s.t.Helper()
	s.WaitField("RoleBinding", binding, "subjects[*].name", users)
}

func TestABindingThatLeftTheTemplatesGoesWithoutTheRightToBindItsRole(t *testing.T) {
	s := newScene(t)
	role, project := s.Name("custom"), s.Name("dropped")
	s.Createf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}`, role)
	flags := func(template string) []string {
		return []string{"--groups=none", "--config=" + files{
			"watches.yaml": `[{kind: ProjectDefinition.knockon.dev, templates: t.yaml}]`,
			"t.yaml":       "{apiVersion: v1, kind: ConfigMap, metadata: {name: stays}}\n" + template,
		}.write(t)}
	}
	op := s.StartOperator(flags(bindingTo(role, "name: extra", `["user1"]`))...)
	s.project(project, `{}`)
	s.WaitCan("user1", "list", "pods", project)

	op.Restart(flags("")...)
	s.WaitCannot("user1", "list", "pods", project)
	s.WaitGone("RoleBinding", project+"/extra")
	s.WaitFor("ProjectDefinition", project, hasReady("Provisioned"))
}

func TestAProjectsBindingsAreEachDecidedOnTheirOwn(t *testing.T) {
	s := newScene(t)
	op := s.StartOperator("--groups=none", "--config="+files{
		"watches.yaml": fmt.Sprintf(`
			- kind: ProjectDefinition.knockon.dev
			  dependsOn: [{kind: ConfigMap, namespace: %s, name: "${metadata.name}", as: staff}]
			  templates: t.yaml`, s.ns),
		"t.yaml": bindingTo("view", "name: guests", `metadata.annotations.guests.split(",")`) +
			bindingTo("view", `name: noted, annotations: {note: "${spec.description}"}`, `spec.admins`) +
			bindingTo("view", "name: mixed", `spec.admins + [staff.data.lead]`),
	}.write(t))
	provision := func(s scene) string {
		name := s.Name("project")
		s.configMap(name, `{lead: user9}`)
		s.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s, annotations: {guests: "user3,user4"}}, spec: {description: a, admins: [user1, user2]}}`, name)
		s.WaitFor("ProjectDefinition", name, hasReady("Provisioned"))
		return name
	}

	s.run("a missing dependency freezes only the binding that reads it", func(s scene) {
		name := provision(s)
		s.Delete("ConfigMap", s.key(name))
		s.WaitFor("ProjectDefinition", name, hasReady("DependencyNotReady"))
		s.Patch("ProjectDefinition", name, `metadata: {annotations: {guests: "user3,user5"}}`)
		s.waitBound(name+"/guests", "user3")
		s.WaitCannot("user4", "list", "pods", name)
		s.waitBound(name+"/mixed", "user1 user2 user9")
	})

	s.run("a revocation that is refused outlasts a restart", func(s scene) {
		name := provision(s)
		liftNoted := s.Refuse(harness.Refusal{Resources: []string{"rolebindings"}, Operation: "UPDATE", KeyPrefix: name + "/noted", Message: "frozen by policy"})
		liftMixed := s.Refuse(harness.Refusal{Resources: []string{"rolebindings"}, Operation: "UPDATE", KeyPrefix: name + "/mixed", Message: "frozen by policy"})
		s.Delete("ConfigMap", s.key(name))
		s.WaitFor("ProjectDefinition", name, hasReady("DependencyNotReady"))
		s.Patch("ProjectDefinition", name, `spec: {description: null, admins: [user1]}`)
		s.waitBound(name+"/"+name+"-admin", "user1")
		s.WaitFor("ProjectDefinition", name, hasReady("ApplyFailed", "frozen by policy"))
		op.Restart()
		liftNoted()
		liftMixed()
		s.waitBound(name+"/noted", "user1")
		s.waitBound(name+"/mixed", "user1 user9")
		s.WaitCannot("user2", "list", "pods", name)
		s.WaitField("Namespace", name, `metadata.annotations.knockon\.dev/revoking`, "")
	})
}

func TestAnyOwnersBindingsAreRevokedWhileAnotherChildFails(t *testing.T) {
	s := newScene(t)
	s.start(appTemplate(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}"}, data: "${spec.data}"}` + "\n" +
		bindingTo("view", `name: "${metadata.name}"`, `spec.users`) +
		bindingTo("view", `name: "${metadata.name}-${item}", annotations: {knockon.dev/for-each: "${spec.users}"}`, `[item]`)))
	for _, c := range []struct{ name, data, reason string }{
		{"unrendered", "", "RenderFailed"},
		{"rejected", `data: {"two words": a}`, "ApplyFailed"},
	} {
		s.app(c.name, `{users: [user1, user2], data: {}}`)
		s.waitReady(c.name, "Applied")
		s.app(c.name, `{users: [user1], `+c.data+`}`)
		s.waitReady(c.name, c.reason)
		s.waitBound(s.key(c.name), "user1")
		s.WaitGone("RoleBinding", s.key(c.name+"-user2"))
		s.waitBound(s.key(c.name+"-user1"), "user1")
	}
	s.WaitCannot("user2", "list", "pods", s.ns)
}

func TestABindingThatWasNarrowedStillFollowsItsTemplate(t *testing.T) {
	s := newScene(t)
	s.Createf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: staff}, stringData: {suffix: x}}`, s.ns)
	s.start(files{
		"watches.yaml": `[{group: templates.example.com, kind: App, dependsOn: [{kind: Secret, name: staff, as: staff}], templates: t.yaml}]`,
		"t.yaml": `
			{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: "${spec.a + staff.data.suffix}"}}
			---
			apiVersion: rbac.authorization.k8s.io/v1
			kind: RoleBinding
			metadata: {name: web}
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
			subjects: '${spec.?users.optMap(all, all.map(u, {"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": u}))}'`,
	})
	s.app("web", `{a: a, users: [user1, user2]}`)
	s.waitReady("web", "Applied")

	lift := s.Refuse(harness.Refusal{Resources: []string{"rolebindings"}, Operation: "UPDATE", KeyPrefix: s.key("web"), Message: "may quote a value"})
	s.app("web", `{users: [user1]}`)
	s.waitReady("web", "ApplyFailed", "withheld")
	lift()
	s.waitBound(s.key("web"), "user1")

	s.app("web", `{a: a, users: [user1]}`)
	s.waitReady("web", "Applied")
	s.app("web", `{a: a}`)
	s.WaitCannot("user1", "list", "pods", s.ns)
}

func TestABindingLosesItsOldRoleThoughTheNewOneIsRejected(t *testing.T) {
	s := newScene(t)
	s.start(appTemplate(bindingTo("admin", `name: web, annotations: {knockon.dev/when: "${spec.admin}"}`, `["user1"]`) +
		bindingTo("view", `name: web, annotations: {knockon.dev/when: "${!spec.admin}"}`, `["user1"]`)))
	s.app("web", `{admin: true}`)
	s.WaitCan("user1", "create", "pods", s.ns)
	lift := s.Refuse(harness.Refusal{Resources: []string{"rolebindings"}, Operation: "CREATE", KeyPrefix: s.key("web"), Message: "frozen by policy"})
	s.app("web", `{admin: false}`)
	s.WaitCannot("user1", "create", "pods", s.ns)
	s.waitReady("web", "ApplyFailed", "frozen by policy")
	lift()
	s.WaitCan("user1", "list", "pods", s.ns)
}
