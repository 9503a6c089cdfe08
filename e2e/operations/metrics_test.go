package operations_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestMetricsShowWhatIsStuck(t *testing.T) {
	h := harness.New(t)
	op := h.StartOperator("--watch", "accounts.billing.example.com")
	_, quota := newProject(h, "Retain")
	taken := h.Namespace("taken")
	h.Applyf(`
		apiVersion: knockon.dev/v1beta1
		kind: ProjectDefinition
		metadata: {name: %s}
		spec: {quota: {quotaName: %s}}`, taken, quota)

	expect := func(want float64, name string, labels ...string) {
		t.Helper()
		h.Eventually(func() error {
			if found := op.Metrics().Find(name, labels...); len(found) != 1 || float64(found[0].Value) != want {
				return fmt.Errorf("%s%v is %v, want %v", name, labels, found, want)
			}
			return nil
		})
	}
	expect(1, "knockon_projects_not_ready", "reason=NamespaceConflict")
	expect(1, "knockon_quota_projects_outdated", "quota="+quota)
	expect(1, "knockon_watch_up", "kind=Namespace", "state=synced")
	expect(0, "knockon_watch_up", "kind=accounts.billing.example.com", "state=absent")
	expect(1, "knockon_watch_up", "kind=user.openshift.io/v1/Group", "state=absent")

	h.Patchf("Namespace", taken, `metadata: {annotations: {knockon.dev/adopt: %s}}`, taken)
	expect(0, "knockon_projects_not_ready", "reason=NamespaceConflict")
	expect(0, "knockon_quota_projects_outdated", "quota="+quota)
	op.Settle()
	if creates := op.Metrics().Sum("knockon_api_requests_total", "verb=create", "code=201"); creates < 4 {
		t.Errorf("%v creations are counted, want at least a namespace, two quotas and a binding", creates)
	}

	metrics := op.Metrics()
	for _, name := range regexp.MustCompile(`knockon_\w+`).FindAllString(readFile(h, "docs/operations.md"), -1) {
		if strings.HasSuffix(name, "_seconds") {
			name += "_count"
		}
		if len(metrics.Find(name)) == 0 {
			t.Errorf("the manual names %s, which the operator does not serve", name)
		}
	}
}
