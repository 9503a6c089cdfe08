package templates_test

import (
	"fmt"
	"testing"
)

const partCRD = "parts.templates.example.com"

func partAt(version string) files {
	return appTemplate(fmt.Sprintf(`{apiVersion: templates.example.com/%s, kind: Part, metadata: {name: part}, spec: "${spec}"}`, version))
}

func TestAChildOutlivesTheVersionThatWroteIt(t *testing.T) {
	s := newScene(t)
	t.Cleanup(func() { s.ApplyFile("testdata/crds.yaml") })
	op := s.start(partAt("v1alpha1"))
	s.app("machine", `{size: 1, colour: red, shape: round}`)
	s.waitReady("machine", "Applied")
	s.Patch("Part.v1alpha1.templates.example.com", s.key("part"), `spec: {theirs: kept}`)
	before := s.Get("Part", s.key("part"))
	s.expectFields(before, map[string]string{`metadata.managedFields[?(@.manager=="knockon")].apiVersion`: "templates.example.com/v1alpha1"})

	t.Log("the version that the template names is no longer served")
	s.Patch("CustomResourceDefinition", partCRD, `[{op: replace, path: /spec/versions/0/served, value: false}]`)
	s.app("machine", `{size: 2, colour: red}`)
	s.waitReady("machine", "KindUnavailable", "Part", "v1alpha1")
	s.expectUntouched(before)

	t.Log("it is removed, and the template moves to the other")
	op.Stop()
	s.Patch("CustomResourceDefinition", partCRD, `[{op: remove, path: /spec/versions/0}]`)
	op.Restart(s.flags(partAt("v1"))...)
	s.waitReady("machine", "Applied")
	s.expectFields(s.Get("Part", before.Key()), map[string]string{
		"spec":         `{"colour":"red","size":2,"theirs":"kept"}`,
		"metadata.uid": string(before.GetUID()),
	})
	op.Settle()
	op.ExpectNoWrites(op.Mark())
}

func TestDriftIsRepairedThoughAnotherWritersVersionIsRemoved(t *testing.T) {
	s := newScene(t)
	t.Cleanup(func() { s.ApplyFile("testdata/crds.yaml") })
	op := s.start(partAt("v1"))
	s.app("machine", `{size: 1}`)
	s.waitReady("machine", "Applied")
	s.Patch("Part.v1alpha1.templates.example.com", s.key("part"), `spec: {theirs: kept}`)
	op.Settle()

	s.Patch("CustomResourceDefinition", partCRD, `[{op: remove, path: /spec/versions/0}]`)
	s.Patch("Part", s.key("part"), `spec: {size: 9}`)
	s.WaitField("Part", s.key("part"), "spec", `{"size":1,"theirs":"kept"}`)
}
