package commands

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// blocks returns a page's fenced blocks by their names or, for a session, by its command.
func blocks(t *testing.T, page string) map[string]string {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	found := map[string]string{}
	for _, block := range harness.Blocks(string(text)) {
		if command, output, _ := strings.Cut(block.Text, "\n"); strings.HasPrefix(command, "$ ") {
			found[command[2:]] = output
		} else {
			found[block.Name] = block.Text
		}
	}
	return found
}

func TestThePagesShowRealOutput(t *testing.T) {
	d := newDesk(t)
	page := blocks(t, "docs/commands.md")
	dir := harness.WriteFiles(t, map[string]string{"edit.yaml": page["edit.yaml"]})
	session := func(command string) string {
		cmd := d.Command("knockon", strings.Fields(command)[1:]...)
		cmd.Dir = dir
		return d.Succeeds(d.Run(cmd))
	}
	shows := func(page, shown, printed string) {
		t.Helper()
		if shown != printed {
			t.Errorf("%s shows:\n%s\nbut the command prints:\n%s", page, shown, printed)
		}
	}
	op := d.StartOperator()
	d.Apply(page["cluster.yaml"])
	d.provisioned("atlas", "borealis", "cygnus")
	d.runPods("borealis", 6)
	d.WaitField("ResourceQuota", "atlas/default", "status.used.pods", "0")
	d.WaitField("ResourceQuota", "cygnus/default", "status.used.pods", "0")

	const plan, why = "knockon plan -f edit.yaml", "knockon why projectquota/small"
	printed := session(plan)
	shows("docs/commands.md", page[plan], printed)
	for command, shown := range blocks(t, "README.md") {
		if strings.HasPrefix(command, "knockon plan") {
			shows("README.md", shown, printed)
		}
	}

	d.freezeQuota("cygnus")
	d.Apply(page["edit.yaml"])
	d.WaitCondition("ProjectDefinition", "cygnus", "Ready", "False", "ApplyFailed")
	d.WaitCondition("ProjectQuota", "small", "Ready", "False", "UpdateFailed")
	d.provisioned("atlas")
	op.Settle()
	shows("docs/commands.md", page[why], session(why))
}
