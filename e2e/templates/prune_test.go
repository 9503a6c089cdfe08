package templates_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestWhenAndForEachChooseTheChildren(t *testing.T) {
	s := newScene(t)
	s.start(appTemplate(`
		apiVersion: v1
		kind: ConfigMap
		metadata:
		  name: ${metadata.name}-${item.name}
		  annotations:
		    knockon.dev/for-each: ${spec.shards}
		    knockon.dev/when: ${item.?enabled.orValue(true)}`))

	s.app("other", `{shards: [{name: a}]}`)
	s.app("db", `{shards: [{name: a}, {name: b}, {name: c, enabled: false}]}`)
	s.waitConfigMaps("db-", "db-a", "db-b")
	kept := s.Get("ConfigMap", s.key("db-b"))
	s.expectFields(kept, map[string]string{`metadata.annotations.knockon\.dev/when`: "", `metadata.annotations.knockon\.dev/for-each`: ""})

	s.app("db", `{shards: [{name: c}, {name: b}]}`)
	s.waitConfigMaps("db-", "db-b", "db-c")
	s.expectUntouched(kept)

	// A copy has the child's labels and owner, but Knockon did not make it.
	copied := harness.Object{Unstructured: kept.DeepCopy()}
	copied.Object["metadata"] = map[string]any{"namespace": s.ns, "name": "db-copy"}
	copied.SetLabels(kept.GetLabels())
	copied.SetOwnerReferences(kept.GetOwnerReferences())
	s.Create(copied.String())

	// This also wipes what Knockon has noted on the owner.
	replace := s.Command("kubectl", "replace", "-f", "-")
	replace.Stdin = strings.NewReader(`{"apiVersion": "templates.example.com/v1", "kind": "App",
		"metadata": {"namespace": "` + s.ns + `", "name": "db"}, "spec": {"shards": []}}`)
	s.Succeeds(s.Run(replace))
	s.waitReady("db", "Applied")
	s.waitConfigMaps("db-", "db-copy")
	s.waitConfigMaps("other-", "other-a")
}

func TestAChildDroppedFromTheTemplatesIsPrunedAfterARestart(t *testing.T) {
	const (
		kept    = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web-kept}}\n---\n"
		dropped = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web-dropped}}\n---\n"
		account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}\n---\n"
		service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n"
	)
	s := newScene(t)
	op := s.start(appTemplate(kept + dropped + account + service))
	s.app("web", `{}`)
	s.waitReady("web", "Applied")

	t.Log("knockon manifests finds the dropped kind on the owner, and keeps the rights to prune it")
	op.Restart(s.flags(appTemplate(kept + account))...)
	s.WaitGone("Service", s.key("web"))
	s.waitConfigMaps("web-", "web-kept")
	s.waitReady("web", "Applied")

	t.Log("without those rights, the owner names the rule to add")
	op.Options.EditRules = harness.Forbid("serviceaccounts")
	op.Restart(s.flags(appTemplate(kept))...)
	s.waitReady("web", "PruneFailed", "serviceaccounts", "list", "delete", "--prune-kind")
	s.Get("ServiceAccount", s.key("web"))
	if verbsOn(op.Install.Objects, "services") != nil {
		t.Error("the rights on Services outlive the last Service")
	}

	t.Log("given the rule, the running operator finishes")
	op.Options.EditRules = nil
	s.Install(op.Options)
	s.WaitGone("ServiceAccount", s.key("web"))
	s.waitReady("web", "Applied")
	s.Get("ServiceAccount", s.key("default"))
}

// verbsOn returns what the roles among objects allow on a resource.
func verbsOn(objects []harness.Object, resource string) (verbs []string) {
	for _, object := range objects {
		for i := range object.Fields("rules[*]") {
			if rule := fmt.Sprintf("rules[%d]", i); slices.Contains(object.Fields(rule+".resources[*]"), resource) {
				verbs = append(verbs, object.Fields(rule+".verbs[*]")...)
			}
		}
	}
	return verbs
}

func TestEntriesForOneKindAddUp(t *testing.T) {
	s := newScene(t)
	s.start(files{
		"watches.yaml": `
			- {group: templates.example.com, kind: App, selector: {matchExpressions: [{key: managed, operator: Exists}]}, templates: base.yaml}
			- {group: templates.example.com, kind: App, selector: {matchLabels: {tier: gold}}, templates: gold.yaml}`,
		"base.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}-base"}}`,
		"gold.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}-gold"}}`,
	})
	s.app("ignored", `{}`)
	ignored := s.Get("App", s.key("ignored"))
	s.app("shop", `{}`)
	s.Patch("App", s.key("shop"), `metadata: {labels: {managed: "true", tier: gold}}`)
	s.waitConfigMaps("shop-", "shop-base", "shop-gold")
	s.Patch("App", s.key("shop"), `metadata: {labels: {tier: null}}`)
	s.waitConfigMaps("shop-", "shop-base")
	s.expectUntouched(ignored)
}

func TestAChildIsPrunedFromANamespaceThatHasLeftTheTemplates(t *testing.T) {
	s := newScene(t)
	flags := func(namespace string) []string {
		return []string{"--projects=false", "--prune-kind=ConfigMap", "--config=" + files{
			"watches.yaml": fmt.Sprintf(`[{kind: Namespace, name: %s, vars: {to: %s}, templates: note.yaml}]`, s.ns, namespace),
			"note.yaml":    `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: "${vars.to}", name: note}}`,
		}.write(t)}
	}
	op := s.StartOperator(flags(s.ns)...)
	s.WaitExists("ConfigMap", s.key("note"))

	elsewhere := s.Namespace("elsewhere")
	op.Restart(flags(elsewhere)...)
	s.WaitExists("ConfigMap", elsewhere+"/note")
	s.WaitGone("ConfigMap", s.key("note"))
	s.WaitField("Namespace", s.ns, `metadata.annotations.knockon\.dev/child-kinds\.knockon`, "ConfigMap@"+elsewhere)
	op.Settle()
	mark := op.Mark()
	op.Restart()
	op.ExpectNoWrites(mark)
}

func TestAReplacedChildKeepsOthersLabelsAndLosesItsOwnOldOnes(t *testing.T) {
	s := newScene(t)
	op := s.start(appTemplate(`
		apiVersion: v1
		kind: ResourceQuota
		metadata: {name: scoped, labels: "${spec.labels}"}
		spec: {hard: {pods: "1"}, scopes: ["${spec.scope}"]}`))
	s.app("web", `{scope: Terminating, labels: {old: "1"}}`)
	s.waitReady("web", "Applied")
	s.Patch("ResourceQuota", s.key("scoped"), `metadata: {labels: {theirs: "1"}}`)
	op.Settle()

	s.app("web", `{scope: NotTerminating, labels: {new: "1"}}`)
	s.waitReady("web", "Applied")
	op.Settle()
	s.expectFields(s.Get("ResourceQuota", s.key("scoped")), map[string]string{
		"spec.scopes[*]": "NotTerminating", "metadata.labels.theirs": "1", "metadata.labels.new": "1", "metadata.labels.old": "",
	})
}
