// Package operations_test covers installing, running and removing the operator.
package operations_test

import (
	"os"
	"path/filepath"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// newProject creates a quota and a project with the admin "user1", and waits until both are ready.
func newProject(h *harness.T, policy string) (project, quota string) {
	project, quota = h.Name("atlas"), h.Name("small")
	h.Applyf(`
		apiVersion: knockon.dev/v1beta1
		kind: ProjectQuota
		metadata: {name: %[1]s}
		spec: {resourceQuota: {hard: {pods: 10}}}
		---
		apiVersion: knockon.dev/v1beta1
		kind: ProjectDefinition
		metadata: {name: %[2]s}
		spec: {admins: [user1], deletionPolicy: %[3]s, quota: {quotaName: %[1]s}}`, quota, project, policy)
	h.WaitCondition("ProjectDefinition", project, "Ready", "True", "Provisioned")
	h.WaitField("ProjectQuota", quota, "status.updated", "1")
	return project, quota
}

func setPods(h *harness.T, quota, pods string) {
	h.Patchf("ProjectQuota", quota, `spec: {resourceQuota: {hard: {pods: %s}}}`, pods)
}

func waitPods(h *harness.T, project, pods string) {
	h.WaitField("ResourceQuota", project+"/default", "spec.hard.pods", pods)
}

func readFile(h *harness.T, path string) string {
	content, err := os.ReadFile(filepath.Join(h.Cluster.Root(), path))
	h.Must(err)
	return string(content)
}
