package kinds_test

import (
	"fmt"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// The one kind is both the definition of projects and the source of a trigger.
func TestOneProcessFollowsAKindThroughItsWholeLife(t *testing.T) {
	h := harness.New(t)
	tenant, invoice := newClusterCRD(h, "Tenant"), newClusterCRD(h, "Invoice")
	spec := object("admins", listOfText, "description", text)
	alpha, stable := version{name: "v1alpha1", spec: spec}, version{name: "v1", spec: spec}
	name := h.Name("atlas")
	invoice.install(h)
	invoice.create(h, name, `{}`)

	op := h.StartOperator("--groups=none", "--definition-gvk="+tenant.String(), tenant.pluralFlag(),
		fmt.Sprintf("--trigger=from=%s,to=%s,ref=metadata.name,field=spec.admins", tenant, invoice))
	waitState(h, op, tenant.String(), "absent")
	op.WaitLog(tenant.String(), "KindUnavailable", "install its CRD")

	edits := 0
	expectWork := func() {
		t.Helper()
		edits++
		admin := fmt.Sprint("user", edits)
		last := h.Get(invoice.String(), name).Annotation(triggeredAt)
		h.Patchf(tenant.String(), name, `spec: {admins: [%s]}`, admin)
		waitSubjects(h, name, "admin", admin)
		h.WaitCondition(tenant.String(), name, "Ready", "True", "Provisioned")
		waitTouch(h, invoice, name, last)
		op.Settle()
	}
	expectNoTouch := func(mark harness.Mark) {
		t.Helper()
		op.Settle()
		if writes := op.Since(mark).Writes().On(invoice.plural); len(writes) > 0 {
			t.Errorf("a change of version triggered:\n%s", writes)
		}
	}

	t.Log("install at v1alpha1")
	tenant.install(h, alpha)
	tenant.createAt(h, "v1alpha1", name, `{admins: [user0]}`)
	waitRecorded(h, op, invoice.String(), name)
	expectWork()
	namespace := h.Get("Namespace", name)
	goroutines := op.Metrics().Sum("go_goroutines")

	t.Log("move to v1")
	mark := op.Mark()
	tenant.install(h, stable, alpha)
	waitVersion(h, op, mark, tenant, "v1")
	expectNoTouch(mark)
	expectWork()

	t.Log("stop serving v1alpha1")
	mark = op.Mark()
	alpha.unserved = true
	tenant.install(h, stable, alpha)
	expectNoTouch(mark)
	expectWork()
	// The garbage collector cannot find an owner at a version that is not served.
	h.WaitField("RoleBinding", name+"/"+name+"-admin", "metadata.ownerReferences[*].apiVersion", tenant.group+"/v1")

	t.Log("remove v1alpha1")
	tenant.migrate(h, "v1")
	tenant.install(h, stable)
	expectWork()

	t.Log("delete the CRD")
	last := op.Mark()
	h.RemoveCRD(tenant.name())
	waitState(h, op, tenant.String(), "absent")
	expectNoTouch(last)

	t.Log("install it again")
	tenant.install(h, stable)
	tenant.create(h, name, `{admins: [returned]}`)
	waitSubjects(h, name, "admin", "returned")
	expectWork()

	if now := h.Get("Namespace", name); now.GetUID() != namespace.GetUID() || now.GetDeletionTimestamp() != nil {
		t.Errorf("the namespace did not survive:\n%s", now)
	}
	if stale := op.Since(mark).Where(func(r harness.Request) bool { return r.Version == "v1alpha1" }); len(stale) > 0 {
		t.Errorf("v1alpha1 was still asked for after the move:\n%s", stale)
	}
	// An informer that leaked would keep about ten.
	h.Eventually(func() error {
		if now := op.Metrics().Sum("go_goroutines"); now > goroutines+3 {
			return fmt.Errorf("%.0f goroutines, and %.0f after the first install", now, goroutines)
		}
		return nil
	})
}

func TestStatusAndScopeAreFoundAgainAfterACRDUpdate(t *testing.T) {
	h := harness.New(t)
	tenant, licence := newClusterCRD(h, "Tenant"), newCRD(h, "Licence")
	tenant.install(h, version{noSubresource: true})
	licence.install(h)
	op := h.StartOperator("--groups=none", "--definition-gvk="+tenant.String(), "--watch="+licence.String())
	name := h.Name("atlas")
	tenant.create(h, name, `{admins: [ann]}`)
	h.WaitField(tenant.String(), name, "status.conditions[*].reason", "Provisioned")

	tenant.install(h, version{})
	h.Patchf(tenant.String(), name, `spec: {dependsOn: [{apiVersion: %s/v1, kind: Licence, name: site}]}`, licence.group)
	h.WaitCondition(tenant.String(), name, "Ready", "False", "DependencyNotReady")

	tenant.install(h, version{noSubresource: true})
	h.RemoveCRD(licence.name())
	licence.clusterScoped = true
	licence.install(h)
	licence.create(h, "site", `{}`)
	h.WaitField(tenant.String(), name, "status.conditions[*].reason", "Provisioned")
	op.Settle()
	op.ExpectNoWrites(op.Mark())
}

func TestWatchesAreRenewedAfterTheAPIServerRestarts(t *testing.T) {
	h := harness.New(t)
	s := newShop(h)
	op := s.follow(h, `{endpoint: one}`, `{database: orders}`)

	expectTouches(t, h, op, s.backup, func() {
		h.RestartAPIServer()
		h.Patch(s.database.String(), s.orders, `spec: {endpoint: two}`)
	}, s.daily)
	waitState(h, op, s.database.String(), "synced")
}
