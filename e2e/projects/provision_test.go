package projects

import (
	"slices"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestProvisioning(t *testing.T) {
	withAndWithoutGroups(t, func(s scene) {
		s.run("a project gets its children, labelled and in order", childrenComeInOrder)
		s.run("a level with nobody has no binding and no Group", levelsComeAndGo)
		s.run("a definition made before its quota gives nobody access until the quota arrives", accessWaitsForQuota)
		if s.groups {
			s.run("users whom OpenShift refuses in a Group are bound beside it", serviceAccountsAreBoundDirectly)
			return
		}
		s.run("an empty spec gives a bare namespace", emptySpec)
		s.run("a project moves between named, overridden and inline quotas", quotaForms)
		s.run("users' text stays text", textStaysText)
		s.run("nobody is added while the quota's objects are refused, and it is retried", accessWaitsForLimits)
	})
}

func childrenComeInOrder(s scene) {
	quota := s.quota(tenPods)
	mark := s.Mark()
	p := s.project(`description: Map tiles, requester: owner@example.com, quota: {quotaName: %s},
		admins: [ann], members: [cy, bob, bob], readers: [di], groups: {members: ["oidc:maps"]}`, quota)

	namespace := s.Get("Namespace", p)
	if namespace.Label(quotaLabel) != quota || len(namespace.GetOwnerReferences()) > 0 ||
		namespace.Annotation("openshift.io/display-name") != "Map tiles" ||
		namespace.Annotation("openshift.io/requester") != "owner@example.com" {
		s.t.Errorf("want the quota label, both annotations and no owner, got:\n%s", namespace)
	}
	s.expectField("ResourceQuota", p+"/default", "spec.hard", `{"pods":"10"}`)
	s.expectField("LimitRange", p+"/default", "spec.limits[0].default.cpu", "500m")
	s.expectField(definitionKind, p, "status.observedGeneration", "1")
	s.expectField(definitionKind, p, "metadata.finalizers", "")
	s.expectAccess(p, "admin=ann member=@oidc:maps,bob,cy reader=di")

	order, subjectKind := []string{"namespaces", "resourcequotas", "limitranges", "rolebindings"}, "User"
	if s.groups {
		order, subjectKind = slices.Insert(order, 3, "groups"), "Group"
		s.expectAbsent(groupKind, "oidc:maps")
	}
	s.expectField("RoleBinding", p+"/"+p+"-admin", "subjects[*].kind", subjectKind)
	for _, child := range s.children(p) {
		if child.Label(projectLabel) != p {
			s.t.Errorf("%s %s lacks the project's label", child.GetKind(), child.Key())
		}
	}
	writes := s.requestsSince(mark).Writes().On(order...)
	if !slices.IsSortedFunc(writes, func(a, b harness.Request) int {
		return slices.Index(order, a.Resource) - slices.Index(order, b.Resource)
	}) || len(writes) != len(s.children(p)) {
		s.t.Errorf("want one write for each child, in the order %v, got:\n%s", order, writes)
	}

	s.WaitCan("ann", "create", "rolebindings.rbac.authorization.k8s.io", p, p+"-admin")
	s.WaitCan("anybody", "create", "pods", p, "oidc:maps")
	s.WaitCan("di", "list", "pods", p, p+"-reader")
	if s.Can("di", "create", "pods", p, p+"-reader") || s.Can("bob", "create", "rolebindings.rbac.authorization.k8s.io", p, p+"-member") {
		s.t.Error("a level has the rights of the one above it")
	}
}

func levelsComeAndGo(s scene) {
	p := s.project(`admins: [ann], members: [bob], readers: []`)
	s.expectAccess(p, "admin=ann member=bob")

	s.define(p, `members: [], groups: {members: [devs]}, readers: [ann]`)
	s.waitReady(p)
	s.expectAccess(p, "member=@devs reader=ann")
	if s.groups {
		s.expectAbsent(groupKind, p+"-admin")
		s.expectAbsent(groupKind, p+"-member")
	}
}

func accessWaitsForQuota(s scene) {
	p, quota := s.Name("early"), s.Name("late")
	s.define(p, `admins: [ann], groups: {readers: [auditors]}, quota: {quotaName: %s}`, quota)
	s.waitNotReady(p, "QuotaNotFound", quota, "quotaName")
	s.expectAccess(p, "")
	if s.groups {
		s.expectAbsent(groupKind, p+"-admin")
	}

	s.setQuota(quota, tenPods)
	s.waitReady(p)
	s.expectField("ResourceQuota", p+"/default", "spec.hard.pods", "10")
	s.expectAccess(p, "admin=ann reader=@auditors")
}

func serviceAccountsAreBoundDirectly(s scene) {
	const deployer = "system:serviceaccount:ci:deployer"
	p := s.project(`members: [bob, %[1]q], readers: [%[1]q]`, deployer)
	s.expectField(groupKind, p+"-member", "users[*]", "bob")
	s.expectAbsent(groupKind, p+"-reader")
	s.expectAccess(p, "member=bob,"+deployer+" reader="+deployer)
	s.WaitCan(deployer, "create", "pods", p)

	s.define(p, `members: [bob], quota: {quotaName: missing}`)
	s.waitAccess(p, "member=bob")
}

func emptySpec(s scene) {
	p := s.Name("bare")
	s.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}}`, p)
	s.waitReady(p)
	if children := s.children(p); len(children) != 1 || children[0].Label(quotaLabel) != "" {
		s.t.Errorf("want only a namespace, with no quota label, got:\n%s", children)
	}
}

func quotaForms(s scene) {
	small, large := s.quota(tenPods), s.quota(`resourceQuota: {hard: {pods: 50, services: 5}}`)
	p := s.project(`quota: {quotaName: %s}`, small)
	for _, step := range []struct {
		spec, label, hard string
		limitRange        bool
	}{
		{`quota: {quotaName: ` + small + `, overrides: {pods: 11, secrets: "3"}}`, small, `{"pods":"11","secrets":"3"}`, true},
		{`quota: {quotaName: ` + large + `, overrides: {pods: 11}}`, large, `{"pods":"11","services":"5"}`, false},
		{`quota: {quotaName: ` + large + `}`, large, `{"pods":"50","services":"5"}`, false},
		{`quota: {quotaDefinition: {` + tenPods + `}}`, "", `{"pods":"10"}`, true},
		{`quota: {quotaDefinition: {limitRange: {limits: [{type: Pod, max: {cpu: 1}}]}}}`, "", "", true},
		{``, "", "", false},
	} {
		s.define(p, `description: Maps, %s`, step.spec)
		s.waitReady(p)
		var hard string
		if live, found := s.lookUp("ResourceQuota", p+"/default"); found {
			hard = live.Field("spec.hard")
		}
		label, limitRange := s.Get("Namespace", p).Label(quotaLabel), s.Exists("LimitRange", p+"/default")
		if label != step.label || hard != step.hard || limitRange != step.limitRange {
			s.t.Errorf("got label %q, hard %s and LimitRange %t, want %+v", label, hard, limitRange, step)
		}
	}
}

func textStaysText(s scene) {
	const text = "Zoë's \"maps\": ${x}\n---\n# 100%"
	p := s.Name(strings.Repeat("n", 57)) // the longest name there is
	s.define(p, `description: %[1]q, namespaceAnnotations: {note: %[1]q, empty: ""}, namespaceLabels: {"on": "no", empty: ""},
		admins: ["007", "CN=Zoë Li,O=Maps", "null"]`, text)
	s.waitReady(p)
	namespace := s.Get("Namespace", p)
	_, hasEmpty := namespace.GetLabels()["empty"]
	if namespace.Annotation("openshift.io/display-name") != strings.ReplaceAll(text, "\n", " ") || namespace.Annotation("note") != text || namespace.Label("on") != "no" || !hasEmpty {
		s.t.Errorf("the text changed on its way:\n%s", namespace)
	}
	s.expectAccess(p, "admin=007,CN=Zoë Li,O=Maps,null")
}

func accessWaitsForLimits(s scene) {
	p := s.Name("project")
	lift := s.refuse("limitranges", p)
	s.define(p, `admins: [ann], quota: {quotaDefinition: {%s}}`, tenPods)
	s.waitNotReady(p, "ApplyFailed", "LimitRange", "frozen by policy")
	s.expectAccess(p, "")
	if event := s.WaitEvent(definitionKind, p, "ApplyFailed"); event.Type != "Warning" {
		s.t.Errorf("want a Warning, got %+v", event)
	}

	lift()
	s.waitReady(p)
	s.expectAccess(p, "admin=ann")
}
