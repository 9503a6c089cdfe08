package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const defaultKubeVersion = "1.34.3"

var controlPlanePrograms = []string{"kube-apiserver", "kube-controller-manager", "kubectl"}

// errNoControlPlane means that Kubernetes publishes no servers for this platform.
var errNoControlPlane = errors.New("there are no control-plane binaries for " + runtime.GOOS)

var errNoConda = errors.New("none of micromamba, mamba and conda is on PATH")

// programs maps a program's name to its path.
type programs map[string]string

func requestedKubeVersion() string { return strings.TrimPrefix(os.Getenv("KNOCKON_KUBE_VERSION"), "v") }

func kubeVersion() string { return cmp.Or(requestedKubeVersion(), defaultKubeVersion) }

// findKubernetes returns the control plane's programs from the first source that has them.
func findKubernetes(ctx context.Context, logf logFunc) (programs, error) {
	if dir := os.Getenv("KNOCKON_BIN_DIR"); dir != "" {
		found, err := lookUp(ctx, dir)
		if err != nil {
			return nil, fmt.Errorf("KNOCKON_BIN_DIR: %w", err)
		}
		return found, nil
	}
	if found, err := lookUp(ctx, ""); err == nil {
		return found, nil
	}
	if runtime.GOOS != "linux" {
		return nil, errNoControlPlane
	}

	version := kubeVersion()
	dir, err := cached("kubernetes-"+version+"-"+runtime.GOARCH, func(dir string) error {
		logf("Fetching Kubernetes %s into %s", version, dir)
		condaErr := installFromConda(ctx, dir, version)
		if condaErr == nil {
			return nil
		}
		if err := downloadRelease(ctx, releaseURL(version), filepath.Join(dir, "bin"), controlPlanePrograms); err != nil {
			return fmt.Errorf("cannot get Kubernetes %s; put %s in a folder and set KNOCKON_BIN_DIR\nconda-forge: %w\nrelease download: %w",
				version, strings.Join(controlPlanePrograms, ", "), condaErr, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return lookUp(ctx, filepath.Join(dir, "bin"))
}

// lookUp finds the control plane in dir, or on PATH if dir is empty. Any version will do
// unless one was asked for.
func lookUp(ctx context.Context, dir string) (programs, error) {
	found := programs{}
	for _, name := range controlPlanePrograms {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if found[name], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	if want := requestedKubeVersion(); want != "" {
		got, err := output(exec.CommandContext(ctx, found["kube-apiserver"], "--version"))
		if err != nil {
			return nil, err
		}
		if got != "Kubernetes v"+want {
			return nil, fmt.Errorf("%s is %s, but KNOCKON_KUBE_VERSION is %s", found["kube-apiserver"], got, want)
		}
	}
	return found, nil
}

func installFromConda(ctx context.Context, prefix, version string) error {
	return condaCreate(ctx, prefix, "kubernetes-server="+version, "kubernetes-client="+version)
}

func condaCreate(ctx context.Context, prefix string, packages ...string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if conda, err := exec.LookPath(name); err == nil {
			args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
			_, err := output(exec.CommandContext(ctx, conda, append(args, packages...)...))
			return err
		}
	}
	return errNoConda
}

// findEtcd does not look on PATH: distributions ship versions too old for streaming lists.
func findEtcd(ctx context.Context, logf logFunc) (string, error) {
	if dir := os.Getenv("KNOCKON_BIN_DIR"); dir != "" && exists(filepath.Join(dir, "etcd")) {
		return filepath.Abs(filepath.Join(dir, "etcd"))
	}
	return buildTool(ctx, logf, "etcd", "tools", "go.etcd.io/etcd/server/v3")
}
