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

// A shop is a namespace for Databases, and for Backups that name them.
type shop struct {
	database, backup crd
	ns               string
	orders, daily    string // keys for a Database and its Backup
}

// newShop installs the two kinds, and creates no object of them.
func newShop(h *harness.T) shop {
	database, backup := newCRD(h, "Database"), newCRD(h, "Backup")
	database.install(h)
	backup.install(h)
	ns := h.Namespace("shop")
	return shop{database: database, backup: backup, ns: ns, orders: ns + "/orders", daily: ns + "/daily"}
}

// follow creates orders and daily, and returns an operator with [triggerFlag] that has recorded them.
func (s shop) follow(h *harness.T, ordersSpec, dailySpec string) *harness.Operator {
	s.database.create(h, s.orders, ordersSpec)
	s.backup.create(h, s.daily, dailySpec)
	op := h.StartOperator("--projects=false", triggerFlag(s.database, s.backup))
	waitRecorded(h, op, s.backup.String(), s.daily)
	return op
}

func TestTriggerPatchesExactlyTheDependentsOnce(t *testing.T) {
	h := harness.New(t)
	s, elsewhere := newShop(h), h.Namespace("blog")
	users, hourly, ofUsers := s.ns+"/users", s.ns+"/hourly", s.ns+"/of-users"
	s.database.create(h, s.orders, `{endpoint: "one:5432", size: 1}`)
	s.backup.create(h, s.daily, `{database: orders}`)
	s.backup.create(h, hourly, `{database: orders}`)
	s.backup.create(h, ofUsers, `{database: users}`)
	s.backup.create(h, s.ns+"/unset", `{database: ""}`)
	s.backup.create(h, elsewhere+"/daily", `{database: orders}`)

	op := h.StartOperator("--projects=false", triggerFlag(s.database, s.backup))
	waitRecorded(h, op, s.backup.String(), s.daily, hourly, ofUsers, elsewhere+"/daily")
	setEndpoint := func(endpoint string) func() {
		return func() { h.Patchf(s.database.String(), s.orders, `spec: {endpoint: %s}`, endpoint) }
	}
	whileDown := func(change func()) func() {
		return func() {
			op.Stop()
			change()
			op.Start()
		}
	}

	t.Run("the first sight only records", func(t *testing.T) {
		for _, o := range h.List(s.backup.String(), "") {
			if cause := o.Annotation(triggeredBy); cause != "" {
				t.Errorf("%s was triggered by %s", o.Key(), cause)
			}
		}
	})
	t.Run("a change to the field names its cause and never the value", func(t *testing.T) {
		cause := expectTouches(t, h, op, s.backup, setEndpoint("canary-value"), s.daily, hourly)
		expectWords(t, cause, "Database", "orders", "spec.endpoint", "changed")
		touched := h.Get(s.backup.String(), s.daily)
		if strings.Contains(touched.String()+op.Logs(), "canary-value") {
			t.Errorf("the value is in the log or on the dependent:\n%s", touched)
		}
		if touched.GetGeneration() != 1 {
			t.Errorf("the patch went beyond metadata:\n%s", touched)
		}
	})
	t.Run("a change to anything else writes nothing", func(t *testing.T) {
		mark := op.Mark()
		h.Patch(s.database.String(), s.orders, `{metadata: {labels: {tier: gold}}, spec: {size: 2}}`)
		h.PatchStatus(s.database.String(), s.orders, `status: {phase: Ready}`)
		h.Patch(s.backup.String(), s.daily, `spec: {keep: 7}`)
		s.database.create(h, s.ns+"/unused", `{endpoint: any}`)
		op.ExpectNoWrites(mark)
	})
	t.Run("the source appears", func(t *testing.T) {
		cause := expectTouches(t, h, op, s.backup, func() { s.database.create(h, users, `{}`) }, ofUsers)
		expectWords(t, cause, "users", "created")
	})
	t.Run("the source is deleted", func(t *testing.T) {
		cause := expectTouches(t, h, op, s.backup, func() { h.Delete(s.database.String(), users) }, ofUsers)
		expectWords(t, cause, "users", "deleted")
	})
	t.Run("an operator start writes nothing", func(t *testing.T) {
		mark := op.Mark()
		op.Kill()
		op.Start()
		op.ExpectNoWrites(mark)
	})
	t.Run("two changes and a creation during downtime trigger once", func(t *testing.T) {
		expectTouches(t, h, op, s.backup, whileDown(func() {
			setEndpoint("two")()
			setEndpoint("three")()
			s.database.create(h, users, `{endpoint: four}`)
		}), s.daily, hourly, ofUsers)
	})
	t.Run("a deletion during downtime triggers once", func(t *testing.T) {
		expectTouches(t, h, op, s.backup, whileDown(func() { h.Delete(s.database.String(), users) }), ofUsers)
	})
	t.Run("a dependent that names another source follows that one alone", func(t *testing.T) {
		last := h.Patch(s.backup.String(), hourly, `spec: {database: unused}`).Annotation(triggeredAt)
		op.Settle()
		if got := h.Get(s.backup.String(), hourly); got.Annotation(triggeredAt) != last {
			t.Errorf("its own edit triggered it:\n%s", got)
		}
		expectTouches(t, h, op, s.backup, setEndpoint("five"), s.daily)
	})
	t.Run("the watches file is the same as the flag", func(t *testing.T) {
		expectTouches(t, h, op, s.backup, func() {
			op.Stop()
			setEndpoint("six")()
			op.Options.Flags = []string{"--projects=false", watchesFile(t, `
				- {group: %s, kind: Backup, touch: true,
				   dependsOn: [{kind: %s, name: "${spec.database}", fields: [spec.endpoint]}]}`, s.backup.group, s.database)}
			op.Start()
		}, s.daily)
	})
}

