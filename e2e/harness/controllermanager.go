package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
)

func (cp *controlPlane) startControllerManager(ctx context.Context) (err error) {
	flags := []string{
		"--kubeconfig=" + cp.managerKubeconfig,
		"--controllers=namespace,garbagecollector,resourcequota,serviceaccount,clusterrole-aggregation," +
			"deployment,replicaset,statefulset,daemonset",
		"--leader-elect=false",
		"--secure-port=0",
	}
	if !cp.stockRate {
		flags = append(flags, "--kube-api-qps=2000", "--kube-api-burst=4000")
	}
	if cp.controllerManager, err = cp.launch("kube-controller-manager", flags...); err != nil {
		return err
	}
	// It works once it replaces a default ServiceAccount and has filled the admin role.
	const probe = "kube-public/default"
	if err := ignoreNotFound(cp.admin.Delete(ctx, "ServiceAccount", probe)); err != nil {
		return err
	}
	return cp.controllerManager.await(ctx, startTimeout, func() error {
		if _, err := cp.admin.Get(ctx, "ServiceAccount", probe); err != nil {
			return err
		}
		role, err := cp.admin.Get(ctx, "ClusterRole", "admin")
		if err == nil && !strings.Contains(role.Field("rules[*].resources[*]"), "resourcequotas") {
			return errors.New("the admin role is not aggregated yet")
		}
		return err
	})
}

// RestartControllerManager replaces kube-controller-manager, whose garbage collector then
// knows every installed kind. On an existing cluster it does nothing, and that takes longer.
func (c *Cluster) RestartControllerManager(ctx context.Context) error {
	if !c.Local() {
		return nil
	}
	c.local.controllerManager.Kill()
	return c.local.startControllerManager(ctx)
}

// PauseControllerManager freezes kube-controller-manager until resume is called. Meanwhile no
// ResourceQuota gets a status, no garbage is collected and no rollout moves.
func (c *Cluster) PauseControllerManager() (resume func(), err error) {
	if !c.Local() {
		return nil, fmt.Errorf("pause the controller manager: %w", ErrUnsupported)
	}
	process := c.local.controllerManager
	process.Signal(syscall.SIGSTOP)
	return sync.OnceFunc(func() { process.Signal(syscall.SIGCONT) }), nil
}

// RestartControllerManager is [Cluster.RestartControllerManager].
func (h *T) RestartControllerManager() {
	h.tb.Helper()
	h.Must(h.Cluster.RestartControllerManager(h.ctx))
}

// PauseControllerManager is [Cluster.PauseControllerManager], at most until the test ends.
func (h *T) PauseControllerManager() (resume func()) {
	h.tb.Helper()
	resume, err := h.Cluster.PauseControllerManager()
	h.Must(err)
	h.tb.Cleanup(resume)
	return resume
}

// UseStockControllerManager restarts kube-controller-manager at its default rate limit, until
// the test ends. An existing cluster keeps the one that it has.
func (h *T) UseStockControllerManager() {
	h.tb.Helper()
	cp := h.Cluster.local
	if cp == nil || cp.stockRate {
		return
	}
	h.tb.Cleanup(func() {
		cp.stockRate = false
		h.RestartControllerManager()
	})
	cp.stockRate = true
	h.RestartControllerManager()
}
