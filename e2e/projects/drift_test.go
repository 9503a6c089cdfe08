package projects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"knockon.dev/knockon/e2e/harness"
)

func TestDriftIsRepaired(t *testing.T) {
	const stripLabel = `metadata: {labels: {knockon.dev/project: null}}`
	// PROJECT stands for the project's name. No patch means a delete.
	drifts := []struct{ name, kind, key, patch string }{
		{"an edited limit", "ResourceQuota", "PROJECT/default", `spec: {hard: {pods: "99"}}`},
		{"an extra hard key", "ResourceQuota", "PROJECT/default", `spec: {hard: {secrets: "1"}}`},
		{"emptied limits", "ResourceQuota", "PROJECT/default", `spec: {hard: null}`},
		{"a ResourceQuota without our label", "ResourceQuota", "PROJECT/default", stripLabel},
		{"a deleted ResourceQuota", "ResourceQuota", "PROJECT/default", ""},
		{"an extra LimitRange entry", "LimitRange", "PROJECT/default", `[{op: add, path: /spec/limits/-, value: {type: Pod, max: {cpu: "1"}}}]`},
		{"an extra key in a LimitRange entry", "LimitRange", "PROJECT/default", `[{op: add, path: /spec/limits/0/max, value: {memory: 1Gi}}]`},
		{"a deleted LimitRange", "LimitRange", "PROJECT/default", ""},
		{"an extra subject", "RoleBinding", "PROJECT/PROJECT-admin", `[{op: add, path: /subjects/-, value: {kind: ServiceAccount, name: default}}]`},
		{"emptied subjects", "RoleBinding", "PROJECT/PROJECT-admin", `subjects: null`},
		{"a binding without our label", "RoleBinding", "PROJECT/PROJECT-admin", stripLabel},
		{"a binding without its owner", "RoleBinding", "PROJECT/PROJECT-admin", `metadata: {ownerReferences: null}`},
		{"a deleted binding", "RoleBinding", "PROJECT/PROJECT-admin", ""},
		{"an edited namespace label", "Namespace", "PROJECT", `metadata: {labels: {team: other, knockon.dev/quota: other}}`},
		{"a namespace without our label", "Namespace", "PROJECT", stripLabel},
		{"a namespace stripped bare", "Namespace", "PROJECT", `metadata: {labels: null, annotations: null}`},
		{"an extra Group user", groupKind, "PROJECT-admin", `users: [ann, extra]`},
		{"emptied Group users", groupKind, "PROJECT-admin", `users: null`},
		{"a Group without our label", groupKind, "PROJECT-admin", stripLabel},
		{"a deleted Group", groupKind, "PROJECT-admin", ""},
	}
	s := withGroups(t)
	p := s.project(`description: Maps, admins: [ann], namespaceLabels: {team: maps}, quota: {quotaName: %s}`, s.quota(tenPods))
	for _, drift := range drifts {
		s.run(drift.name, func(s scene) {
			key := strings.ReplaceAll(drift.key, "PROJECT", p)
			want := content(s.Get(drift.kind, key))
			if drift.patch == "" {
				s.Delete(drift.kind, key)
			} else {
				s.Patch(drift.kind, key, drift.patch)
			}
			s.WaitFor(drift.kind, key, func(o harness.Object) error {
				if diff := cmp.Diff(want, content(o)); diff != "" {
					return fmt.Errorf("not repaired (-want +got):\n%s", diff)
				}
				return nil
			})
			s.waitReady(p)
		})
	}

	s.run("a binding under our name on a level with nobody", func(s scene) {
		s.foreignBinding(p, p+"-reader", "view", "extra")
		s.waitAccess(p, "admin=ann")
	})

	s.run("a label stripped while the operator is down", func(s scene) {
		s.whileDown(func() {
			s.Patch("Namespace", p, stripLabel)
			s.Patch(groupKind, p+"-admin", stripLabel)
		})
		s.WaitField("Namespace", p, `metadata.labels.knockon\.dev/project`, p)
		s.WaitField(groupKind, p+"-admin", `metadata.labels.knockon\.dev/project`, p)
		s.waitReady(p)
	})

	s.run("what leaves the spec leaves the namespace, and what others set stays", func(s scene) {
		p := s.project(`description: Maps, requester: ann, namespaceLabels: {team: maps, tier: gold},
			namespaceAnnotations: {note: a, cost: b}, quota: {quotaDefinition: {resourceQuota: {hard: {pods: 1, secrets: 1}}}}`)
		const theirs = `metadata: {labels: {theirs: x}, annotations: {theirs: x}}`
		s.Patch("Namespace", p, theirs)
		s.Patch("ResourceQuota", p+"/default", theirs)

		s.define(p, `namespaceLabels: {team: maps}, namespaceAnnotations: {cost: c}, quota: {quotaDefinition: {resourceQuota: {hard: {pods: 1}}}}`)
		s.waitReady(p)
		s.expectField("Namespace", p, "metadata.labels",
			fmt.Sprintf(`{"knockon.dev/project":%[1]q,"kubernetes.io/metadata.name":%[1]q,"team":"maps","theirs":"x"}`, p))
		annotations := s.Get("Namespace", p).GetAnnotations()
		delete(annotations, "knockon.dev/managed")
		if diff := cmp.Diff(map[string]string{"cost": "c", "theirs": "x"}, annotations); diff != "" {
			s.t.Errorf("annotations (-want +got):\n%s", diff)
		}
		s.expectField("ResourceQuota", p+"/default", "spec.hard", `{"pods":"1"}`)
		s.expectField("ResourceQuota", p+"/default", "metadata['labels','annotations'].theirs", "x x")
	})
}

// content is what the operator decides of an object.
func content(o harness.Object) map[string]string {
	fields := map[string]string{}
	for _, path := range []string{"metadata.labels", "metadata.annotations", "metadata.ownerReferences", "spec", "roleRef", "subjects", "users"} {
		fields[path] = o.Field(path)
	}
	return fields
}
