package cli

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

var update = flag.Bool("update", false, "rewrite the table in docs/flags.md")

// knockon runs a command with no cluster to be found.
func knockon(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "POD_NAMESPACE"} {
		t.Setenv(name, "")
	}
	var out, errOut bytes.Buffer
	status = Main(t.Context(), args, strings.NewReader(""), &out, &errOut)
	return out.String(), errOut.String(), status
}

func TestEveryMistakeExitsTwoAndNamesItsCause(t *testing.T) {
	for args, cause := range map[string]string{
		"run --no-such-flag":                            "unknown flag",
		"run extra":                                     "extra",
		"run --groups=ldap":                             "--groups",
		"run --role=owner=admin":                        "LEVEL is admin, member, reader",
		"run --role=admin":                              "--role",
		"run --workers=0":                               "--workers",
		"run --name=Blue":                               "--name",
		"run --namespaces=a,B":                          `--namespaces: "B"`,
		"run --protected-namespaces=[":                  "--protected-namespaces",
		"run --definition-gvk=ConfigMap":                "built into Kubernetes",
		"run --quota-gvk=ProjectDefinition.knockon.dev": "must differ",
		"run --field=definition.admin=spec.a":           "unknown field",
		"run --drop-finalizer=orphan":                   "no predecessor's",
		"run --restart-limit=10":                        "COUNT/DURATION",
		"run --restart-timeout=0":                       "--restart-timeout",
		"run --workload=CronJob":                        "never restarted",
		"run --log-level=trace":                         "--log-level",
		"run --metrics-bind-address=8080":               "HOST:PORT",
		"run --config=no-such-file.yaml":                "no-such-file.yaml",
		"run --trigger=from=ConfigMap":                  "to",
		"run --kubeconfig=no-such-file":                 "no-such-file",
		"manifests --projects=false":                    "nothing to do",
		"manifests --crds-only --no-crds":               "crds-only",
		"manifests --watch=Mouse.example.com":           "--plural Mouse.example.com=PLURAL",
		"import":                                        "either namespaces or -l",
	} {
		if stdout, stderr, status := knockon(t, strings.Fields(args)...); status != 2 || stdout != "" || !strings.Contains(stderr, cause) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want 2 and %q", args, status, stdout, stderr, cause)
		}
	}
	if _, stderr, status := knockon(t, "run"); status != 1 || !strings.Contains(stderr, "no cluster") {
		t.Errorf("with no cluster: status %d, stderr %q", status, stderr)
	}
}

// grants lists the printed RBAC as "NAMESPACE resource[/name] verb"; the namespace of a ClusterRole is "all".
func grants(t *testing.T, args ...string) []string {
	t.Helper()
	stdout, stderr, status := knockon(t, append([]string{"manifests"}, args...)...)
	objects, err := schema.ReadObjects("stdout", []byte(stdout))
	if status != 0 || err != nil {
		t.Fatalf("status %d, %v: %s", status, err, stderr)
	}
	var lines []string
	for _, obj := range objects {
		rules, _, _ := unstructured.NestedSlice(obj.Object, "rules")
		for _, item := range rules {
			list := func(key string) []string {
				values, _, _ := unstructured.NestedStringSlice(item.(map[string]any), key)
				return values
			}
			scope, names := obj.GetNamespace(), list("resourceNames")
			if scope == "" {
				scope = "all"
			}
			if names == nil {
				names = []string{""}
			}
			for _, resource := range list("resources") {
				for _, name := range names {
					for _, verb := range list("verbs") {
						lines = append(lines, fmt.Sprint(scope, " ", strings.TrimSuffix(resource+"/"+name, "/"), " ", verb))
					}
				}
			}
		}
	}
	return lines
}

func TestRBACIsWhatTheFlagsNeed(t *testing.T) {
	for name, c := range map[string]struct {
		args      string
		has, none []string
	}{
		"the default has no Secrets":   {"", []string{"all clusterroles/edit bind", "default events create"}, []string{"secrets", "deployments"}},
		"another role replaces one":    {"--role=member=dev", []string{"all clusterroles/dev bind"}, []string{"clusterroles/edit"}},
		"no Groups unless wanted":      {"--groups=none", []string{"all namespaces create"}, []string{"groups"}},
		"no Lease without an election": {"--leader-elect=false", nil, []string{"leases"}},
		"confined restarts are Roles": {"--restarts --namespaces=shop",
			[]string{"shop secrets get", "shop deployments patch", "knockon-system secrets/knockon-digest-key create"},
			[]string{"all ", "secrets create", "knockon-system secrets "}},
		"a cluster-scoped source is no Role's": {"--namespaces=shop --trigger=from=Issuer.example.com,to=Deployment --plural=Issuer.example.com=issuers,cluster",
			[]string{"all issuers list", "shop deployments patch"}, []string{"shop issuers"}},
		"a foreign definition kind is cluster-scoped": {"--definition-gvk=tenants.example.com", []string{"default events create"}, []string{"all events"}},
		"a trigger only reads its source": {"--projects=false --trigger=from=databases.a.example.com,to=Mouse.b.example.com --plural=Mouse.b.example.com=mice",
			[]string{"all databases watch", "all mice patch"}, []string{"databases patch", "secrets", "namespaces"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := grants(t, strings.Fields(c.args)...)
			for _, want := range c.has {
				if !slices.Contains(got, want) {
					t.Errorf("%q is not granted", want)
				}
			}
			for _, line := range got {
				if slices.ContainsFunc(append(c.none, "*", "escalate"), func(banned string) bool { return strings.Contains(line, banned) }) {
					t.Errorf("%q is granted", line)
				}
			}
		})
	}
}

func TestTheDeploymentGetsTheFlagsThatWereGiven(t *testing.T) {
	t.Setenv("WATCH_NAMESPACE", "shop, bank")
	stdout, _, _ := knockon(t, "manifests", "--image=example.com/k:1", "--projects", "--protected-namespaces=a,b*", "--role=admin=x", "--role=reader=y", "--restart-limit=3/1h")
	objects, err := schema.ReadObjects("stdout", []byte(stdout))
	if err != nil {
		t.Fatal(err)
	}
	deployment := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Deployment" })]
	args, _ := schema.MustParsePath("spec.template.spec.containers[0].args").Get(deployment.Object)
	for _, want := range []any{"--projects=true", "--protected-namespaces=a,b*", "--role=admin=x", "--role=reader=y", "--restart-limit=3/1h0m", "--namespaces=bank,shop"} {
		if !slices.Contains(args.([]any), want) {
			t.Errorf("%v lacks %s", args, want)
		}
	}
	if strings.Contains(fmt.Sprint(args), "--image") {
		t.Errorf("%v has a flag that run lacks", args)
	}
}

func TestTheFlagReferenceIsCurrent(t *testing.T) {
	const path, header = "../../docs/flags.md", "| Flag | Default | Meaning |\n|---|---|---|\n"
	t.Setenv("POD_NAMESPACE", "")
	var table strings.Builder
	runCommand().Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		standard := strings.Trim(f.DefValue, "[]")
		if standard != "" {
			standard = "`" + standard + "`"
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", strings.TrimSpace("--"+f.Name+" "+value), standard, usage)
	})
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	intro, got, _ := strings.Cut(string(page), header)
	if *update {
		if err := os.WriteFile(path, []byte(intro+header+table.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(table.String(), got); diff != "" {
		t.Errorf("%s is out of date; run this test with -update:\n%s", path, diff)
	}
}
