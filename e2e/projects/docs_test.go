package projects

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// TestTheManual follows docs/projects.md from top to bottom.
func TestTheManual(t *testing.T) {
	s := withoutGroups(t)
	page, err := os.ReadFile(filepath.Join(s.Cluster.Root(), "docs", "projects.md"))
	s.Must(err)
	s.Create(`
		{apiVersion: v1, kind: Namespace, metadata: {name: billing}}
		---
		{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: billing, name: compute}, spec: {hard: {pods: 1}}}`)
	s.foreignBinding("billing", "owners", "admin", "user3")

	blocks, dir := harness.Blocks(string(page)), t.TempDir()
	s.Must(os.WriteFile(filepath.Join(dir, "atlas.yaml"), []byte(blocks[0].Text), 0o600))
	for i, block := range blocks[1:] {
		switch language, text := block.Language, block.Text; language {
		case "console":
			s.replay(dir, text)
		case "yaml":
			s.Apply(text)
		default:
			t.Fatalf("nothing here tests a block of %s", language)
		}
		if i == 0 {
			s.DeleteAtEnd(quotaKind, "small")
			s.DeleteAtEnd(definitionKind, "atlas")
		}
	}

	s.waitReady("preview-42")
	s.expectAccess("preview-42", "member=@oidc:maps")
	s.WaitGone("ResourceQuota", "billing/compute")
	s.WaitGone("RoleBinding", "billing/owners")
	s.expectField("ResourceQuota", "billing/default", "spec.hard", `{"pods":"30","requests.cpu":"4"}`)
	s.expectAccess("billing", "admin=user3")
}

// replay runs each "$ command" of a transcript, and expects the lines that follow it.
func (s scene) replay(dir, transcript string) {
	s.t.Helper()
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		cmd := s.Command("sh", "-c", command)
		cmd.Dir = dir
		if got := s.Succeeds(s.Run(cmd)); strings.TrimSpace(got) != strings.TrimSpace(want) {
			s.t.Errorf("%s printed:\n%s\nthe page says:\n%s", command, got, want)
		}
	}
}

func TestTheExamples(t *testing.T) {
	s := withoutGroups(t)
	files, err := filepath.Glob(filepath.Join(s.Cluster.Root(), "manifests", "examples", "projects", "*.yaml"))
	s.Must(err)
	for _, file := range files {
		s.ApplyFile(file)
	}
	for p, cpu := range map[string]string{"atlas": "2", "beacon": "2", "compass": "4"} {
		s.waitReady(p)
		s.expectField("ResourceQuota", p+"/default", `spec.hard.requests\.cpu`, cpu)
	}
	s.waitUpdated("small", 3)
}
