package harness

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
)

// NodeTaint keeps Pods off the node of a kind cluster, so that they stay Pending as they
// do on the local control plane.
const NodeTaint = "knockon-e2e"

//go:embed kind.yaml
var kindConfig string

type kindCluster struct{ program, name string }

// startKind creates a kind cluster, and then treats it as an existing one.
func (c *Cluster) startKind(ctx context.Context, logf logFunc) error {
	if _, err := output(exec.CommandContext(ctx, "docker", "info")); err != nil {
		return fmt.Errorf("a kind cluster needs a running Docker: %w", err)
	}
	program, err := buildTool(ctx, logf, "kind", "tools/kind", "sigs.k8s.io/kind")
	if err != nil {
		return err
	}
	config, auditLog, err := writeKindFiles(filepath.Join(c.dir, "audit"))
	if err != nil {
		return err
	}
	c.kind = &kindCluster{program: program, name: "knockon-" + rand.String(5)}
	kubeconfig := filepath.Join(c.dir, "kubeconfig")
	target := []string{"cluster", "--name", c.kind.name, "--kubeconfig", kubeconfig}

	remove := append([]string{"delete"}, target...)
	release, err := ifAbandoned(append([]string{program}, remove...)...)
	if err != nil {
		return err
	}
	c.onStop = append(c.onStop, func() error {
		defer release()
		_, err := output(exec.Command(program, remove...))
		return err
	})

	logf("Creating the kind cluster %s", c.kind.name)
	create := append(append([]string{"create"}, target...), "--config", config, "--image", "kindest/node:v"+kubeVersion(), "--wait", "5m")
	if _, err := output(exec.CommandContext(ctx, program, create...)); err != nil {
		return err
	}
	if err := c.connect(ctx, logf, kubeconfig, auditLog); err != nil {
		return err
	}
	_, err = c.Patch(ctx, "Node", c.kind.name+"-control-plane", "spec: {taints: [{key: "+NodeTaint+", effect: NoSchedule}]}")
	return err
}

func writeKindFiles(dir string) (config, auditLog string, err error) {
	config, auditLog = filepath.Join(dir, "kind.yaml"), filepath.Join(dir, "audit.log")
	return config, auditLog, errors.Join(
		os.Mkdir(dir, 0o755),
		os.WriteFile(config, []byte(strings.Replace(kindConfig, "{hostPath: AUDIT_DIR", "{hostPath: "+strconv.Quote(dir), 1)), 0o644),
		os.WriteFile(filepath.Join(dir, "policy.yaml"), auditPolicy, 0o644),
		os.WriteFile(auditLog, nil, 0o644), // else the API server makes one that only root can read
	)
}

// LoadImage copies an image from Docker to the node of a kind cluster.
func (c *Cluster) LoadImage(ctx context.Context, image string) error {
	if c.kind == nil {
		return errors.New("only a kind cluster can load images")
	}
	_, err := output(exec.CommandContext(ctx, c.kind.program, "load", "docker-image", "--name", c.kind.name, image))
	return err
}
