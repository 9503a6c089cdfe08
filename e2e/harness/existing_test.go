package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// rerun runs this package's tests again in a process that is given the shared cluster.
func rerun(h *T, pattern string, env ...string) Result {
	cmd := h.Command(os.Args[0], "-test.v", "-test.run", pattern)
	cmd.Env = append(append(cmd.Env, h.Cluster.Env()...), env...)
	return h.Run(cmd)
}

func TestAnExistingClusterRunsTheSameTests(t *testing.T) {
	h := New(t)
	out := h.Succeeds(rerun(h, "^TestAuditLog|^TestRollouts|^TestDataOutlives"))
	for _, want := range []string{"--- PASS: TestAuditLog", "--- PASS: TestRollouts", "--- SKIP: TestDataOutlives"} {
		if !strings.Contains(out, want) {
			t.Errorf("want %q in:\n%s", want, out)
		}
	}
}

func TestAMissingKubeconfigDoesNotFallBackToTheUsers(t *testing.T) {
	h := New(t)
	missing := filepath.Join(t.TempDir(), "missing")
	// KUBECONFIG, which Command sets, names a cluster that works.
	result := rerun(h, "^TestUsersHave", "KNOCKON_E2E_KUBECONFIG="+missing)
	if result.Code == 0 || !strings.Contains(result.Stdout, missing) {
		t.Errorf("want a failure that names the file, got %s", result)
	}
}

func TestKindWithoutDockerFailsAndSaysSo(t *testing.T) {
	if _, err := checkout(); err != nil { // while go is still on PATH
		t.Fatal(err)
	}
	usePrograms(t, map[string]string{"docker": "echo 'no daemon' >&2; exit 1"})
	_, err := Start(t.Context(), Options{Kind: true})
	if err == nil || !strings.Contains(err.Error(), "needs a running Docker") || !strings.Contains(err.Error(), "no daemon") {
		t.Errorf("got %v, want an error about Docker with its cause", err)
	}
}
