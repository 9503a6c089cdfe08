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
