// Package upgrade holds the checkout to each release in releases.txt: programs keep
// working, and what a release has stored is read without a needless write or restart.
package upgrade

import (
	_ "embed"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

//go:embed releases.txt
var releases string

func forEachRelease(t *testing.T, test func(*testing.T, harness.Release)) {
	if testing.Short() {
		t.Skip("builds earlier releases")
	}
	tested := 0
	for line := range strings.Lines(releases) {
		line, _, _ = strings.Cut(line, "#")
		commit := strings.TrimSpace(line)
		if commit == "" {
			continue
		}
		tested++
		t.Run(commit[:min(7, len(commit))], func(t *testing.T) {
			release, err := harness.BuildRelease(t.Context(), commit)
			if err != nil {
				t.Fatal(err)
			}
			test(t, release)
		})
	}
	if tested == 0 {
		t.Fatal("releases.txt names no commit")
	}
}
