package kinds_test

import (
	"fmt"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestTwoSpellingsOfOneKindAreReportedAndDoNotFight(t *testing.T) {
	h := harness.New(t)
	mouse := newCRD(h, "Mouse")
	mouse.plural = "mice"
	mouse.install(h)
	key := h.Namespace("shop") + "/one"
	mouse.create(h, key, `{first: a, second: b}`)

	op := h.StartOperator("--projects=false",
		fmt.Sprintf("--trigger=from=Service,to=%s,ref=spec.first", mouse), fmt.Sprintf("--trigger=from=Service,to=%s,ref=spec.second", mouse.name()))
	op.WaitLog("are one kind", "spell it "+mouse.String())
	waitRecorded(h, op, mouse.String(), key)
	op.ExpectNoWrites(op.Mark())
}

func TestFollowingASecretTooLosesNoOtherChange(t *testing.T) {
	h := harness.New(t)
	database, backup := newCRD(h, "Database"), newCRD(h, "Backup")
	database.install(h)
	backup.install(h)
	ns := h.Namespace("shop")
	database.create(h, ns+"/orders", `{endpoint: one}`)
	backup.create(h, ns+"/daily", `{database: orders, bucket: keys}`)
	op := h.StartOperator("--projects=false", triggerFlag(database, backup))
	waitRecorded(h, op, backup.String(), ns+"/daily")

	op.Stop()
	h.Patch(database.String(), ns+"/orders", `spec: {endpoint: two}`)
	op.Restart("--projects=false", triggerFlag(database, backup), fmt.Sprintf("--trigger=from=Secret,to=%s,ref=spec.bucket", backup))
	h.WaitField(backup.String(), ns+"/daily", `metadata.annotations.knockon\.dev/triggered-by`, "Database "+ns+"/orders: spec.endpoint changed")
}
