package faults

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

var checkout = os.DirFS("../..")

func readPage(t *testing.T) string {
	t.Helper()
	page, err := fs.ReadFile(checkout, "docs/reliability.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestEveryTestThatThePageNamesExists(t *testing.T) {
	declaration, declared := regexp.MustCompile(`(?m)^func (Test\w+)\(`), map[string]bool{}
	err := fs.WalkDir(checkout, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" && entry.IsDir() { // in a worktree it is a file
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(checkout, path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared[string(match[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}

	named := regexp.MustCompile(`\bTest[A-Z]\w*`).FindAllString(readPage(t), -1)
	if len(named) == 0 {
		t.Error("the page names no test")
	}
	for _, name := range named {
		if !declared[name] {
			t.Errorf("docs/reliability.md names %s, which does not exist", name)
		}
	}
}

func TestThePageDescribesEveryKindOfFault(t *testing.T) {
	page := readPage(t)
	for _, kind := range faultKinds {
		if !strings.Contains(page, "\n| "+kind.name+" |") {
			t.Errorf("docs/reliability.md has no row for %q", kind.name)
		}
	}
}
