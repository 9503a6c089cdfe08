package harness

import (
	"context"
	"os/exec"
)

// Binary is [Cluster.Binary].
func (h *T) Binary() string {
	h.tb.Helper()
	path, err := h.Cluster.Binary()
	h.Must(err)
	return path
}

// Command is [Cluster.Command]. Set its Stdin, Dir or more Env, then pass it to Run or
// Background. A shell finds knockon on its PATH once [T.Binary] has built it.
func (h *T) Command(name string, args ...string) *exec.Cmd {
	h.tb.Helper()
	if name == "knockon" {
		h.Binary() // before the clock starts
	}
	ctx, cancel := context.WithTimeout(h.ctx, 2*startTimeout)
	h.tb.Cleanup(cancel)
	cmd, err := h.Cluster.Command(ctx, name, args...)
	h.Must(err)
	return cmd
}

// Run runs a command to its end, whatever its exit status.
func (h *T) Run(cmd *exec.Cmd) Result {
	h.tb.Helper()
	result, err := Run(cmd)
	h.Must(err)
	return result
}

// Knockon runs a knockon subcommand as admin, whatever its exit status.
func (h *T) Knockon(args ...string) Result {
	h.tb.Helper()
	return h.Run(h.Command("knockon", args...))
}

// Kubectl runs kubectl as admin, whatever its exit status.
func (h *T) Kubectl(args ...string) Result {
	h.tb.Helper()
	return h.Run(h.Command("kubectl", args...))
}

// Succeeds returns the stdout of a command whose exit status must be 0.
func (h *T) Succeeds(result Result) string {
	h.tb.Helper()
	if result.Code != 0 {
		h.tb.Fatal(result)
	}
	return result.Stdout
}

// Background starts a command, and kills it and its children when the test ends.
func (h *T) Background(cmd *exec.Cmd) *Process {
	h.tb.Helper()
	process, err := startProcess(cmd, h.Cluster.dir)
	h.Must(err)
	h.tb.Cleanup(func() {
		process.Kill()
		if err := raceReport(process.Logs()); err != nil {
			h.tb.Error(err)
		}
		if h.tb.Failed() {
			h.tb.Logf("%s printed:\n%s", cmd, tail(process.Logs(), logTailLines))
		}
	})
	return process
}
