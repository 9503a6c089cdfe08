package kinds_test

import (
	"fmt"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func define(h *harness.T, name, spec string) {
	h.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}, spec: %s}`, name, spec)
}

func TestAProjectWaitsForWhatItDependsOn(t *testing.T) {
	h := harness.New(t)
	account := newCRD(h, "Account")
	finance, atlas := h.Namespace("finance"), h.Name("atlas")
	maps := finance + "/maps"
	op := h.StartOperator("--groups=none", "--watch="+account.name(), "--watch=cm")
	waitReason := func(t *testing.T, project, reason string, words ...string) {
		t.Helper()
		h.Eventually(func() error {
			return h.Get(definitionKind, project).CheckCondition("Ready", "False", reason)
		})
		expectWords(t, h.Get(definitionKind, project).Condition("Ready").Message, words...)
	}
	setCondition := func(status string, generation int) {
		h.PatchStatus(account.String(), maps, fmt.Sprintf(`status: {conditions: [{type: Funded, status: %q, observedGeneration: %d}]}`, status, generation))
	}
	expectNoAccess := func(t *testing.T) {
		t.Helper()
		if op.Settle(); h.Exists("RoleBinding", atlas+"/"+atlas+"-admin") {
			t.Error("access came before the dependency")
		}
	}

	t.Run("whose kind is not installed yet", func(t *testing.T) {
		define(h, atlas, fmt.Sprintf(`{admins: [ann, bob], quota: {quotaDefinition: {resourceQuota: {hard: {pods: 5}}}},
			dependsOn: [{apiVersion: %s/v1, kind: Account, namespace: %s, name: maps, condition: Funded}]}`, account.group, finance))
		waitReason(t, atlas, "KindUnavailable", account.group)
		h.WaitField("ResourceQuota", atlas+"/default", "spec.hard.pods", "5")
		expectNoAccess(t)
	})
	t.Run("which does not exist yet", func(t *testing.T) {
		account.install(h)
		waitReason(t, atlas, "DependencyNotReady", "spec.dependsOn[0]", "Account", maps)
	})
	t.Run("whose condition is false, or of an earlier generation", func(t *testing.T) {
		account.create(h, maps, `{budget: 1}`)
		setCondition("False", 1)
		h.Patch(account.String(), maps, `spec: {budget: 2}`)
		setCondition("True", 1)
		expectNoAccess(t)
		waitReason(t, atlas, "DependencyNotReady", "Funded")
	})
	t.Run("until it holds", func(t *testing.T) {
		setCondition("True", 2)
		waitSubjects(h, atlas, "admin", "ann", "bob")
		h.WaitCondition(definitionKind, atlas, "Ready", "True", "Provisioned")
	})
	t.Run("and is not woken by other fields", func(t *testing.T) {
		op.Settle()
		before := op.Metrics().Sum("knockon_reconciles_total")
		h.PatchStatus(account.String(), maps, `status: {balance: 7}`)
		account.create(h, finance+"/other", `{}`)
		op.Settle()
		if woken := op.Metrics().Sum("knockon_reconciles_total") - before; woken != 0 {
			t.Errorf("%.0f reconciles, want none", woken)
		}
	})
	t.Run("its deletion removes nothing, adds nobody, and still revokes", func(t *testing.T) {
		h.Delete(account.String(), maps)
		waitReason(t, atlas, "DependencyNotReady", maps)
		waitSubjects(h, atlas, "admin", "ann", "bob")
		h.Patch(definitionKind, atlas, `spec: {admins: [ann, cat]}`)
		waitSubjects(h, atlas, "admin", "ann")
	})
	t.Run("nor does the removal of its kind", func(t *testing.T) {
		h.RemoveCRD(account.name())
		waitReason(t, atlas, "KindUnavailable", account.group)
		waitSubjects(h, atlas, "admin", "ann")
	})
	t.Run("a namespace left out is the project's own", func(*testing.T) {
		name := h.Name("own")
		define(h, name, `{admins: [ann], dependsOn: [{apiVersion: v1, kind: ConfigMap, name: approved}]}`)
		h.WaitCondition(definitionKind, name, "Ready", "False", "DependencyNotReady")
		h.Createf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: approved}}`, name)
		waitSubjects(h, name, "admin", "ann")
	})
	t.Run("a kind that no flag names says which flag to add", func(t *testing.T) {
		name := h.Name("unwatched")
		define(h, name, `{admins: [ann], dependsOn: [{apiVersion: apps/v1, kind: Deployment, name: api}]}`)
		waitReason(t, name, "KindNotWatched", "--watch", "Deployment.apps")
	})
}
