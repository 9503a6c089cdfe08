package operations_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestTheManifestsMakePodsUnderRestrictedPodSecurity(t *testing.T) {
	h := harness.New(t)
	if !h.Cluster.Local() {
		t.Skip("with nodes, these pods would start; e2e-kind deploys them itself")
	}
	h.Install(harness.OperatorOptions{})
	printed := h.Succeeds(h.Knockon("manifests", "--no-crds", "--restarts", "--config", filepath.Join(h.Cluster.Root(), "manifests/examples/project-templates/watches.yaml")))
	apply := h.Command("kubectl", "apply", "-f", "-")
	apply.Stdin = strings.NewReader(printed)
	if result := h.Run(apply); result.Code != 0 || strings.Contains(result.Stderr, "PodSecurity") {
		t.Fatalf("kubectl apply: %s", result)
	}
	h.DeleteAtEnd("Deployment", "knockon-system/knockon")
	h.DeleteAtEnd("PodDisruptionBudget", "knockon-system/knockon")
	if level := h.Get("Namespace", "knockon-system").Label("pod-security.kubernetes.io/enforce"); level != "restricted" {
		t.Fatalf("the namespace enforces %q", level)
	}
	h.WaitField("Deployment", "knockon-system/knockon", "status.replicas", "2")
}

func TestTheManifestsLeaveOutAStateNamespaceThatIsSomebodyElses(t *testing.T) {
	h := harness.New(t)
	printsNamespace := func(name string) bool {
		return strings.Contains(h.Succeeds(h.Knockon("manifests", "--no-crds", "--state-namespace", name)), "\nkind: Namespace\n")
	}
	if printsNamespace(h.Namespace("platform")) {
		t.Error("an uninstall would delete a namespace that was there before")
	}
	own := h.Name("knockon")
	h.Install(harness.OperatorOptions{Flags: []string{"--state-namespace", own}})
	if !h.Exists("Namespace", own) || !printsNamespace(own) {
		t.Error("the manifests do not keep a namespace of their own")
	}
}

// runsTheMainJob follows the README's commands with an installed binary, away from the checkout.
func runsTheMainJob(t *testing.T, h *harness.T, bin string) {
	t.Helper()
	shell := func(line string) *exec.Cmd {
		cmd := h.Command("sh", "-c", "PATH="+bin+":$PATH; "+line)
		cmd.Dir = t.TempDir()
		return cmd
	}
	h.Succeeds(h.Run(shell("knockon manifests --crds-only | kubectl apply --server-side --force-conflicts -f -")))
	h.Succeeds(h.Kubectl("wait", "--for=condition=Established", "crd/projectdefinitions.knockon.dev", "crd/projectquotas.knockon.dev"))
	op := h.Background(shell("exec knockon run --metrics-bind-address=0 --health-probe-bind-address=0"))
	project, quota := newProject(h, "Retain")
	setPods(h, quota, "11")
	waitPods(h, project, "11")

	if out := h.Succeeds(h.Run(shell("kubectl knockon why projectquota/" + quota))); !strings.Contains(out, project) {
		t.Errorf("as a plugin, why printed:\n%s", out)
	}
	if out := h.Succeeds(h.Run(shell("kubectl knockon plan --help"))); !strings.Contains(out, "kubectl knockon plan") {
		t.Errorf("as a plugin, the help is:\n%s", out)
	}
	h.Must(op.Stop())
}

func TestTheBinaryAloneRunsTheMainJobAndIsAKubectlPlugin(t *testing.T) {
	h, bin := harness.New(t), t.TempDir()
	h.Must(os.Symlink(h.Binary(), filepath.Join(bin, "knockon")))
	h.Must(os.Symlink(h.Binary(), filepath.Join(bin, "kubectl-knockon")))
	runsTheMainJob(t, h, bin)
}

func TestReleasedBinariesRunTheMainJob(t *testing.T) {
	if os.Getenv("KNOCKON_TEST_RELEASE") == "" {
		t.Skip("it compiles everything twice more; set KNOCKON_TEST_RELEASE=1")
	}
	for name, install := range map[string]string{
		"go install": `GOBIN=$BIN go install . && ln -s knockon $BIN/kubectl-knockon`,
		"make dist":  `make dist PLATFORMS=` + runtime.GOOS + "/" + runtime.GOARCH + ` && tar -xzf dist/*.tar.gz -C $BIN`,
	} {
		t.Run(name, func(t *testing.T) {
			h, bin, clone := harness.New(t), t.TempDir(), t.TempDir()
			build := exec.CommandContext(t.Context(), "sh", "-ec", `git clone -q "$ROOT" . && `+install)
			build.Dir, build.Env = clone, append(os.Environ(), "BIN="+bin, "ROOT="+h.Cluster.Root())
			h.Succeeds(h.Run(build))
			h.Must(os.RemoveAll(clone))
			runsTheMainJob(t, h, bin)
		})
	}
}

// This test removes the CRDs, which the next operator to start installs again.
func TestTheManualsUninstallKeepsAllAccess(t *testing.T) {
	h := harness.New(t)
	op := h.StartOperator()
	retained, _ := newProject(h, "Retain")
	deleting, _ := newProject(h, "Delete")
	h.RestartControllerManager() // so that its garbage collector knows of our kinds at once

	steps := commandsAfter(t, readFile(h, "docs/operations.md"), "## Uninstall")
	h.Binary()
	for i, step := range steps {
		if i == len(steps)-1 {
			op.Stop() // the last step deletes the Deployment that this process stands for
		}
		h.Succeeds(h.Run(h.Command("sh", "-ec", step)))
	}

	if h.Exists("CustomResourceDefinition", "projectdefinitions.knockon.dev") || h.Exists("ClusterRole", "knockon") {
		t.Error("a part of the install is left")
	}
	for _, project := range []string{retained, deleting} {
		if namespace := h.Get("Namespace", project); namespace.GetDeletionTimestamp() != nil {
			t.Errorf("namespace %s is being deleted", project)
		}
		if owners := h.Get("RoleBinding", project+"/"+project+"-admin").GetOwnerReferences(); len(owners) > 0 {
			t.Errorf("the binding of %s would still go with %v", project, owners)
		}
		waitPods(h, project, "10")
		h.WaitCan("user1", "create", "pods", project)
	}
}
