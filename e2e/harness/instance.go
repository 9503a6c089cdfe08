package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// quietWindow is how long an operator must stand still to count as settled.
const quietWindow = 300 * time.Millisecond

// Instance is one "knockon run" process.
type Instance struct {
	*Process
	Install *Install
	// ProbeURL serves /healthz and /readyz, and MetricsURL serves /metrics. Neither has a path.
	ProbeURL, MetricsURL string
}

// StartOperator installs Knockon and runs it.
func (c *Cluster) StartOperator(ctx context.Context, opts OperatorOptions) (*Instance, error) {
	install, err := c.Install(ctx, opts)
	if err != nil {
		return nil, err
	}
	return install.Run(ctx, opts)
}

// Run starts one more operator as this install's ServiceAccount. It logs JSON at debug
// level, unless the flags say otherwise, and runs until it is stopped, whatever ctx does.
func (in *Install) Run(ctx context.Context, opts OperatorOptions) (*Instance, error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	kubeconfig := in.Kubeconfig
	if opts.Server != "" {
		proxy := clientcmdapi.Cluster{Server: opts.Server, InsecureSkipTLSVerify: true}
		if kubeconfig, err = writeKubeconfig(in.cluster.dir, proxy, in.Config.BearerToken); err != nil {
			return nil, err
		}
	}
	cmd, err := in.cluster.Command(context.WithoutCancel(ctx), cmp.Or(opts.Binary, "knockon"), append([]string{
		"run",
		"--kubeconfig=" + kubeconfig,
		"--log-level=debug",
		"--log-format=json",
		"--health-probe-bind-address=" + addresses[0],
		"--metrics-bind-address=" + addresses[1],
	}, opts.Flags...)...)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(append(cmd.Env, "KUBECONFIG="+kubeconfig), opts.Env...)
	process, err := startProcess(cmd, in.cluster.dir)
	if err != nil {
		return nil, err
	}
	instance := &Instance{Process: process, Install: in, ProbeURL: "http://" + addresses[0], MetricsURL: "http://" + addresses[1]}
	if !opts.NoWait {
		if err := instance.WaitReady(ctx); err != nil {
			instance.Kill()
			return nil, err
		}
	}
	return instance, nil
}

// Probe returns an error unless a path such as "/readyz" answers 200.
func (i *Instance) Probe(ctx context.Context, path string) error {
	_, err := httpDo(ctx, http.MethodGet, i.ProbeURL+path, nil)
	return err
}

// WaitReady waits until /readyz succeeds.
func (i *Instance) WaitReady(ctx context.Context) error {
	return i.await(ctx, 2*DefaultTimeout, func() error { return i.Probe(ctx, "/readyz") })
}

// Metrics scrapes the operator.
func (i *Instance) Metrics(ctx context.Context) (Metrics, error) {
	text, err := httpDo(ctx, http.MethodGet, i.MetricsURL+"/metrics", nil)
	if err != nil {
		return Metrics{}, err
	}
	return parseMetrics(text)
}

// Settle waits until nothing is queued or in flight, and no reconcile or write has been
// counted for a short while. It cannot see work that waits on a timer, such as a retry or
// --restart-delay, so wait for an expected effect first.
func (i *Instance) Settle(ctx context.Context, timeout time.Duration) error {
	var (
		progress   = -1.0
		stillSince time.Time
	)
	return i.await(ctx, timeout, func() error {
		asked := time.Now()
		metrics, err := i.Metrics(ctx)
		if err != nil {
			return err
		}
		if metrics.backlog() > 0 || metrics.progress() != progress {
			progress, stillSince = metrics.progress(), time.Now()
		}
		if asked.Sub(stillSince) < quietWindow {
			return fmt.Errorf("not settled: %.0f keys queued or in flight, %.0f reconciles and writes so far", metrics.backlog(), progress)
		}
		return nil
	})
}
