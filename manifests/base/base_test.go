package base_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/internal/cli"
)

var update = flag.Bool("update", false, "write operator.yaml from the output of knockon manifests")

// printed returns the output of "knockon manifests" on a machine with no cluster.
func printed(t *testing.T, flags ...string) string {
	t.Helper()
	t.Setenv("KUBECONFIG", os.DevNull)
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "POD_NAMESPACE", "WATCH_NAMESPACE"} {
		t.Setenv(name, "")
	}
	var stdout, stderr strings.Builder
	if code := cli.Main(t.Context(), append([]string{"manifests"}, flags...), strings.NewReader(""), &stdout, &stderr); code != 0 {
		t.Fatalf("exit status %d: %s", code, &stderr)
	}
	return stdout.String()
}

// resources joins the files that a kustomization lists, following its folders.
func resources(t *testing.T, path string) string {
	t.Helper()
	if filepath.Ext(path) == ".yaml" {
		return "---\n" + strings.TrimPrefix(read(t, path), "---\n")
	}
	var kustomization struct {
		APIVersion, Kind string
		Resources        []string
	}
	// Strict, since any other key would change the objects.
	if err := yaml.UnmarshalStrict([]byte(read(t, filepath.Join(path, "kustomization.yaml"))), &kustomization); err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	for _, resource := range kustomization.Resources {
		all.WriteString(resources(t, filepath.Join(path, resource)))
	}
	return all.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestBaseIsWhatTheCommandPrints(t *testing.T) {
	if *update {
		if err := os.WriteFile("operator.yaml", []byte(printed(t, "--no-crds")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(printed(t), resources(t, ".")); diff != "" {
		t.Errorf("run go test ./manifests/base -update (-command +base):\n%s", diff)
	}
}
