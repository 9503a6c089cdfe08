package templates_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTemplatesThatLeadBackToTheirOwnKindAreBounded(t *testing.T) {
	s := newScene(t)
	op := s.start(files{
		"watches.yaml": `
			- {group: templates.example.com, kind: App, templates: app.yaml}
			- {kind: memo.templates.example.com, templates: note.yaml}`,
		"app.yaml": `
			apiVersion: templates.example.com/v1
			kind: Note
			metadata: {name: "${metadata.name}-${item}", annotations: {knockon.dev/for-each: '${["a", "b"]}'}}`,
		"note.yaml": `{apiVersion: templates.example.com/v1, kind: App, metadata: {name: "${metadata.name}-x"}}`,
	})
	s.app("root", `{}`)
	const last = "root-b-x-b-x-b"
	s.WaitFor("Note", s.key(last), hasReady("RecursionLimit", "App "+s.key("root"), "5 generations"))
	op.Settle()
	if apps, notes := len(s.List("App", s.ns)), len(s.List("Note", s.ns)); apps != 1+2+4 || notes != 2+4+8 {
		t.Errorf("there are %d Apps and %d Notes", apps, notes)
	}
}

func TestProjectsThatLeadToMoreProjectsAreBounded(t *testing.T) {
	s := newScene(t)
	root := s.Name("root")
	s.StartOperator("--groups=none", "--config="+files{
		"watches.yaml": fmt.Sprintf(`[{kind: Namespace, selector: %s=yes, templates: t.yaml}]`, root),
		"t.yaml":       fmt.Sprintf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: "${metadata.name}-a"}, spec: {namespaceLabels: {%s: "yes"}}}`, root),
	}.write(t))
	s.project(root, fmt.Sprintf(`{namespaceLabels: {%s: "yes"}}`, root))
	for name := range 5 {
		s.WaitExists("Namespace", root+strings.Repeat("-a", name+1))
		s.DeleteAtEnd("ProjectDefinition", root+strings.Repeat("-a", name+1))
	}
	s.WaitEvent("Namespace", root+"-a-a-a-a-a", "RecursionLimit")
	s.expectAbsent("ProjectDefinition", root+"-a-a-a-a-a-a")
}

func TestAnOwnersRecordOfKindsCostsAFewRequestsHoweverLong(t *testing.T) {
	s := newScene(t)
	op := s.start(appTemplate(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}"}}`))
	var kinds []string
	for i := range 2500 {
		kinds = append(kinds, fmt.Sprintf("Made%d.up%[1]d.example.com", i), fmt.Sprintf("ConfigMap@ns%d", i))
	}
	op.Settle()
	mark := op.Mark()
	s.Createf(`{apiVersion: templates.example.com/v1, kind: App, metadata: {namespace: %s, name: web, annotations: {knockon.dev/child-kinds.knockon: "%s"}}}`,
		s.ns, strings.Join(kinds, ","))
	if record := s.waitReady("web", "Applied").Annotation("knockon.dev/child-kinds.knockon"); record != "ConfigMap" {
		t.Errorf("the record is %.80q", record)
	}
	op.Settle()
	if requests := op.Since(mark).Except("leases"); len(requests) > 20 {
		t.Errorf("want a few requests, got:\n%s", requests)
	}
}
