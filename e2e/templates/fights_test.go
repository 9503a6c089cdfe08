package templates_test

import (
	"fmt"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"knockon.dev/knockon/e2e/harness"
)

func (s scene) fleet(name, spec string) {
	s.t.Helper()
	s.Applyf(`{apiVersion: templates.example.com/v1, kind: Fleet, metadata: {name: %s}, spec: %s}`, name, spec)
}

func fleetTemplate(text string) files {
	return files{"watches.yaml": `[{group: templates.example.com, kind: Fleet, templates: t.yaml}]`, "t.yaml": text}
}

// expectRest fails if the operator writes once it has settled, or after a restart.
func expectRest(op *harness.Operator) {
	op.Settle()
	mark := op.Mark()
	op.Restart()
	op.ExpectNoWrites(mark)
}

func TestTheTemplatesOfANamespaceDoNotFightItsProject(t *testing.T) {
	s := newScene(t)
	label, bare, limited := s.Name("baseline"), s.Name("bare"), s.Name("limited")
	op := s.StartOperator("--groups=none", "--config="+files{
		"watches.yaml": fmt.Sprintf(`[{kind: Namespace, selector: %s=yes, templates: t.yaml}]`, label),
		"t.yaml": `
			{apiVersion: v1, kind: ConfigMap, metadata: {name: baseline, namespace: "${metadata.name}"}}
			---
			{apiVersion: v1, kind: ResourceQuota, metadata: {name: default, namespace: "${metadata.name}"}, spec: {hard: {pods: 3}}}`,
	}.write(t))
	for _, name := range []string{bare, limited} {
		s.project(name, fmt.Sprintf(`{namespaceLabels: {%s: "yes"}}`, label))
		s.WaitExists("ConfigMap", name+"/baseline")
		s.WaitField("ResourceQuota", name+"/default", "status.hard.pods", "3")
	}
	s.Patch("ProjectDefinition", limited, `spec: {quota: {overrides: {pods: 7}}}`)
	s.WaitFor("ProjectDefinition", limited, hasReady("Provisioned"))
	s.WaitEvent("Namespace", limited, "Conflict")
	s.WaitField("ResourceQuota", limited+"/default", "status.hard.pods", "7")

	s.Patchf("ProjectDefinition", limited, `spec: {namespaceLabels: {%s: null}}`, label) // or its Conflict is told again
	s.WaitFor("ProjectDefinition", limited, hasReady("Provisioned"))
	expectRest(op)
	s.WaitFor("ProjectDefinition", bare, hasReady("Provisioned"))
}

