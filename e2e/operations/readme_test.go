package operations_test

import (
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// commandsAfter returns the lines of the first shell block that follows some words of a page.
func commandsAfter(t *testing.T, page, words string) []string {
	t.Helper()
	_, rest, _ := strings.Cut(page, words)
	blocks := harness.Blocks(rest)
	if len(blocks) == 0 || blocks[0].Language != "sh" {
		t.Fatalf("no shell block follows %q", words)
	}
	return strings.Split(strings.TrimSpace(blocks[0].Text), "\n")
}

func TestTheReadmeGetsANewcomerRunning(t *testing.T) {
	h := harness.New(t)
	readme := readFile(h, "README.md")
	t.Chdir(h.Cluster.Root())
	t.Setenv("KNOCKON_BINARY", h.Binary())
	t.Setenv("ARGS", "--metrics-bind-address=0 --health-probe-bind-address=0")

	setup := commandsAfter(t, readme, "Against the cluster of your current kubeconfig")
	h.Succeeds(h.Run(h.Command("sh", "-ec", setup[0])))
	h.Succeeds(h.Kubectl("wait", "--for=condition=Established", "crd/projectdefinitions.knockon.dev", "crd/projectquotas.knockon.dev"))
	h.Background(h.Command("sh", "-ec", "exec "+setup[1]))

	var last string
	for _, command := range commandsAfter(t, readme, "in another terminal") {
		last = h.Succeeds(h.Run(h.Command("sh", "-ec", command)))
	}
	h.DeleteAtEnd("ProjectQuota", "small")
	for _, project := range []string{"atlas", "beacon", "compass"} {
		h.DeleteAtEnd("ProjectDefinition", project)
		if pods := h.Get("ResourceQuota", project+"/default").Field("spec.hard.pods"); pods != "30" {
			t.Errorf("once the quota is Ready, %s may have %s pods, want 30", project, pods)
		}
	}
	if !strings.Contains(last, "default") {
		t.Errorf("the last command printed %q", last)
	}
}
