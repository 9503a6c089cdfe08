package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Release is an earlier commit of Knockon, built.
type Release struct {
	// Source is the root of its files. They are shared, so do not change them.
	Source string
	Binary string
}

// BuildRelease builds a commit from the checkout's history, unless it is cached.
func BuildRelease(ctx context.Context, commit string) (Release, error) {
	root, err := checkout()
	if err != nil {
		return Release{}, err
	}
	in := func(dir string) Release {
		return Release{Source: filepath.Join(dir, "source"), Binary: filepath.Join(dir, "knockon")}
	}
	dir, err := cached(fmt.Sprintf("release-%s-race-%t", commit, raceEnabled), func(dir string) error {
		release, archive := in(dir), filepath.Join(dir, "source.tar")
		if err := os.MkdirAll(release.Source, 0o755); err != nil {
			return err
		}
		if _, err := output(exec.CommandContext(ctx, "git", "-C", root, "archive", "--output", archive, commit)); err != nil {
			return fmt.Errorf("the release %s must be in the history; in a shallow clone, run git fetch --unshallow: %w", commit, err)
		}
		if _, err := output(exec.CommandContext(ctx, "tar", "-x", "-f", archive, "-C", release.Source)); err != nil {
			return err
		}
		// With the same -race as this program, the dependencies are compiled already.
		_, err := output(exec.CommandContext(ctx, "go", "-C", release.Source, "build", "-buildvcs=false", fmt.Sprintf("-race=%t", raceEnabled), "-o", release.Binary, "."))
		return err
	})
	return in(dir), err
}

// IncompatibleChanges returns what apidiff finds broken in the release's exported Go names by the checkout, or "".
func (r Release) IncompatibleChanges(ctx context.Context) (string, error) {
	root, err := checkout()
	if err != nil {
		return "", err
	}
	apidiff, err := buildTool(ctx, func(string, ...any) {}, "apidiff", "tools/apidiff", "golang.org/x/exp/cmd/apidiff")
	if err != nil {
		return "", err
	}
	run := func(dir string, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, apidiff, append([]string{"-m"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), fmt.Sprintf("GOFLAGS=-buildvcs=false -race=%t", raceEnabled))
		return output(cmd)
	}
	scratch, err := os.MkdirTemp("", "knockon-api-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	const module = "knockon.dev/knockon"
	released := filepath.Join(scratch, "released")
	if _, err := run(r.Source, "-w", released, module); err != nil {
		return "", err
	}
	return run(root, "-incompatible", released, module)
}
