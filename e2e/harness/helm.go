package harness

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
)

// The releases of Helm that tests use. Helm 3 sends three-way patches, and Helm 4 applies on the server.
const (
	Helm3 = "3.19.0"
	Helm4 = "4.2.0"
)

// Helm returns a function that runs this version of Helm as admin, whatever its exit status.
// Helm comes from conda-forge and is cached. With no program to fetch it, the test is skipped.
func (h *T) Helm(version string) func(args ...string) Result {
	h.tb.Helper()
	dir, err := cached("helm-"+version+"-"+runtime.GOARCH, func(dir string) error {
		h.tb.Logf("Fetching Helm %s into %s", version, dir)
		return condaCreate(h.ctx, dir, "kubernetes-helm="+version)
	})
	if errors.Is(err, errNoConda) {
		h.tb.Skipf("cannot get Helm %s: %v", version, err)
	} else if err != nil {
		h.Must(fmt.Errorf("cannot get Helm %s from conda-forge: %w", version, err))
	}
	home := h.tb.TempDir()
	return func(args ...string) Result {
		h.tb.Helper()
		// The user's own Helm settings could name another cluster, or load plugins.
		cmd := h.Command(filepath.Join(dir, "bin", "helm"), args...)
		cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + h.Cluster.Kubeconfig}
		return h.Run(cmd)
	}
}
