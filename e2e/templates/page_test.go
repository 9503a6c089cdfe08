package templates_test

import (
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// readPage returns the blocks of a page under docs, and checks those that are copies.
func readPage(t *testing.T, page string) []harness.Block {
	t.Helper()
	blocks := harness.Blocks(readFile(t, filepath.Join(root, "docs", page)))
	for _, b := range blocks {
		if b.File != "" && !strings.HasSuffix(readFile(t, filepath.Join(root, b.File)), b.Text) {
			t.Errorf("%s differs from its copy in %s", b.File, page)
		}
	}
	return blocks
}
