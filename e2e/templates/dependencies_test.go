package templates_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func TestChildrenFollowWhatTheirExpressionsRead(t *testing.T) {
	s := newScene(t)
	op := s.start(files{
		"watches.yaml": `
			- group: templates.example.com
			  kind: App
			  dependsOn:
			    - {kind: ConfigMap, name: "${spec.settings}", as: settings}
			    - {kind: Note.templates.example.com, selector: {matchLabels: {for: "${metadata.name}"}}, as: notes, optional: true}
			    - {kind: Secret, name: "${spec.?secret}", as: secret, optional: true}
			  templates: app.yaml`,
		"app.yaml": `
			apiVersion: v1
			kind: ConfigMap
			metadata: {name: "${metadata.name}"}
			data:
			  colour: ${settings.data.colour}
			  notes: ${notes.map(n, n.spec.text).join(",")}
			---
			apiVersion: v1
			kind: Secret
			metadata:
			  name: ${metadata.name}
			  annotations: {knockon.dev/when: "${has(spec.secret)}"}
			data:
			  token: ${secret.data.token}
			  lookup: '${spec.?mistake.orValue("") == "render" ? {"a": "b"}[secret.data.token] : ""}'
			  plain: '${spec.?mistake.orValue("") == "apply" ? "*" + secret.data.token : ""}'
			immutable: '${spec.?mistake.orValue("") == "type" ? secret.data.token : dyn(false)}'`,
	})

	s.run("a missing dependency holds the children back, and a lost one removes nothing", func(s scene) {
		s.app("early", `{settings: late}`)
		s.waitReady("early", "DependencyNotReady", "ConfigMap", "late")
		s.expectAbsent("ConfigMap", s.key("early"))

		s.configMap("late", `{colour: red}`)
		s.waitReady("early", "Applied")
		child := s.WaitField("ConfigMap", s.key("early"), "data.colour", "red")

		s.Delete("ConfigMap", s.key("late"))
		s.waitReady("early", "DependencyNotReady", "late")
		s.expectUntouched(child)

		// Deleting needs no render.
		s.Delete("App", s.key("early"))
		s.WaitGone("App", s.key("early"))
		s.WaitGone("ConfigMap", child.Key())
	})

	s.run("only a field that an expression reads wakes the owner", func(s scene) {
		s.configMap("theme", `{colour: red, font: serif}`)
		s.Applyf(`{apiVersion: templates.example.com/v1, kind: Note, metadata: {namespace: %s, name: a, labels: {for: picky}}, spec: {text: one}}`, s.ns)
		s.app("picky", `{settings: theme}`)
		s.waitReady("picky", "Applied")
		s.WaitField("ConfigMap", s.key("picky"), "data.notes", "one")
		op.Settle()

		before := op.Metrics().Sum("knockon_reconciles_total")
		s.Patch("ConfigMap", s.key("theme"), `{metadata: {labels: {a: b}}, data: {font: sans}}`)
		s.Patch("Note", s.key("a"), `spec: {author: user1}`)
		op.Settle()
		if woken := op.Metrics().Sum("knockon_reconciles_total") - before; woken != 0 {
			s.t.Errorf("fields that nothing reads caused %v reconciles", woken)
		}

		s.Patch("ConfigMap", s.key("theme"), `data: {colour: blue}`)
		s.WaitField("ConfigMap", s.key("picky"), "data.colour", "blue")
		s.Patch("Note", s.key("a"), `spec: {text: two}`)
		s.WaitField("ConfigMap", s.key("picky"), "data.notes", "two")
		s.Patch("Note", s.key("a"), `metadata: {labels: null}`)
		s.WaitField("ConfigMap", s.key("picky"), "data.notes", "")
	})

	s.run("a Secret's value reaches the child and no message", func(s scene) {
		const canary = "canary-in-a-secret"
		encoded := base64.StdEncoding.EncodeToString([]byte(canary))
		s.configMap("plain", `{colour: red}`)
		s.Applyf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: source}, data: {token: %s}}`, s.ns, encoded)
		s.app("careful", `{settings: plain, secret: source}`)
		s.WaitField("Secret", s.key("careful"), "data.token", encoded)

		var said strings.Builder
		for _, c := range []struct{ mistake, reason string }{{"render", "RenderFailed"}, {"apply", "ApplyFailed"}, {"type", "ApplyFailed"}} {
			s.app("careful", `{settings: plain, secret: source, mistake: `+c.mistake+`}`)
			fmt.Fprintln(&said, s.waitReady("careful", c.reason))
			s.WaitEvent("App", s.key("careful"), c.reason)
		}
		fmt.Fprintln(&said, s.Events("App", s.key("careful")), s.Get("Secret", s.key("careful")).Field("metadata"), op.Logs(), op.Metrics().Text)
		for line := range strings.Lines(said.String()) {
			if strings.Contains(line, canary) || strings.Contains(line, encoded) {
				s.t.Errorf("the value shows in: %s", line)
			}
		}
	})
}
