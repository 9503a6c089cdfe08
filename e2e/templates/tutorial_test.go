package templates_test

import (
	"regexp"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

var podSuffix = regexp.MustCompile(`(?m)-\w+-\w{5}$`)

// Each line of an sh block must succeed, and a text block is the output of the line before it.
func TestTheTutorialRunsCommandByCommand(t *testing.T) {
	h := harness.New(t)
	if h.Cluster.Local() {
		h.RunKubelet("tutorial")
	}
	// The page leaves the ports at their defaults, which may be taken here.
	env := []string{"KNOCKON_BINARY=" + h.Binary(), "ARGS=--metrics-bind-address=0 --health-probe-bind-address=0"}

	var printed string
	for _, block := range readPage(t, "tutorial.md") {
		if block.Language == "text" && podSuffix.ReplaceAllString(printed, "") != podSuffix.ReplaceAllString(block.Text, "") {
			t.Fatalf("the page shows:\n%s\nthe command printed:\n%s", block.Text, printed)
		}
		if block.Language != "sh" {
			continue
		}
		for line := range strings.Lines(block.Text) {
			t.Log(strings.TrimSpace(line))
			cmd := h.Command("sh", "-c", line)
			cmd.Dir, cmd.Env = root, append(cmd.Env, env...)
			if strings.Contains(line, "make run") {
				h.Background(cmd)
				wakeGarbageCollector(t, h)
				continue
			}
			result := h.Run(cmd)
			printed = h.Succeeds(result) + result.Stderr
		}
	}
}
