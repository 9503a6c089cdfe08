package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The model stands in for the operator elsewhere. Here the real one has its say.
func TestTheOperatorKeepsWhatWasImported(t *testing.T) {
	h := harness.New(t)
	h.StartOperator("--groups=none")
	a, b, c := h.Namespace("a"), h.Namespace("b"), h.Namespace("c")
	namespaces := []string{a, b, c}
	objects := []string{
		hard(a+"/tier", "requests.cpu: 500m, requests.memory: 1.5Gi"), hard(a+"/objects", "pods: 20"),
		hard(b+"/default", `requests.cpu: "0.5", requests.memory: 1610612736, pods: 20`),
		hard(c+"/main", "pods: 3"), o("ResourceQuota", c+"/best", "spec: {hard: {pods: 1}, scopes: [BestEffort]}"),
		o("LimitRange", c+"/limits", "spec: {limits: [{type: Container, max: {cpu: 2}, min: {memory: 1Mi}}]}"),
		bind(a+"/owners", "admin", user("ann"), team("oidc:maps")), bind(a+"/ci", "edit", bot, user("bea")),
		bind(b+"/"+b+"-admin", "view", user("ann")), bind(b+"/"+b+"-member", "edit", bot),
		bind(c+"/custom", "cluster-admin", user("ann")),
	}
	for _, object := range objects {
		h.Create(fmt.Sprintf("{apiVersion: %s, %s", apiVersions[parseItems(t, object)[0].Kind], object[1:]))
	}
	inForce := func() map[string]int64 {
		var w world
		for _, namespace := range namespaces {
			for _, kind := range []string{"ResourceQuota", "LimitRange", "RoleBinding"} {
				for _, object := range h.List(kind, namespace) {
					data, err := object.MarshalJSON()
					h.Must(err)
					w.items = append(w.items, parseItems(t, string(data))...)
				}
			}
		}
		return w.inForce()
	}
	before := inForce()

	commands := h.Succeeds(h.Knockon(append([]string{"import", "--adopt-commands"}, namespaces...)...))
	for command := range strings.Lines(commands) {
		h.Succeeds(h.Kubectl(strings.Fields(command)[1:]...))
	}
	h.Apply(h.Succeeds(h.Knockon(append([]string{"import"}, namespaces...)...)))
	for _, namespace := range namespaces {
		h.WaitCondition("ProjectDefinition", namespace, "Ready", "True", "Provisioned")
	}
	h.WaitGone("ResourceQuota", a+"/tier")
	h.WaitGone("RoleBinding", a+"/owners")
	h.WaitGone("LimitRange", c+"/limits")

	if diff := cmp.Diff(before, inForce()); diff != "" || len(before) == 0 {
		t.Errorf("(-before +after):\n%s", diff)
	}
	h.WaitField("ProjectQuota", h.Get("ProjectDefinition", b).Field("spec.quota.quotaName"), "status.projects", "2")
}
