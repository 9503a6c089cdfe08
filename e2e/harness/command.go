package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Result is the outcome of a command that ran to its end.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs cmd. A non-zero exit status is a result, not an error.
func Run(cmd *exec.Cmd) (Result, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			return Result{}, err
		}
	}
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	return result, raceReport(result.Stderr)
}

// output returns the trimmed stdout of a command that must succeed.
func output(cmd *exec.Cmd) (string, error) {
	result, err := Run(cmd)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s: exit status %d\n%s", cmd, result.Code, tail(result.Stderr, 30))
	}
	return strings.TrimSpace(result.Stdout), err
}

// raceReport returns the first report of the race detector in a program's output.
func raceReport(output string) error {
	_, rest, found := strings.Cut(output, "WARNING: DATA RACE")
	if !found {
		return nil
	}
	report, _, _ := strings.Cut(rest, "==================")
	return fmt.Errorf("data race:%s", report)
}

// Command prepares a command that sees this cluster, as admin, and no other. The names
// "knockon" and "kubectl" mean the harness's own, also on the PATH of a shell.
func (c *Cluster) Command(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	if name == "knockon" {
		if _, err := c.Binary(); err != nil {
			return nil, err
		}
	}
	if own := filepath.Join(c.binDir(), name); exists(own) {
		name = own
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return key == "WATCH_NAMESPACE" || key == "POD_NAMESPACE" || strings.HasPrefix(key, "KUBERNETES_")
	})
	cmd.Env = append(cmd.Env,
		"KUBECONFIG="+c.Kubeconfig,
		"KUBECACHEDIR="+filepath.Join(c.dir, "kubectl-cache"),
		"PATH="+c.binDir()+string(os.PathListSeparator)+os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0",
	)
	return cmd, nil
}

// Binary returns the path of knockon, which is built on first use.
func (c *Cluster) Binary() (string, error) { return c.binary() }

// Kubectl returns the path of a kubectl that suits the cluster.
func (c *Cluster) Kubectl() string { return filepath.Join(c.binDir(), "kubectl") }

func (c *Cluster) binDir() string { return filepath.Join(c.dir, "bin") }
