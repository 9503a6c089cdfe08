// Package commands tests plan, why, import and render from outside.
package commands

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A desk is somebody who runs commands with the rights to get and list, and no
// others. The test fails if they try anything more.
type desk struct {
	*harness.T
	t     *testing.T
	user  *harness.User
	flags []string
}

// newDesk gives every command these flags.
func newDesk(t *testing.T, flags ...string) desk {
	h := harness.New(t)
	role := h.Name("looker")
	h.Applyf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
	  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}`, role)
	d := desk{T: h, t: t, user: h.User(role), flags: flags}
	mark := h.Mark()
	t.Cleanup(func() {
		more := h.Since(mark, d.user.Username).Where(func(r harness.Request) bool { return r.Verb != "get" && r.Verb != "list" })
		if len(more) > 0 {
			t.Errorf("the commands did more than get and list:\n%s", more)
		}
	})
	return d
}

// step runs a subtest, and removes what that created.
func (d desk) step(name string, test func(d desk)) {
	d.t.Run(name, func(t *testing.T) { test(desk{T: harness.New(t), t: t, user: d.user, flags: d.flags}) })
}

func (d desk) run(stdin string, args ...string) harness.Result {
	d.t.Helper()
	cmd := d.Command("knockon", append(append(args, "--kubeconfig="+d.user.Kubeconfig), d.flags...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return d.Run(cmd)
}

func (d desk) decode(result harness.Result, into any) {
	d.t.Helper()
	d.Must(json.Unmarshal([]byte(d.Succeeds(result)), into))
}

func (d desk) equal(what string, want, got any) {
	d.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		d.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expect checks an exit status, and that each part is somewhere in the output.
func (d desk) expect(result harness.Result, code int, parts ...string) {
	d.t.Helper()
	for _, part := range parts {
		if !strings.Contains(result.Stdout+result.Stderr, part) {
			d.t.Errorf("want %q in: %s", part, result)
		}
	}
	if result.Code != code {
		d.t.Errorf("want exit status %d: %s", code, result)
	}
}

// installCRDs is for a test that runs no operator.
func (d desk) installCRDs() {
	d.t.Helper()
	d.Install(harness.OperatorOptions{})
	d.waitPublished("knockon.dev/v1beta1", "ProjectDefinition")
	d.waitPublished("knockon.dev/v1beta1", "ProjectQuota")
}

// waitPublished waits for a new kind's OpenAPI schema, which trails its CRD.
func (d desk) waitPublished(apiVersion, kind string) {
	d.t.Helper()
	d.Eventually(func() error {
		if doc := d.Kubectl("get", "--raw", "/openapi/v3/apis/"+apiVersion); !strings.Contains(doc.Stdout, `"kind":"`+kind+`"`) {
			return fmt.Errorf("no schema of %s yet: %s", kind, doc.Stderr)
		}
		return nil
	})
}

func (d desk) provisioned(projects ...string) {
	d.t.Helper()
	for _, name := range projects {
		d.WaitCondition("ProjectDefinition", name, "Ready", "True", "Provisioned")
	}
}

// runPods creates Pods, and waits until the namespace's quota has counted them.
func (d desk) runPods(namespace string, n int) {
	d.t.Helper()
	d.WaitExists("ServiceAccount", namespace+"/default")
	for i := range n {
		d.Eventually(func() error {
			return d.TryApply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: pod-%d}, spec: {containers: [{name: app, image: app}]}}`, namespace, i))
		})
	}
	d.WaitField("ResourceQuota", namespace+"/default", "status.used.pods", fmt.Sprint(n))
}

// freezeQuota has admission refuse changes to the spec of the namespace's ResourceQuota.
func (d desk) freezeQuota(namespace string) {
	d.t.Helper()
	d.Refuse(harness.Refusal{
		Resources: []string{"resourcequotas"}, Operation: "UPDATE", KeyPrefix: namespace + "/",
		Policy: "freeze", Message: "frozen for audit", // docs/commands.md shows both
	})
}

func quota(name, spec string) string {
	return fmt.Sprintf("apiVersion: knockon.dev/v1beta1\nkind: ProjectQuota\nmetadata: {name: %s}\nspec: {%s}\n---\n", name, spec)
}

func definition(name, spec string, args ...any) string {
	return fmt.Sprintf("apiVersion: knockon.dev/v1beta1\nkind: ProjectDefinition\nmetadata: {name: %s}\nspec: {%s}\n---\n", name, fmt.Sprintf(spec, args...))
}
