package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const logTailLines = 40

// Operator is a test's operator, across restarts. The test fails if it reports a data
// race, exits unasked, or does not stop cleanly.
type Operator struct {
	*Instance // the latest process
	// Options are used by the next Start or Restart, and may be changed before it.
	Options OperatorOptions

	h       *T
	earlier strings.Builder // what former processes printed
	ended   bool            // the test knows that the latest process is gone
}

// StartOperator installs and runs Knockon with these flags, and waits until it is ready.
func (h *T) StartOperator(flags ...string) *Operator {
	h.tb.Helper()
	return h.StartOperatorWith(OperatorOptions{Flags: flags})
}

// StartOperatorWith is StartOperator with all options. Operators with the same --name are
// replicas: they share their RBAC, and their requests in the audit log.
func (h *T) StartOperatorWith(opts OperatorOptions) *Operator {
	h.tb.Helper()
	instance, err := h.Install(opts).Run(h.ctx, opts)
	h.Must(err)
	o := &Operator{Instance: instance, Options: opts, h: h}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operators = append(h.operators, o)
	return o
}

// Install is [Cluster.Install], until the test ends. It gets the CRDs in before an operator
// starts, or changes the RBAC under one that is running.
func (h *T) Install(opts OperatorOptions) *Install {
	h.tb.Helper()
	install, err := h.Cluster.Install(h.ctx, opts)
	h.Must(err)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.installs = append(h.installs, install)
	return install
}

// Stop sends SIGTERM and expects exit status 0.
func (o *Operator) Stop() {
	o.h.tb.Helper()
	o.ended = true
	o.h.Must(o.Instance.Stop())
}

// Kill sends SIGKILL.
func (o *Operator) Kill() {
	o.h.tb.Helper()
	if !o.Running() && !o.ended {
		o.h.tb.Errorf("the operator had already ended with %s", o.cmd.ProcessState)
	}
	o.ended = true
	o.Instance.Kill()
}

// WaitExit waits until the operator exits by itself, and returns its exit status.
func (o *Operator) WaitExit() int {
	o.h.tb.Helper()
	ctx, cancel := context.WithTimeout(o.h.ctx, DefaultTimeout)
	defer cancel()
	code, err := o.Wait(ctx)
	o.h.Must(err)
	o.ended = true
	return code
}

// Start runs a stopped or killed operator again, on new ports. It writes nothing to the cluster.
func (o *Operator) Start() {
	o.h.tb.Helper()
	if !o.ended {
		o.h.tb.Fatal("Start of an operator that was not stopped")
	}
	instance, err := o.Install.Run(o.h.ctx, o.Options)
	o.h.Must(err)
	o.earlier.WriteString(o.Instance.Logs())
	o.Instance, o.ended = instance, false
}

// Restart stops the operator if it runs, installs the manifests afresh, and starts it.
// Flags, if there are any, replace the former ones.
func (o *Operator) Restart(flags ...string) {
	o.h.tb.Helper()
	if !o.ended {
		o.Stop()
	}
	if len(flags) > 0 {
		o.Options.Flags = flags
	}
	install := o.h.Install(o.Options)
	o.h.Must(o.Install.Prune(o.h.ctx, install))
	o.Install = install
	o.Start()
}

// Logs returns all that the operator has printed, before restarts too.
func (o *Operator) Logs() string { return o.earlier.String() + o.Instance.Logs() }

// WaitLog waits for a line of the log that holds all these parts, and returns it.
func (o *Operator) WaitLog(parts ...string) string {
	o.h.tb.Helper()
	var found string
	o.h.Eventually(func() error {
		for line := range strings.Lines(o.Logs()) {
			if containsAll(line, parts) {
				found = line
				return nil
			}
		}
		return fmt.Errorf("no line of the operator's log has %q", parts)
	})
	return found
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// WaitReady is [Instance.WaitReady].
func (o *Operator) WaitReady() {
	o.h.tb.Helper()
	o.h.Must(o.Instance.WaitReady(o.h.ctx))
}

// Probe is [Instance.Probe].
func (o *Operator) Probe(path string) error { return o.Instance.Probe(o.h.ctx, path) }

// Metrics is [Instance.Metrics].
func (o *Operator) Metrics() Metrics {
	o.h.tb.Helper()
	metrics, err := o.Instance.Metrics(o.h.ctx)
	o.h.Must(err)
	return metrics
}

// Settle is [Instance.Settle].
func (o *Operator) Settle() {
	o.h.tb.Helper()
	o.h.Must(o.Instance.Settle(o.h.ctx, DefaultTimeout))
}

// Mark is [Cluster.Mark].
func (o *Operator) Mark() Mark {
	o.h.tb.Helper()
	return o.h.Mark()
}

// Since returns the requests of the operator's ServiceAccount since the mark.
func (o *Operator) Since(mark Mark) Requests {
	o.h.tb.Helper()
	return o.h.Since(mark, o.Install.Username)
}

// ExpectNoWrites lets the operator settle, and fails if it has written since the mark.
func (o *Operator) ExpectNoWrites(mark Mark) {
	o.h.tb.Helper()
	o.Settle()
	if writes := o.Since(mark).Writes(); len(writes) > 0 {
		o.h.tb.Errorf("want no writes, got:\n%s", writes)
	}
}

func (o *Operator) finish() error {
	var err error
	if !o.ended {
		if !o.Running() {
			err = errors.New("the operator exited unasked")
		}
		err = errors.Join(err, o.Instance.Stop())
	}
	if err = errors.Join(err, raceReport(o.Logs())); err != nil {
		o.h.tb.Fail() // so that the log is shown
	}
	return err
}

func (o *Operator) logTail() {
	o.h.tb.Logf("the log of knockon run %s ends:\n%s", strings.Join(o.Options.Flags, " "), tail(o.Logs(), logTailLines))
}
