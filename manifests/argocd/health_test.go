package argocd_test

import (
	"fmt"
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"
)

// health runs a kind's check on an object at generation 2, whose status is a
// Lua expression. As in Argo CD, the script cannot count on the string library.
func health(t *testing.T, kind, status string) (health, message string) {
	t.Helper()
	var patch struct{ Data map[string]string }
	data, err := os.ReadFile("argocd-cm.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &patch)
	}
	if err != nil {
		t.Fatal(err)
	}

	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	script := patch.Data["resource.customizations.health.knockon.dev_"+kind]
	if err := vm.DoString("obj = {metadata = {generation = 2}, status = " + status + "}\n" + script); err != nil {
		t.Fatal(err)
	}
	result := vm.Get(-1)
	return vm.GetField(result, "status").String(), vm.GetField(result, "message").String()
}

func ready(generation int, status, reason string) string {
	return fmt.Sprintf(`{conditions = {
		{type = "OtherQuota", status = "True", observedGeneration = 2},
		{type = "Ready", observedGeneration = %d, status = %q, reason = %q, message = "why"}}}`, generation, status, reason)
}

func TestHealthFollowsReady(t *testing.T) {
	for _, tc := range []struct{ kind, status, reason, want string }{
		{"ProjectDefinition", "True", "Provisioned", "Healthy"},
		{"ProjectDefinition", "False", "QuotaNotFound", "Progressing"},
		{"ProjectDefinition", "False", "QuotaPending", "Progressing"},
		{"ProjectDefinition", "False", "Contested", "Degraded"},
		{"ProjectDefinition", "False", "DependencyNotReady", "Progressing"},
		{"ProjectDefinition", "False", "NamespaceTerminating", "Progressing"},
		{"ProjectDefinition", "False", "Suspended", "Suspended"},
		{"ProjectDefinition", "False", "InvalidSpec", "Degraded"},
		{"ProjectDefinition", "False", "KindNotWatched", "Degraded"},
		{"ProjectDefinition", "False", "KindUnavailable", "Degraded"},
		{"ProjectDefinition", "False", "NamespaceConflict", "Degraded"},
		{"ProjectDefinition", "False", "GroupConflict", "Degraded"},
		{"ProjectDefinition", "False", "ApplyFailed", "Degraded"},
		{"ProjectQuota", "True", "UpToDate", "Healthy"},
		{"ProjectQuota", "False", "Updating", "Progressing"},
		{"ProjectQuota", "False", "QuotaPending", "Progressing"},
		{"ProjectQuota", "False", "UpdateFailed", "Degraded"},
		{"ProjectQuota", "False", "InvalidSpec", "Degraded"},
	} {
		t.Run(tc.kind+" "+tc.reason, func(t *testing.T) {
			if got, message := health(t, tc.kind, ready(2, tc.status, tc.reason)); got != tc.want || message != "why" {
				t.Errorf("got %s (%s), want %s (why)", got, message, tc.want)
			}
		})
	}
}

func TestAnUnseenGenerationIsProgressing(t *testing.T) {
	for _, kind := range []string{"ProjectDefinition", "ProjectQuota"} {
		for _, status := range []string{"nil", "{}", "{observedGeneration = -1}", "{conditions = {}}", ready(1, "True", "Any"), ready(1, "False", "InvalidSpec")} {
			if got, _ := health(t, kind, status); got != "Progressing" {
				t.Errorf("%s with the status %s is %s", kind, status, got)
			}
		}
	}
}
