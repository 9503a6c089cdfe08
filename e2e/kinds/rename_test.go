package kinds_test

import (
	"fmt"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestARenamedFieldOfADefinitionNeverReadsAsEmptied(t *testing.T) {
	h := harness.New(t)
	tenant := newClusterCRD(h, "Tenant").renaming(t, h, map[string]string{"v1alpha1": "admins", "v1": "owners"})
	alpha := version{name: "v1alpha1", spec: object("admins", listOfText)}
	stable := version{name: "v1", spec: object("owners", listOfText)}
	tenant.install(h, alpha)
	name := h.Name("atlas")
	tenant.createAt(h, "v1alpha1", name, `{admins: [ann]}`)
	flags := []string{"--groups=none", "--definition-gvk=" + tenant.String()}
	op := h.StartOperator(flags...)
	binding := waitSubjects(h, name, "admin", "ann")
	start := op.Mark()

	t.Log("while the old version is served, Knockon stays there")
	tenant.install(h, stable, alpha)
	op.WaitLog(tenant.String(), "v1 has no spec.admins")
	// The garbage collector may take an owner at a version that has just gone for a deleted one.
	h.WaitField("RoleBinding", binding.Key(), "metadata.ownerReferences[*].apiVersion", tenant.group+"/v1")
	h.Patch("Tenant.v1."+tenant.group, name, `spec: {owners: [bob]}`)
	waitSubjects(h, name, "admin", "bob")
	op.Restart()
	h.Patch("Tenant.v1."+tenant.group, name, `spec: {owners: [cat]}`)
	waitSubjects(h, name, "admin", "cat")
	h.WaitCondition(tenant.String(), name, "Ready", "True", "Provisioned")
	op.Settle()

	t.Log("with no version that fits, it writes nothing")
	mark := op.Mark()
	alpha.unserved = true
	tenant.install(h, stable, alpha)
	waitState(h, op, tenant.String(), "incompatible")
	op.WaitLog("KindUnavailable", "spec.admins", "--field")
	op.ExpectNoWrites(mark)

	t.Log("nor does a new process, which never saw the old version")
	op.Restart()
	refused := h.WaitCondition(tenant.String(), name, "Ready", "False", "KindUnavailable")
	expectWords(t, refused.Condition("Ready").Message, "definition.admins", "--field")
	op.Settle()
	if writes := op.Since(mark).Writes().Except(tenant.plural+"/status", "events"); len(writes) > 0 {
		t.Errorf("want no write but the condition, got:\n%s", writes)
	}

	t.Log("--field is the cure")
	op.Restart(append(flags, "--field=definition.admins@v1=spec.owners")...)
	h.WaitCondition(tenant.String(), name, "Ready", "True", "Provisioned")
	h.Patch(tenant.String(), name, `spec: {owners: [dan]}`)
	if now := waitSubjects(h, name, "admin", "dan"); now.GetUID() != binding.GetUID() {
		t.Errorf("the binding was lost on the way:\n%s", op.Since(start).Writes())
	}
}

func TestARenamedFieldOfAQuotaNeverReadsAsEmptied(t *testing.T) {
	h := harness.New(t)
	size := newClusterCRD(h, "Size")
	size.install(h, version{spec: object("resourceQuota", anything)})
	size.create(h, "small", `{resourceQuota: {hard: {pods: 5}}}`)
	labelled, stripped := h.Name("labelled"), h.Name("stripped")
	op := h.StartOperator("--groups=none", "--quota-gvk="+size.String())
	for _, name := range []string{labelled, stripped} {
		h.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}, spec: {quota: {quotaName: small}}}`, name)
		h.WaitCondition(definitionKind, name, "Ready", "True", "Provisioned")
	}

	op.Kill()
	size.install(h, version{spec: object("caps", anything)})
	h.Eventually(func() error { return size.publishes(t, h, "caps") })
	h.Patch("ResourceQuota", stripped+"/default", `metadata: {labels: null}`)
	op.Start()
	fresh := h.Name("fresh")
	h.Applyf(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}, spec: {admins: [ann], quota: {quotaName: small}}}`, fresh)
	expectWords(t, h.WaitCondition(definitionKind, fresh, "Ready", "False", "KindUnavailable").Condition("Ready").Message, "spec.resourceQuota.hard", "--field")
	if h.Can("ann", "create", "pods", fresh) {
		t.Error("a new project has access and no limits")
	}
	for _, name := range []string{labelled, stripped} {
		refused := h.WaitCondition(definitionKind, name, "Ready", "False", "KindUnavailable")
		expectWords(t, refused.Condition("Ready").Message, "spec.resourceQuota.hard", "--field")
		op.Settle()
		h.WaitField("ResourceQuota", name+"/default", "spec.hard.pods", "5")
	}

	t.Log("--field is the cure")
	h.Patch(size.String(), "small", `spec: {caps: {hard: {pods: 6}}}`)
	op.Restart("--groups=none", "--quota-gvk="+size.String(), "--field=quota.resourceQuota=spec.caps")
	for _, name := range []string{labelled, stripped, fresh} {
		h.WaitCondition(definitionKind, name, "Ready", "True", "Provisioned")
		h.WaitField("ResourceQuota", name+"/default", "spec.hard.pods", "6")
	}
}

