package templates_test

import (
	"fmt"
	"testing"
)

func TestATenantsTextStaysTextAndInItsNamespace(t *testing.T) {
	s := newScene(t)
	// Not confined: the operator has the rights to write elsewhere, and must not use them.
	op := s.StartOperator("--projects=false", "--config="+files{
		"watches.yaml": `
			- group: templates.example.com
			  kind: App
			  defaults: {text: plain}
			  dependsOn: [{kind: ConfigMap, name: "${spec.?source}", as: source, optional: true}]
			  templates: app.yaml
			- {group: templates.example.com, kind: Fleet, templates: fleet.yaml}`,
		"app.yaml": `
			apiVersion: v1
			kind: ConfigMap
			metadata:
			  name: ${metadata.name}
			  namespace: ${spec.?namespace}
			data:
			  whole: ${spec.text}
			  inside: <${spec.text}>
			  literal: $${spec.text}
			  copied: ${source.?data.?text}
			---
			apiVersion: v1
			kind: Namespace
			metadata:
			  name: ${metadata.namespace}-more
			  annotations: {knockon.dev/when: "${has(spec.more)}"}`,
		"fleet.yaml": `
			apiVersion: v1
			kind: ConfigMap
			metadata:
			  name: ${metadata.name}
			  namespace: ${item}
			  annotations: {knockon.dev/for-each: "${spec.namespaces}"}
			---
			apiVersion: scheduling.k8s.io/v1
			kind: PriorityClass
			metadata: {name: "${metadata.name}"}
			value: 1`,
	}.write(t))
	elsewhere := s
	elsewhere.ns = s.Namespace("elsewhere")
	elsewhere.configMap("private", `{text: private}`)
	mark := op.Mark()

	s.run("text arrives as it was written", func(s scene) {
		for _, text := range []string{`say "hi" and 'bye'`, "a\n---\nkind: Namespace\n", "${metadata.uid} $${x}", "007", "null", "a: b # c\r\n\t☃"} {
			s.app("text", fmt.Sprintf(`{text: %q}`, text))
			s.waitReady("text", "Applied")
			s.expectFields(s.Get("ConfigMap", s.key("text")), map[string]string{
				"data.whole": text, "data.inside": "<" + text + ">", "data.literal": "${spec.text}",
			})
		}
	})

	s.run("a child in another namespace is refused", func(s scene) {
		s.app("moved", `{namespace: `+elsewhere.ns+`}`)
		s.waitReady("moved", "RenderFailed", "namespace")
	})

	s.run("a cluster-scoped child is refused", func(s scene) {
		s.app("more", `{more: true}`)
		s.waitReady("more", "RenderFailed", "Namespace")
		s.expectAbsent("Namespace", s.ns+"-more")
		s.expectAbsent("ConfigMap", s.key("more"))
	})

	s.run("the name of a dependency reaches no other namespace", func(s scene) {
		s.app("reader", `{source: private}`)
		s.waitReady("reader", "Applied")
		s.expectFields(s.Get("ConfigMap", s.key("reader")), map[string]string{"data.copied": ""})
		for _, name := range []string{elsewhere.key("private"), "../../" + elsewhere.ns + "/configmaps/private"} {
			s.app("reader", fmt.Sprintf(`{source: %q}`, name))
			s.waitReady("reader", "RenderFailed", "not a valid name")
		}
	})

	if requests := op.Since(mark).In(elsewhere.ns); len(requests) > 0 {
		t.Errorf("want no request in the other namespace, got:\n%s", requests)
	}

	s.run("a cluster-scoped owner has children anywhere", func(s scene) {
		name := s.Name("fleet")
		s.Applyf(`{apiVersion: templates.example.com/v1, kind: Fleet, metadata: {name: %s}, spec: {namespaces: [%s, %s]}}`, name, s.ns, elsewhere.ns)
		s.WaitFor("Fleet", name, hasReady("Applied"))
		s.Get("PriorityClass", name)
		s.Get("ConfigMap", elsewhere.key(name))

		s.Patchf("Fleet", name, `spec: {namespaces: [%s]}`, s.ns)
		s.WaitGone("ConfigMap", elsewhere.key(name))
		s.Delete("Fleet", name)
		s.WaitGone("PriorityClass", name)
		s.WaitGone("ConfigMap", s.key(name))
	})
}