func TestAnAggregatedRoleKeepsTheRulesThatItGathers(t *testing.T) {
	s := newScene(t)
	name := s.Name("gathering")
	s.Createf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s-part, labels: {part-of: %[1]s}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`, name)
	op := s.StartOperatorWith(harness.OperatorOptions{
		Flags: []string{"--projects=false", "--config=" + fleetTemplate(`
			apiVersion: rbac.authorization.k8s.io/v1
			kind: ClusterRole
			metadata: {name: "${metadata.name}"}
			aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: "${metadata.name}"}}]}
			rules: []`).write(t)},
		EditRules: func(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
			return append(rules, rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles"}, Verbs: []string{"escalate"}})
		},
	})
	s.fleet(name, `{}`)
	s.WaitField("ClusterRole", name, "rules[*].resources[*]", "pods")
	s.DeleteAtEnd("ClusterRole", name)
	s.WaitFor("Fleet", name, hasReady("Applied"))
	expectRest(op)
}

func TestWhatOthersFillInIsLeftToThem(t *testing.T) {
	s := newScene(t)
	class := s.Name("growing")
	s.Createf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: example.com/disk, allowVolumeExpansion: true}`, class)
	op := s.start(appTemplate(fmt.Sprintf(`
		apiVersion: v1
		kind: ServiceAccount
		metadata: {name: "${metadata.name}"}
		imagePullSecrets: '${spec.pull.map(name, {"name": name})}'
		secrets: [{name: ours}]
		---
		apiVersion: v1
		kind: PersistentVolumeClaim
		metadata: {name: "${metadata.name}"}
		spec: {storageClassName: %s, volumeName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: "${spec.size}"}}}`, class)))
	s.app("web", `{pull: [registry], size: 1Gi}`)
	s.waitReady("web", "Progressing", "not bound")
	web := s.key("web")

	s.run("a claim grows once it is bound", func(s scene) {
		s.Patch("PersistentVolumeClaim", web, `spec: {volumeName: disk}`)
		s.PatchStatus("PersistentVolumeClaim", web, `status: {phase: Bound, capacity: {storage: 1Gi}}`)
		s.waitReady("web", "Applied")
		s.Patch("App", web, `spec: {size: 2Gi}`)
		s.waitReady("web", "Applied")
		s.expectFields(s.Get("PersistentVolumeClaim", web), map[string]string{"spec.resources.requests.storage": "2Gi", "spec.volumeName": "disk"})
	})

	s.run("an account keeps others' secrets, while ours come and go", func(s scene) {
		op.Settle()
		mark := op.Mark()
		s.Patch("ServiceAccount", web, `[{op: add, path: /imagePullSecrets/-, value: {name: theirs}}, {op: add, path: /secrets/-, value: {name: theirs}}]`)
		op.ExpectNoWrites(mark)

		s.Patch("App", web, `spec: {pull: [mirror]}`)
		s.WaitField("ServiceAccount", web, "imagePullSecrets[*].name", "theirs mirror")
		s.Patch("ServiceAccount", web, `imagePullSecrets: [{name: theirs}]`)
		s.WaitField("ServiceAccount", web, "imagePullSecrets[*].name", "theirs mirror")
		s.Patch("App", web, `spec: {pull: []}`)
		s.WaitField("ServiceAccount", web, "imagePullSecrets[*].name", "theirs")
		s.expectFields(s.Get("ServiceAccount", web), map[string]string{"secrets[*].name": "ours theirs"})
	})
	expectRest(op)
}

func TestAChildThatKeepsBeingChangedBackIsContested(t *testing.T) {
	s := newScene(t)
	op := s.start(appTemplate(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}"}, data: {colour: "${spec.colour}"}}`))
	s.app("web", `{colour: red}`)
	s.waitReady("web", "Applied")
	undo := func() {
		s.Succeeds(s.Kubectl("patch", "configmap", "web", "-n", s.ns, "--field-manager=painter", "-p", `{"data": {"colour": "green"}}`))
	}
	for range 5 {
		undo()
		s.WaitField("ConfigMap", s.key("web"), "data.colour", "red")
	}
	s.waitReady("web", "Applied")
	undo()
	s.waitReady("web", "Contested", "data.colour", `"painter"`, "ConfigMap "+s.key("web"))
	s.WaitEvent("App", s.key("web"), "Contested")
	op.WaitLog("Contested", "painter")

	s.app("web", `{colour: blue}`)
	s.waitReady("web", "Applied")
	s.expectFields(s.Get("ConfigMap", s.key("web")), map[string]string{"data.colour": "blue"})
}

func TestAChildInATerminatingNamespaceIsReported(t *testing.T) {
	s := newScene(t)
	stuck, old, late := s.Namespace("stuck"), s.Name("old"), s.Name("late")
	s.Createf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: slow, finalizers: [example.com/slow]}}`, stuck)
	op := s.StartOperator("--projects=false", "--config="+fleetTemplate(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}", namespace: "${spec.namespace}"}}`).write(t))
	s.fleet(old, `{namespace: `+stuck+`}`)
	s.WaitFor("Fleet", old, hasReady("Applied"))
	s.Delete("Namespace", stuck)
	s.fleet(late, `{namespace: `+stuck+`}`)
	for _, name := range []string{late, old} {
		s.WaitFor("Fleet", name, hasReady("ApplyFailed", stuck, "Terminating"))
		s.WaitEvent("Fleet", name, "ApplyFailed")
		op.WaitLog(name, "Terminating")
	}
}
