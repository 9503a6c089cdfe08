package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrUnsupported means that a cluster which the harness did not start cannot do what was asked.
var ErrUnsupported = errors.New("not possible on an existing cluster")

type logFunc = func(format string, args ...any)

// Options adjust [Start]. The zero value suits most uses.
type Options struct {
	// APIServerFlags are added to those of a local kube-apiserver.
	APIServerFlags []string
	// StockControllerManager leaves a local kube-controller-manager at its default rate limit,
	// 20 requests a second for each controller. Otherwise it gets a hundred times that.
	StockControllerManager bool
	// Kind creates a kind cluster, which is otherwise the last resort.
	Kind bool
	// Logf is told of slow steps, such as a download. The default prints to stderr.
	Logf func(format string, args ...any)
}

// Cluster is a running Kubernetes control plane. Its embedded client is the admin's.
type Cluster struct {
	*Client

	root     string // the checkout
	dir      string // scratch space, removed by Stop
	auditLog string // empty if there is none
	local    *controlPlane
	kind     *kindCluster
	binary   func() (string, error)
	onStop   []func() error
}

// Start starts a cluster, or connects to the one that KNOCKON_E2E_KUBECONFIG names.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if opts.Logf == nil {
		opts.Logf = func(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
	}
	c := &Cluster{}
	if err := c.start(ctx, opts); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	if c.root, err = checkout(); err != nil {
		return err
	}
	if err := c.makeScratchDir(); err != nil {
		return err
	}
	c.binary = sync.OnceValues(func() (string, error) {
		path, err := buildKnockon(ctx, opts.Logf, c.root, c.dir)
		if err != nil {
			return "", err
		}
		link := filepath.Join(c.binDir(), "knockon")
		return link, os.Symlink(path, link)
	})

	switch kubeconfig := os.Getenv("KNOCKON_E2E_KUBECONFIG"); {
	case opts.Kind:
		err = c.startKind(ctx, opts.Logf)
	case kubeconfig != "":
		err = c.connect(ctx, opts.Logf, kubeconfig, os.Getenv("KNOCKON_E2E_AUDIT_LOG"))
	default:
		if err = c.startLocal(ctx, opts); errors.Is(err, errNoControlPlane) {
			opts.Logf("Using kind, as %v", err)
			err = c.startKind(ctx, opts.Logf)
		}
	}
	if err != nil {
		return err
	}
	return c.CreateNamespace(ctx, harnessNamespace)
}

// Stop ends what Start started and removes its files.
func (c *Cluster) Stop() error {
	var errs []error
	for _, stop := range slices.Backward(c.onStop) {
		errs = append(errs, stop())
	}
	c.onStop = nil
	return errors.Join(errs...)
}

// Env returns the settings with which another program's harness uses this cluster.
func (c *Cluster) Env() []string {
	return []string{"KNOCKON_E2E_KUBECONFIG=" + c.Kubeconfig, "KNOCKON_E2E_AUDIT_LOG=" + c.auditLog}
}

// Root returns the root folder of the checkout.
func (c *Cluster) Root() string { return c.root }

// Local reports whether the control plane is a set of this program's own processes.
func (c *Cluster) Local() bool { return c.local != nil }

func (c *Cluster) makeScratchDir() (err error) {
	if c.dir, err = os.MkdirTemp("", "knockon-cluster-"); err != nil {
		return err
	}
	// The pause lets the servers die first, so that they write nothing more.
	release, err := ifAbandoned("sh", "-c", `sleep 1; rm -rf "$0"`, c.dir)
	if err != nil {
		return err
	}
	c.onStop = append(c.onStop, func() error {
		defer release()
		return os.RemoveAll(c.dir)
	})
	return os.Mkdir(c.binDir(), 0o755)
}

// connect uses a cluster that is already running.
func (c *Cluster) connect(ctx context.Context, logf logFunc, kubeconfig, auditLog string) (err error) {
	if kubeconfig, err = filepath.Abs(kubeconfig); err != nil {
		return err
	}
	if c.Client, err = newClient(kubeconfig); err != nil {
		return err
	}
	if _, err := c.Version(); err != nil {
		return fmt.Errorf("reach the cluster of %s: %w", kubeconfig, err)
	}
	c.auditLog = auditLog
	kubectl, err := findKubectl(ctx, logf)
	if err != nil {
		return err
	}
	return os.Symlink(kubectl, c.Kubectl())
}

func findKubectl(ctx context.Context, logf logFunc) (string, error) {
	if path, err := exec.LookPath(filepath.Join(os.Getenv("KNOCKON_BIN_DIR"), "kubectl")); err == nil {
		return filepath.Abs(path)
	}
	found, err := findKubernetes(ctx, logf)
	if !errors.Is(err, errNoControlPlane) {
		return found["kubectl"], err
	}
	dir, err := cached("kubectl-"+kubeVersion(), func(dir string) error {
		logf("Fetching kubectl %s into %s", kubeVersion(), dir)
		return downloadRelease(ctx, releaseURL(kubeVersion()), dir, []string{"kubectl"})
	})
	return filepath.Join(dir, "kubectl"), err
}

// loadKubeconfig reads exactly this file, with no fallback to the user's or a Pod's.
func loadKubeconfig(path string) (*rest.Config, error) {
	raw, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*raw, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, rest.LoadTLSFiles(config)
}
