package restarts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

const checkout = "../.."

// TestThePage follows docs/restarts.md from top to bottom, block by block.
func TestThePage(t *testing.T) {
	h := harness.New(t)
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(checkout, path))
		h.Must(err)
		return string(text)
	}
	blocks := harness.Blocks(read("docs/restarts.md"))
	// next returns what follows the prefix in the next block.
	next := func(prefix string) string {
		t.Helper()
		if len(blocks) == 0 || !strings.HasPrefix(blocks[0].Text, prefix) {
			t.Fatalf("want a block that begins with %q, among %q", prefix, blocks)
		}
		text := strings.TrimPrefix(blocks[0].Text, prefix)
		blocks = blocks[1:]
		return text
	}

	root, err := filepath.Abs(checkout)
	h.Must(err)
	dir := t.TempDir()
	h.Must(os.Symlink(filepath.Join(root, "manifests"), filepath.Join(dir, "manifests")))
	shell := func(script string) string {
		t.Helper()
		cmd := h.Command("sh", "-ec", script)
		cmd.Dir = dir
		return h.Succeeds(h.Run(cmd))
	}

	op := h.StartOperator(strings.Fields(next("knockon run"))...)
	api := (&site{T: h, t: t, op: op, namespace: "default"}).app("api")
	h.Must(os.WriteFile(filepath.Join(dir, "api.yaml"), []byte(next("# api.yaml")), 0o600))
	shell(next(""))
	h.DeleteAtEnd("ConfigMap", "default/settings")
	h.DeleteAtEnd("Deployment", api.key)
	api.waitRecord("Deployment", "")
	api.replicaSets()
	shell(next(""))
	api.wantRollouts(1)
	api.waitEvent("Normal", "Restarted")
	command, want, _ := strings.Cut(next("$ "), "\n")
	if got := shell(command); !strings.Contains(squeeze(got), squeeze(want)) {
		t.Errorf("%s printed:\n%s\nwant a line with: %s", command, got, want)
	}

	if shown := next("# watches.yaml\n"); shown != read("manifests/examples/restarts/watches.yaml") {
		t.Errorf("the page shows another watches file than the example:\n%s", shown)
	}
	shell(next(""))
	h.DeleteAtEnd("CustomResourceDefinition", "gateways.llm.example.com")
	h.DeleteAtEnd("Namespace", "platform")
	h.DeleteAtEnd("Namespace", "chat")
	op.Restart(strings.Fields(strings.ReplaceAll(next("knockon run"), "manifests/", root+"/manifests/"))...)
	gateway := (&site{T: h, t: t, op: op, namespace: "chat"}).app("gateway")
	gateway.waitRecord("Deployment", "")
	gateway.wantRollouts(0)
	for i, command := range strings.Split(strings.TrimSpace(next("")), "\n") {
		shell(command)
		gateway.wantRollouts(i + 1)
	}

	if len(blocks) > 0 {
		t.Errorf("blocks that were not followed: %q", blocks)
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }
