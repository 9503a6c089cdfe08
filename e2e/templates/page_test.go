package templates_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// block is a fenced block of a page. Its first line may be "```yaml file=PATH" for the copy
// of a file in the checkout, or "```yaml name=NAME" for a file that exists only on the page.
type block struct{ language, file, name, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)(?: file=(\\S+))?(?: name=(\\S+))?\n(.*?)^```$")

// readPage returns the blocks of a page under docs, and checks those that are copies.
func readPage(t *testing.T, page string) []block {
	t.Helper()
	var blocks []block
	for _, match := range fenced.FindAllStringSubmatch(readFile(t, filepath.Join(root, "docs", page)), -1) {
		b := block{language: match[1], file: match[2], name: match[3], text: match[4]}
		if b.file != "" && !strings.HasSuffix(readFile(t, filepath.Join(root, b.file)), b.text) {
			t.Errorf("%s differs from its copy in %s", b.file, page)
		}
		blocks = append(blocks, b)
	}
	return blocks
}
