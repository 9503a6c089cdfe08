package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WriteFiles puts texts, by relative path, in a new folder and returns that. The tabs that
// indent a raw string in a test are taken off, and so is the line break that opens one.
func WriteFiles(tb testing.TB, files map[string]string) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(dedent(strings.TrimPrefix(text, "\n"))), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// ConfigFlag writes a watches file as [WriteFiles] does, and returns the flag that names it.
func ConfigFlag(tb testing.TB, text string) string {
	tb.Helper()
	const name = "watches.yaml"
	return "--config=" + filepath.Join(WriteFiles(tb, map[string]string{name: text}), name)
}
