package kinds_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// A page is a file under docs/ that a test follows from top to bottom, in the root of the
// checkout. The test fails unless it gets through every fenced block.
type page struct {
	t      *testing.T
	h      *harness.T
	blocks []harness.Block
	op     *harness.Operator // of the latest "knockon run"
}

func openPage(t *testing.T, h *harness.T, name string) *page {
	t.Chdir(h.Cluster.Root())
	content, err := os.ReadFile("docs/" + name)
	h.Must(err)
	p := &page{t: t, h: h, blocks: harness.Blocks(string(content))}
	t.Cleanup(func() {
		if len(p.blocks) > 0 && !t.Failed() && !t.Skipped() {
			t.Errorf("no test covers this block of %s:\n%s", name, p.blocks[0].Text)
		}
	})
	return p
}

func (p *page) next(language string) string {
	p.t.Helper()
	if len(p.blocks) == 0 || p.blocks[0].Language != language {
		p.t.Fatalf("want a block of %s next, have %q", language, p.blocks)
	}
	block := p.blocks[0].Text
	p.blocks = p.blocks[1:]
	return block
}

// run runs the commands of the next block, and returns what the last one printed. The
// harness stands in where it must clean up, and to run the operator as its ServiceAccount.
func (p *page) run() (stdout string) {
	p.t.Helper()
	for line := range strings.Lines(strings.ReplaceAll(p.next("sh"), "\\\n", "")) {
		line = strings.TrimSpace(line)
		if file, ok := strings.CutPrefix(line, "kubectl apply -f "); ok {
			p.h.ApplyFile(file)
		} else if flags, ok := strings.CutPrefix(line, "knockon run"); ok {
			p.runOperator(strings.Fields(p.shell(`printf '%s\n' ` + flags)))
		} else {
			stdout = p.shell(line)
		}
	}
	return stdout
}

// runUntilShown runs the next block until it prints the block after it.
func (p *page) runUntilShown() {
	p.t.Helper()
	commands, want := p.next("sh"), strings.TrimSpace(p.next("text"))
	p.h.Eventually(func() error {
		if got := p.h.Run(p.h.Command("sh", "-ec", commands)); strings.TrimSpace(got.Stdout) != want {
			return fmt.Errorf("%swant %q, got %s", commands, want, got)
		}
		return nil
	})
}

func (p *page) shell(line string) string {
	p.t.Helper()
	p.h.Binary()
	return p.h.Succeeds(p.h.Run(p.h.Command("sh", "-c", line)))
}

func (p *page) runOperator(flags []string) {
	p.t.Helper()
	if p.op == nil {
		p.op = p.h.StartOperator(flags...)
	} else {
		p.op.Options.Flags = flags
		p.op.Restart()
	}
}