func TestTriggerWithoutRefReachesTheWholeNamespace(t *testing.T) {
	h := harness.New(t)
	s, elsewhere := newShop(h), h.Namespace("blog")
	a, b := s.ns+"/a", s.ns+"/b"
	for _, key := range []string{a, b, elsewhere + "/c"} {
		s.backup.create(h, key, `{}`)
	}
	// By plural and in the other form, as kubectl would take them.
	op := h.StartOperator("--projects=false", fmt.Sprintf("--trigger=from=%s,to=%s/v1/backup", s.database.name(), s.backup.group))
	waitRecorded(h, op, s.backup.String(), a, b, elsewhere+"/c")

	expectTouches(t, h, op, s.backup, func() { s.database.create(h, s.orders, `{size: 1}`) }, a, b)
	expectTouches(t, h, op, s.backup, func() { h.Patch(s.database.String(), s.orders, `spec: {size: 2}`) }, a, b)

	mark := op.Mark()
	h.Patch(s.database.String(), s.orders, `metadata: {annotations: {note: hello}}`)
	h.PatchStatus(s.database.String(), s.orders, `status: {phase: Ready}`)
	op.ExpectNoWrites(mark)

	expectTouches(t, h, op, s.backup, func() { h.Delete(s.database.String(), s.orders) }, a, b)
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
	s := newShop(h)
	for _, name := range []string{"busy", "calm"} {
		s.database.create(h, s.ns+"/"+name, `{endpoint: e0}`)
		s.backup.create(h, s.ns+"/"+name, `{database: `+name+`}`)
	}
	op := h.StartOperator("--projects=false", "--trigger-limit=2/1h", triggerFlag(s.database, s.backup))
	waitRecorded(h, op, s.backup.String(), s.ns+"/busy", s.ns+"/calm")
	edits := 0
	edit := func(name string) func() {
		return func() {
			edits++
			h.Patchf(s.database.String(), s.ns+"/"+name, `spec: {endpoint: e%d}`, edits)
		}
	}

	expectTouches(t, h, op, s.backup, edit("busy"), s.ns+"/busy")
	expectTouches(t, h, op, s.backup, edit("busy"), s.ns+"/busy")
	expectTouches(t, h, op, s.backup, func() {
		edit("busy")()
		edit("calm")()
	}, s.ns+"/calm")

	// What was held back is not lost with the process, and a short limit lets all through in the end.
	op.Stop()
	op.Options.Flags = []string{"--projects=false", "--trigger-limit=1/2s", triggerFlag(s.database, s.backup)}
	expectTouches(t, h, op, s.backup, op.Start, s.ns+"/busy")
	expectTouches(t, h, op, s.backup, edit("busy"), s.ns+"/busy")
}

func TestTwoInstallsKeepSeparateRecords(t *testing.T) {
	h := harness.New(t)
	s := newShop(h)
	first := s.follow(h, `{endpoint: one, size: 1}`, `{database: orders}`)

	mark := first.Mark()
	second := h.StartOperator("--projects=false", "--name=second", fmt.Sprintf("--trigger=from=%s,to=%s,field=spec.size", s.database, s.backup))
	h.WaitFor(s.backup.String(), s.daily, func(o harness.Object) error {
		if len(o.GetAnnotations()) < 2 {
			return fmt.Errorf("want two records, got %v", o.GetAnnotations())
		}
		return nil
	})
	expectTouches(t, h, second, s.backup, func() { h.Patch(s.database.String(), s.orders, `spec: {size: 2}`) }, s.daily)
	first.ExpectNoWrites(mark)
}
