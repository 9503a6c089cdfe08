package harness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// checkout is the root of the Knockon module that this program was started in.
var checkout = sync.OnceValues(func() (string, error) {
	goMod, err := output(exec.Command("go", "env", "GOMOD"))
	if err != nil {
		return "", err
	}
	// An example is a module of its own, below the root.
	for root := filepath.Dir(goMod); root != filepath.Dir(root); root = filepath.Dir(root) {
		if exists(filepath.Join(root, "tools", "go.mod")) {
			return root, nil
		}
	}
	return "", errors.New("run this inside a checkout of Knockon")
})

// buildTool builds a program that is pinned in the module in the given folder of the checkout.
func buildTool(ctx context.Context, logf logFunc, name, module, pkg string) (string, error) {
	root, err := checkout()
	if err != nil {
		return "", err
	}
	pins, err := os.ReadFile(filepath.Join(root, module, "go.mod"))
	if err != nil {
		return "", err
	}
	dir, err := cached(fmt.Sprintf("%s-%.6x", name, sha256.Sum256(pins)), func(dir string) error {
		logf("Building %s into %s", name, dir)
		_, err := output(exec.CommandContext(ctx, "go", "-C", filepath.Join(root, module), "build", "-o", filepath.Join(dir, name), pkg))
		return err
	})
	return filepath.Join(dir, name), err
}

// buildKnockon returns a knockon binary that stays as it is while dir exists. It has the
// race detector if this program has.
func buildKnockon(ctx context.Context, logf logFunc, root, dir string) (string, error) {
	if prebuilt := os.Getenv("KNOCKON_BINARY"); prebuilt != "" {
		return filepath.Abs(prebuilt)
	}
	// Go skips the link step when its output is current, so all packages share one output.
	shared, unlock, err := lockCache(fmt.Sprintf("build-%.6x-race-%t", sha256.Sum256([]byte(root)), raceEnabled))
	if err != nil {
		return "", err
	}
	defer unlock()

	logf("Building knockon")
	built, own := filepath.Join(shared, "knockon"), filepath.Join(dir, "knockon")
	if _, err := output(exec.CommandContext(ctx, "go", "-C", root, "build", fmt.Sprintf("-race=%t", raceEnabled), "-o", built, ".")); err != nil {
		return "", err
	}
	_, err = output(exec.CommandContext(ctx, "cp", built, own))
	return own, err
}
