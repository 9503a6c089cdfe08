package kinds_test

import (
	"fmt"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func triggerFlag(from, to crd) string {
	return fmt.Sprintf("--trigger=from=%s,to=%s,ref=spec.database,field=spec.endpoint", from, to)
}

func TestTriggerPatchesExactlyTheDependentsOnce(t *testing.T) {
	h := harness.New(t)
	database, backup := newCRD(h, "Database"), newCRD(h, "Backup")
	database.install(h)
	backup.install(h)
	ns, elsewhere := h.Namespace("shop"), h.Namespace("blog")
	orders, users := ns+"/orders", ns+"/users"
	daily, hourly, ofUsers := ns+"/daily", ns+"/hourly", ns+"/of-users"
	database.create(h, orders, `{endpoint: "one:5432", size: 1}`)
	backup.create(h, daily, `{database: orders}`)
	backup.create(h, hourly, `{database: orders}`)
	backup.create(h, ofUsers, `{database: users}`)
	backup.create(h, ns+"/unset", `{database: ""}`)
	backup.create(h, elsewhere+"/daily", `{database: orders}`)

	op := h.StartOperator("--projects=false", triggerFlag(database, backup))
	waitRecorded(h, op, backup.String(), daily, hourly, ofUsers, elsewhere+"/daily")
	setEndpoint := func(endpoint string) func() {
		return func() { h.Patchf(database.String(), orders, `spec: {endpoint: %s}`, endpoint) }
	}
	whileDown := func(change func()) func() {
		return func() {
			op.Stop()
			change()
			op.Start()
		}
	}

	t.Run("the first sight only records", func(t *testing.T) {
		for _, o := range h.List(backup.String(), "") {
			if cause := o.Annotation(triggeredBy); cause != "" {
				t.Errorf("%s was triggered by %s", o.Key(), cause)
			}
		}
	})
	t.Run("a change to the field names its cause and never the value", func(t *testing.T) {
		cause := expectTouches(t, h, op, backup, setEndpoint("canary-value"), daily, hourly)
		expectWords(t, cause, "Database", "orders", "spec.endpoint", "changed")
		touched := h.Get(backup.String(), daily)
		if strings.Contains(touched.String()+op.Logs(), "canary-value") {
			t.Errorf("the value is in the log or on the dependent:\n%s", touched)
		}
		if touched.GetGeneration() != 1 {
			t.Errorf("the patch went beyond metadata:\n%s", touched)
		}
	})
	t.Run("a change to anything else writes nothing", func(t *testing.T) {
		mark := op.Mark()
		h.Patch(database.String(), orders, `{metadata: {labels: {tier: gold}}, spec: {size: 2}}`)
		h.PatchStatus(database.String(), orders, `status: {phase: Ready}`)
		h.Patch(backup.String(), daily, `spec: {keep: 7}`)
		database.create(h, ns+"/unused", `{endpoint: any}`)
		op.ExpectNoWrites(mark)
	})
	t.Run("removing the field is a change", func(t *testing.T) {
		expectTouches(t, h, op, backup, setEndpoint("null"), daily, hourly)
	})
	t.Run("the source appears", func(t *testing.T) {
		cause := expectTouches(t, h, op, backup, func() { database.create(h, users, `{}`) }, ofUsers)
		expectWords(t, cause, "users", "created")
	})
	t.Run("the source is deleted", func(t *testing.T) {
		cause := expectTouches(t, h, op, backup, func() { h.Delete(database.String(), users) }, ofUsers)
		expectWords(t, cause, "users", "deleted")
	})
	t.Run("an operator start writes nothing", func(t *testing.T) {
		mark := op.Mark()
		op.Kill()
		op.Start()
		op.ExpectNoWrites(mark)
	})
	t.Run("two changes and a creation during downtime trigger once", func(t *testing.T) {
		expectTouches(t, h, op, backup, whileDown(func() {
			setEndpoint("two")()
			setEndpoint("three")()
			database.create(h, users, `{endpoint: four}`)
		}), daily, hourly, ofUsers)
	})
	t.Run("a deletion during downtime triggers once", func(t *testing.T) {
		expectTouches(t, h, op, backup, whileDown(func() { h.Delete(database.String(), users) }), ofUsers)
	})
	t.Run("a dependent that names another source follows that one alone", func(t *testing.T) {
		last := h.Patch(backup.String(), hourly, `spec: {database: unused}`).Annotation(triggeredAt)
		op.Settle()
		if got := h.Get(backup.String(), hourly); got.Annotation(triggeredAt) != last {
			t.Errorf("its own edit triggered it:\n%s", got)
		}
		expectTouches(t, h, op, backup, setEndpoint("five"), daily)
	})
	t.Run("the watches file is the same as the flag", func(t *testing.T) {
		expectTouches(t, h, op, backup, func() {
			op.Stop()
			setEndpoint("six")()
			op.Options.Flags = []string{"--projects=false", watchesFile(t, `
				- {group: %s, kind: Backup, touch: true,
				   dependsOn: [{kind: %s, name: "${spec.database}", fields: [spec.endpoint]}]}`, backup.group, database)}
			op.Start()
		}, daily)
	})
}

func TestTriggerWithoutRefReachesTheWholeNamespace(t *testing.T) {
	h := harness.New(t)
	database, backup := newCRD(h, "Database"), newCRD(h, "Backup")
	database.install(h)
	backup.install(h)
	ns, elsewhere := h.Namespace("shop"), h.Namespace("blog")
	a, b := ns+"/a", ns+"/b"
	for _, key := range []string{a, b, elsewhere + "/c"} {
		backup.create(h, key, `{}`)
	}
	// By plural and in the other form, as kubectl would take them.
	op := h.StartOperator("--projects=false", fmt.Sprintf("--trigger=from=%s,to=%s/v1/backup", database.name(), backup.group))
	waitRecorded(h, op, backup.String(), a, b, elsewhere+"/c")

	expectTouches(t, h, op, backup, func() { database.create(h, ns+"/orders", `{size: 1}`) }, a, b)
	expectTouches(t, h, op, backup, func() { h.Patch(database.String(), ns+"/orders", `spec: {size: 2}`) }, a, b)

	mark := op.Mark()
	h.Patch(database.String(), ns+"/orders", `metadata: {annotations: {note: hello}}`)
	h.PatchStatus(database.String(), ns+"/orders", `status: {phase: Ready}`)
	op.ExpectNoWrites(mark)

	expectTouches(t, h, op, backup, func() { h.Delete(database.String(), ns+"/orders") }, a, b)
}

func TestTwoKindsThatTriggerEachOtherSettle(t *testing.T) {
	h := harness.New(t)
	ping, pong := newCRD(h, "Ping"), newCRD(h, "Pong")
	ping.install(h)
	pong.install(h)
	key := h.Namespace("table") + "/ball"
	ping.create(h, key, `{n: 0}`)
	pong.create(h, key, `{n: 0}`)
	// Each follows the very annotations that a touch writes.
	const both = "field=spec,field=metadata.annotations"
	op := h.StartOperator("--projects=false",
		fmt.Sprintf("--trigger=from=%s,to=%s,%s", ping, pong, both),
		fmt.Sprintf("--trigger=from=%s,to=%s,%s", pong, ping, both))
	waitRecorded(h, op, ping.String(), key)
	waitRecorded(h, op, pong.String(), key)

	expectTouches(t, h, op, pong, func() { h.Patch(ping.String(), key, `spec: {count: 1}`) }, key)
	expectTouches(t, h, op, ping, func() { h.Patch(pong.String(), key, `metadata: {annotations: {note: hello}}`) }, key)
}

func TestTriggerLimitStillDeliversTheLastChange(t *testing.T) {
	h := harness.New(t)
	database, backup := newCRD(h, "Database"), newCRD(h, "Backup")
	database.install(h)
	backup.install(h)
	ns := h.Namespace("shop")
	for _, name := range []string{"busy", "calm"} {
		database.create(h, ns+"/"+name, `{endpoint: e0}`)
		backup.create(h, ns+"/"+name, `{database: `+name+`}`)
	}
	op := h.StartOperator("--projects=false", "--trigger-limit=2/1h", triggerFlag(database, backup))
	waitRecorded(h, op, backup.String(), ns+"/busy", ns+"/calm")
	edits := 0
	edit := func(name string) func() {
		return func() {
			edits++
			h.Patchf(database.String(), ns+"/"+name, `spec: {endpoint: e%d}`, edits)
		}
	}

	expectTouches(t, h, op, backup, edit("busy"), ns+"/busy")
	expectTouches(t, h, op, backup, edit("busy"), ns+"/busy")
	expectTouches(t, h, op, backup, func() {
		edit("busy")()
		edit("calm")()
	}, ns+"/calm")

	// What was held back is not lost with the process, and a short limit lets all through in the end.
	op.Stop()
	op.Options.Flags = []string{"--projects=false", "--trigger-limit=1/2s", triggerFlag(database, backup)}
	expectTouches(t, h, op, backup, op.Start, ns+"/busy")
	expectTouches(t, h, op, backup, edit("busy"), ns+"/busy")
}

func TestTwoInstallsKeepSeparateRecords(t *testing.T) {
	h := harness.New(t)
	database, backup := newCRD(h, "Database"), newCRD(h, "Backup")
	database.install(h)
	backup.install(h)
	ns := h.Namespace("shop")
	database.create(h, ns+"/orders", `{endpoint: one, size: 1}`)
	backup.create(h, ns+"/daily", `{database: orders}`)
	first := h.StartOperator("--projects=false", triggerFlag(database, backup))
	waitRecorded(h, first, backup.String(), ns+"/daily")

	mark := first.Mark()
	second := h.StartOperator("--projects=false", "--name=second", fmt.Sprintf("--trigger=from=%s,to=%s,field=spec.size", database, backup))
	h.WaitFor(backup.String(), ns+"/daily", func(o harness.Object) error {
		if len(o.GetAnnotations()) < 2 {
			return fmt.Errorf("want two records, got %v", o.GetAnnotations())
		}
		return nil
	})
	expectTouches(t, h, second, backup, func() { h.Patch(database.String(), ns+"/orders", `spec: {size: 2}`) }, ns+"/daily")
	first.ExpectNoWrites(mark)
}
