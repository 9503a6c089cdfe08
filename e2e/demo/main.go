// Command demo starts a throwaway cluster and the operator, creates a few projects, edits
// their quota and shows the change arriving. On a terminal it then stays up to be played with.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"knockon.dev/knockon/e2e/harness"
)

const showLimits = `kubectl get resourcequotas -A -l knockon.dev/project ` +
	`-o 'custom-columns=PROJECT:.metadata.namespace,PODS:.spec.hard.pods,CPU:.spec.hard.requests\.cpu'`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	interactive := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	err := (&demo{out: os.Stdout, interactive: interactive}).run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	out         io.Writer
	interactive bool

	cluster  *harness.Cluster
	operator *harness.Instance
}

func (d *demo) run(ctx context.Context) (err error) {
	d.heading("Start a throwaway Kubernetes control plane, and Knockon on it")
	logf := func(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }
	if d.cluster, err = harness.Start(ctx, harness.Options{Logf: logf, StockControllerManager: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.cluster.Stop()) }()

	if d.operator, err = d.cluster.StartOperator(ctx, harness.OperatorOptions{Flags: []string{"--log-level=info"}}); err != nil {
		return err
	}
	defer d.operator.Kill()
	logf("Knockon is running as %s", d.operator.Install.Username)

	if err := d.createProjects(ctx); err != nil {
		return err
	}
	if err := d.editQuota(ctx); err != nil {
		return err
	}
	if d.interactive {
		d.invite()
		<-ctx.Done()
	}
	return nil
}

func (d *demo) createProjects(ctx context.Context) error {
	d.heading("Create two quotas and four projects")
	if err := d.show(ctx,
		"kubectl apply -f e2e/demo/projects.yaml",
		"kubectl wait --for=condition=Ready projectdefinitions --all",
		"kubectl get projectdefinitions",
	); err != nil {
		return err
	}
	d.heading("Each has a namespace with its limits and access")
	return d.show(ctx, "kubectl -n atlas get limitranges,rolebindings", showLimits)
}

func (d *demo) editQuota(ctx context.Context) error {
	if err := d.operator.Settle(ctx, harness.DefaultTimeout); err != nil {
		return err
	}
	mark, err := d.cluster.Mark(ctx)
	if err != nil {
		return err
	}

	d.heading("Edit the quota that three of them share: 40 pods instead of 10")
	if err := d.show(ctx,
		`kubectl patch projectquota small --type=merge -p 'spec: {resourceQuota: {hard: {pods: 40}}}'`,
		"kubectl wait --for=condition=Ready projectquota/small",
		showLimits,
		"kubectl get projectquotas",
	); err != nil {
		return err
	}

	if err := d.operator.Settle(ctx, harness.DefaultTimeout); err != nil {
		return err
	}
	requests, err := d.cluster.Since(ctx, mark, d.operator.Install.Username)
	if err != nil {
		return err
	}
	d.heading(fmt.Sprintf("By the audit log, that cost Knockon %d reads and these writes", len(requests.Reads())))
	for _, write := range requests.Writes() {
		fmt.Fprintln(d.out, write.Verb, path.Join(write.Namespace, write.Resource, write.Name, write.Subresource))
	}
	return nil
}

func (d *demo) invite() {
	d.heading("The cluster stays up until Ctrl-C. In another terminal:")
	fmt.Fprintf(d.out, `export KUBECONFIG=%s
export PATH=%s:"$PATH"   # kubectl and knockon

kubectl edit projectquota small
kubectl -n atlas delete rolebinding atlas-admin && kubectl -n atlas get rolebindings
knockon why projectquota/small
tail -f %s
`, d.cluster.Kubeconfig, filepath.Dir(d.cluster.Kubectl()), d.operator.LogPath())
}

func (d *demo) heading(text string) {
	text = "# " + text
	if d.interactive && os.Getenv("NO_COLOR") == "" {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	fmt.Fprintf(d.out, "\n%s\n", text)
}

// show prints and runs each command line.
func (d *demo) show(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		fmt.Fprintln(d.out, "\n$", line)
		cmd, err := d.cluster.Command(ctx, "sh", "-c", line)
		if err != nil {
			return err
		}
		cmd.Dir, cmd.Stdout, cmd.Stderr = d.cluster.Root(), d.out, d.out
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w\nKnockon's log:\n%s", line, err, d.operator.Logs())
		}
	}
	return nil
}
