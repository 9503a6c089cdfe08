package kinds_test

import (
	"os"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestThePageOnKinds(t *testing.T) {
	h := harness.New(t)
	p := openPage(t, h, "kinds.md")

	p.run()
	p.run()
	p.runUntilShown()
	waitSubjects(h, "maps", "admin", "user1")
	h.WaitField("Namespace", "maps", `metadata.annotations.openshift\.io/display-name`, "Map tiles")

	p.run()
	h.Apply(p.next("yaml"))
	h.WaitCondition(definitionKind, "atlas", "Ready", "False", "DependencyNotReady")
	p.run()
	waitSubjects(h, "atlas", "admin", "user1")

	expectWords(t, p.run(), "people", "hr.example.com")
}

func TestThePageOnTriggers(t *testing.T) {
	const nightly = "shop/nightly"
	backup := crd{group: "b.example.com", kind: "Backup", plural: "backups"}
	h := harness.New(t)
	p := openPage(t, h, "triggers.md")

	p.run()
	waitRecorded(h, p.op, backup.String(), nightly)
	expectTouches(t, h, p.op, backup, p.runUntilShown, nightly)

	example, err := os.ReadFile("manifests/examples/triggers/watches.yaml")
	h.Must(err)
	if shown := p.next("yaml"); shown != string(example) {
		t.Errorf("the page shows:\n%s\nand the example is:\n%s", shown, example)
	}
	before := h.Get(backup.String(), nightly)
	p.run()
	h.Eventually(func() error { return changedSince(h, before) })
	p.op.Settle()
	if now := h.Get(backup.String(), nightly); now.Annotation(triggeredAt) != before.Annotation(triggeredAt) {
		t.Errorf("a new dependency triggered:\n%s", now)
	}
	expectTouches(t, h, p.op, backup, p.runUntilShown, nightly)
	if now := h.Get(backup.String(), nightly); now.Annotation("b.example.com/run-at") == "" {
		t.Errorf("want the example's annotation:\n%s", now)
	}
}
