package projects

import (
	"errors"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

const consent = `annotations: {knockon.dev/adopt: %[1]s}`

func TestNothingIsTakenOverSilently(t *testing.T) {
	s := withGroups(t, "--adopt-label=example.com/project")

	s.run("a namespace without consent is untouched until it gets some", func(s scene) {
		p := s.foreignNamespace(`labels: {example.com/project: other}, annotations: {knockon.dev/adopt: other}`)
		s.foreignBinding(p, p+"-admin", "admin", "owner")
		mark := s.Mark()
		s.define(p, `admins: [ann], deletionPolicy: Delete, replaces: [{kind: RoleBinding, name: guests}], quota: {quotaDefinition: {%s}}`, tenPods)
		s.waitNotReady(p, "NamespaceConflict", p, "knockon.dev/adopt="+p)
		s.expectNone("write to a child", s.requestsSince(mark).Writes().On("namespaces", "resourcequotas", "limitranges", "groups", "rolebindings"))

		s.Patchf("Namespace", p, `metadata: {`+consent+`}`, p)
		s.waitReady(p)
		s.expectAccess(p, "admin=ann")
	})

	s.run("a namespace with another project's label is refused", func(s scene) {
		p := s.foreignNamespace(`labels: {knockon.dev/project: other}`)
		s.define(p, `admins: [ann]`)
		s.waitNotReady(p, "NamespaceConflict")
		s.expectAccess(p, "")
	})

	for name, metadata := range map[string]string{
		"our label":        `labels: {knockon.dev/project: %[1]s}`,
		"the adopt label":  `labels: {example.com/project: %[1]s}`,
		"the annotation":   consent,
		"an earlier owner": `ownerReferences: [{apiVersion: old.example.com/v1, kind: ProjectDefinition, name: %[1]s, uid: "1"}]`,
	} {
		s.run(name+" is consent, on a namespace and on a Group", func(s scene) {
			p := s.foreignNamespace(metadata)
			s.Createf(`{apiVersion: user.openshift.io/v1, kind: Group, users: [former], metadata: {name: %[1]s-admin, `+metadata+`}}`, p)
			s.define(p, `admins: [ann]`)
			s.waitReady(p)
			s.expectField("Namespace", p, `metadata.labels.knockon\.dev/project`, p)
			s.expectField("Namespace", p, "metadata.ownerReferences", "")
			s.expectField(groupKind, p+"-admin", "users[*]", "ann")
			s.expectField(groupKind, p+"-admin", `metadata.ownerReferences[?(@.uid=="1")]`, "")
		})
	}

	s.run("a protected namespace is refused even with consent", func(s scene) {
		existing := s.Name("kube")
		s.Createf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, `+consent+`}}`, existing)
		mark := s.Mark()
		for _, p := range []string{existing, "default", "openshift", "openshift-new", s.op.Install.Namespace} {
			s.define(p, `admins: [ann]`)
			s.waitNotReady(p, "NamespaceConflict", "protected")
		}
		s.expectNone("write to a child", s.requestsSince(mark).Writes().On("namespaces", "groups", "rolebindings"))
	})

	s.run("a foreign Group is neither written nor bound", func(s scene) {
		p := s.Name("project")
		for _, level := range []string{"admin", "reader"} {
			s.Createf(`{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: %s-%s}, users: [stranger]}`, p, level)
		}
		mark := s.Mark()
		s.define(p, `admins: [ann, bob], members: [cy]`)
		s.waitNotReady(p, "GroupConflict", p+"-admin", "knockon.dev/adopt="+p)
		s.expectAccess(p, "admin=ann,bob member=cy")
		s.define(p, `admins: [ann], members: [cy]`)
		s.waitAccess(p, "admin=ann member=cy")
		writes := s.requestsSince(mark).Writes().On("groups")
		s.expectNone("write to a foreign Group", append(writes.Named(p+"-admin"), writes.Named(p+"-reader")...))

		s.Patchf(groupKind, p+"-admin", `metadata: {`+consent+`}`, p)
		s.waitReady(p)
		s.expectField("RoleBinding", p+"/"+p+"-admin", "subjects[*].kind", "Group")
		s.expectAccess(p, "admin=ann member=cy")
		s.expectField(groupKind, p+"-reader", "users[*]", "stranger")
	})

	s.run("an existing group is bound as it is, even under the name of one of ours", func(s scene) {
		p := s.Name("project")
		s.Createf(`{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: %s-admin}, users: [bob]}`, p)
		theirs := s.Get(groupKind, p+"-admin")
		s.define(p, `admins: [ann], groups: {admins: [%s-admin]}`, p)
		s.waitReady(p)
		s.expectAccess(p, "admin=ann,bob")
		s.expectField(groupKind, p+"-admin", "metadata.resourceVersion", theirs.GetResourceVersion())
	})

	s.run("a namespace that somebody made in place of ours is not ours", func(s scene) {
		p := s.project(`admins: [ann, bob]`)
		s.whileDown(func() {
			s.Delete("Namespace", p)
			s.WaitGone("Namespace", p)
			s.Createf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, p)
		})
		s.waitNotReady(p, "NamespaceConflict")
		s.expectAccess(p, "")

		s.define(p, `admins: [ann]`)
		s.WaitField(groupKind, p+"-admin", "users[*]", "ann")
	})
}

func TestAdoptionIsComplete(t *testing.T) {
	s := withoutGroups(t)

	s.run("what an old writer left in our children goes", func(s scene) {
		const owners = `ownerReferences: [{apiVersion: old.example.com/v1, kind: ProjectDefinition, name: %[1]s, uid: "1", controller: true}]`
		p := s.foreignNamespace(`labels: {theirs: x}, ` + owners)
		s.Createf(`
			apiVersion: v1
			kind: ResourceQuota
			metadata: {namespace: %[1]s, name: default, labels: {theirs: x}, `+owners+`}
			spec: {hard: {pods: 1, secrets: 1}}
			---
			apiVersion: v1
			kind: LimitRange
			metadata: {namespace: %[1]s, name: default, `+owners+`}
			spec: {limits: [{type: Pod, max: {cpu: 1}}]}
			---
			apiVersion: rbac.authorization.k8s.io/v1
			kind: RoleBinding
			metadata: {namespace: %[1]s, name: %[1]s-admin, `+owners+`}
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
			subjects: [{kind: User, name: ann}, {kind: User, name: former}]`, p)
		before := s.children(p)
		s.foreignBinding(p, p+"-member", "view", "former")
		s.foreignBinding(p, p+"-reader", "view", "former")

		quota := s.Name("late")
		s.define(p, `admins: [ann], members: [bob], quota: {quotaName: %s}`, quota)
		s.waitNotReady(p, "QuotaNotFound")
		for _, child := range s.children(p) {
			if child.Field(`metadata.ownerReferences[?(@.uid=="1")]`) != "" {
				s.t.Errorf("%s %s would go with its old owner while the project waits", child.GetKind(), child.Key())
			}
		}

		s.setQuota(quota, tenPods)
		s.waitReady(p)
		for _, child := range before {
			s.expectKept(child)
		}
		s.expectAccess(p, "admin=ann member=bob")
		s.expectField("RoleBinding", p+"/"+p+"-member", "roleRef.name", "edit")
		s.expectField("ResourceQuota", p+"/default", "spec.hard", `{"pods":"10"}`)
		s.expectField("ResourceQuota", p+"/default", "metadata.labels.theirs", "x")
		s.expectField("LimitRange", p+"/default", "spec.limits[*].type", "Container")
		s.expectField("Namespace", p, "metadata.labels.theirs", "x")
	})

	s.run("replaced objects go only once ours are in force", func(s scene) {
		p, quota := s.foreignNamespace(consent), s.Name("late")
		s.Createf(`
			{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %[1]s, name: old}, spec: {hard: {pods: 1}}}
			---
			{apiVersion: v1, kind: LimitRange, metadata: {namespace: %[1]s, name: old}, spec: {limits: [{type: Pod, max: {cpu: 1}}]}}`, p)
		s.foreignBinding(p, "old", "admin", "ann")
		s.foreignBinding(p, "guests", "view", "gil")
		mark := s.Mark()
		s.define(p, `admins: [ann], quota: {quotaName: %s}, replaces: [{kind: ResourceQuota, name: old},
			{kind: LimitRange, name: old}, {kind: RoleBinding, name: old}, {kind: RoleBinding, name: never-there}]`, quota)
		s.waitNotReady(p, "QuotaNotFound")
		s.waitMessage(definitionKind, p, "OtherQuota", "True", "", "old")
		s.expectNone("deletes", s.requestsSince(mark).Verbs("delete").In(p))

		s.setQuota(quota, tenPods)
		s.WaitGone("ResourceQuota", p+"/old")
		writes := s.requestsSince(mark).Writes().In(p).Except("namespaces")
		if len(writes) != 6 || len(writes[3:].Verbs("delete").Named("old")) != 3 {
			s.t.Errorf("want three children written and then three deletes, got:\n%s", writes)
		}
		s.expectField("RoleBinding", p+"/guests", "subjects[*].name", "gil")
		s.waitNoOtherQuota(p)
	})

	s.run("naming one of our children in replaces does not delete it", func(s scene) {
		p := s.project(`admins: [ann], quota: {quotaDefinition: {%s}}`, tenPods)
		mark := s.Mark()
		s.Patchf(definitionKind, p, `spec: {replaces: [{kind: ResourceQuota, name: default}, {kind: RoleBinding, name: %s-admin}]}`, p)
		s.WaitField(definitionKind, p, "status.observedGeneration", "2")
		s.expectNone("deletes", s.requestsSince(mark).Verbs("delete").In(p))
	})

	s.run("another ResourceQuota is named for as long as it is there", func(s scene) {
		p := s.project(`quota: {quotaDefinition: {%s}}`, tenPods)
		s.Createf(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: tighter}, spec: {hard: {pods: 1}}}`, p)
		s.waitMessage(definitionKind, p, "OtherQuota", "True", "", "tighter")
		s.waitReady(p)

		s.Delete("ResourceQuota", p+"/tighter")
		s.waitNoOtherQuota(p)
	})
}

func (s scene) waitNoOtherQuota(project string) {
	s.t.Helper()
	s.WaitFor(definitionKind, project, func(o harness.Object) error {
		if o.Condition("OtherQuota").Status == "True" {
			return errors.New("OtherQuota is still true")
		}
		return nil
	})
}