func TestAFieldThatIsRemappedIsFollowedWhileRunning(t *testing.T) {
	h := harness.New(t)
	tenant := newClusterCRD(h, "Tenant").renaming(t, h, map[string]string{"v1alpha1": "admins", "v1": "owners"})
	alpha := version{name: "v1alpha1", spec: object("admins", listOfText)}
	stable := version{name: "v1", spec: object("owners", listOfText)}
	tenant.install(h, alpha)
	name := h.Name("atlas")
	tenant.createAt(h, "v1alpha1", name, `{admins: [ann]}`)
	op := h.StartOperator("--groups=none", "--definition-gvk="+tenant.String(), "--field=definition.admins@v1=spec.owners")
	binding := waitSubjects(h, name, "admin", "ann")

	mark := op.Mark()
	tenant.install(h, stable, alpha)
	waitVersion(h, op, mark, tenant, "v1")
	h.Patch("Tenant.v1."+tenant.group, name, `spec: {owners: [ann, bob]}`)
	if now := waitSubjects(h, name, "admin", "ann", "bob"); now.GetUID() != binding.GetUID() {
		t.Errorf("the binding was lost on the way:\n%s", op.Since(mark).Writes())
	}
}

func TestARenamedFieldOfASourceTriggersNothing(t *testing.T) {
	h := harness.New(t)
	database := newCRD(h, "Database").renaming(t, h, map[string]string{"v1alpha1": "endpoint", "v1": "address"})
	backup, report := newCRD(h, "Backup"), newCRD(h, "Report")
	alpha := version{name: "v1alpha1", spec: object("endpoint", text)}
	stable := version{name: "v1", spec: object("address", text)}
	database.install(h, alpha)
	backup.install(h)
	report.install(h)
	ns := h.Namespace("shop")
	orders, daily := ns+"/orders", ns+"/daily"
	database.createAt(h, "v1alpha1", orders, `{endpoint: one}`)
	backup.create(h, daily, `{database: orders}`)
	report.create(h, daily, `{database: orders}`)
	// Backups follow the one field. Reports, in a second install, follow all of the content.
	op := h.StartOperator("--projects=false", triggerFlag(database, backup))
	whole := h.StartOperator("--projects=false", "--name=whole", fmt.Sprintf("--trigger=from=%s,to=%s,ref=spec.database", database, report))
	waitRecorded(h, op, backup.String(), daily)
	waitRecorded(h, whole, report.String(), daily)
	setAddress := func(address string) func() {
		return func() { h.Patchf("Database.v1."+database.group, orders, `spec: {address: %s}`, address) }
	}

	mark := op.Mark()
	database.install(h, stable, alpha)
	op.WaitLog(database.String(), "v1 has no spec.endpoint")
	waitVersion(h, whole, mark, database, "v1")
	op.ExpectNoWrites(mark)
	whole.Settle()
	if got := h.Get(report.String(), daily); got.Annotation(triggeredAt) != "" {
		t.Errorf("a change of version triggered:\n%s", got)
	}
	expectTouches(t, h, op, backup, setAddress("two"), daily)
	waitTouch(h, report, daily, "")

	mark = op.Mark()
	alpha.unserved = true
	database.install(h, stable, alpha)
	waitState(h, op, database.String(), "incompatible")
	op.Restart()
	waitState(h, op, database.String(), "incompatible")
	setAddress("three")()
	op.ExpectNoWrites(mark)

	expectTouches(t, h, op, backup, func() {
		alpha.unserved = false
		database.install(h, stable, alpha)
	}, daily)
}

func TestAFieldRenamedWithinItsVersionOrMisspeltIsReported(t *testing.T) {
	h := harness.New(t)
	database, backup, report := newCRD(h, "Database"), newCRD(h, "Backup"), newCRD(h, "Report")
	database.install(h, version{spec: object("endpoint", text)})
	backup.install(h)
	report.install(h, version{spec: object("database", text)})
	ns := h.Namespace("shop")
	database.create(h, ns+"/orders", `{endpoint: one}`)
	backup.create(h, ns+"/daily", `{database: orders}`)
	op := h.StartOperator("--projects=false", triggerFlag(database, backup), fmt.Sprintf("--trigger=from=ConfigMap,to=%s,ref=spec.databse", report))
	op.WaitLog("KindUnavailable", report.String(), "spec.databse")
	waitRecorded(h, op, backup.String(), ns+"/daily")

	mark := op.Mark()
	database.install(h, version{spec: object("address", text)})
	h.Patch(database.String(), ns+"/orders", `metadata: {labels: {stored: again}}`)
	waitState(h, op, database.String(), "incompatible")
	op.ExpectNoWrites(mark)
}
