package touch

import (
	"testing"
	"testing/synctest"
	"time"

	"knockon.dev/knockon/internal/action/actiontest"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/wellknown"
)

const (
	backup = `
		{apiVersion: example.com/v1, kind: Backup, metadata: {namespace: shop, name: daily, uid: b}, spec: {database: orders, bucket: keys}}
		---
		{apiVersion: example.com/v1, kind: Database, metadata: {namespace: shop, name: orders, uid: d}, spec: {endpoint: one}}`
	followsDatabase = `
		- kind: Backup.example.com
		  touch: {annotation: force-sync}
		  dependsOn:
		  - {kind: Database.example.com, name: "${spec.database}", fields: [spec.endpoint]}`
	followsSecretToo = followsDatabase + `
		  - {kind: Secret, name: "${spec.bucket}"}`

	moveEndpoint  = "Database/orders: {spec: {endpoint: two}}"
	endpointMoved = "Database shop/orders: spec.endpoint changed"
)

// recorded returns a world whose Backup has its first record.
func recorded(t *testing.T, file string, limit record.Limit) *actiontest.World {
	t.Helper()
	w := actiontest.New(t, Action{Key: &record.DigestKey{Namespace: "state"}, Limit: limit}, backup)
	w.Follow(t, file)
	w.Start()
	wantTouch(t, w, "")
	return w
}

// wantTouch expects the next pass to touch for that cause, or not at all, and the one after it to write nothing.
func wantTouch(t *testing.T, w *actiontest.World, want string) {
	t.Helper()
	before, got := w.Dependent.GetAnnotations()[wellknown.TriggeredAtAnnotation], ""
	actiontest.Must(t, w.Pass().Err)
	if now := w.Dependent.GetAnnotations(); now[wellknown.TriggeredAtAnnotation] != before {
		if got = now[wellknown.TriggeredByAnnotation]; now["force-sync"] != now[wellknown.TriggeredAtAnnotation] {
			t.Errorf("the entry's own annotation is not set: %v", now)
		}
	}
	if got != want {
		t.Fatalf("touched by %q, want %q", got, want)
	}
	if writes := w.Pass().Writes; len(writes) > 0 {
		t.Fatalf("a second pass wrote %v", writes)
	}
}

func TestWhatTouches(t *testing.T) {
	for name, tc := range map[string]struct{ edit, want string }{
		"a change of the field":            {moveEndpoint, endpointMoved},
		"its removal":                      {"Database/orders: {spec: {endpoint: null}}", endpointMoved},
		"the source's deletion":            {"Database/orders: null", "Database shop/orders: deleted"},
		"another source of the same name":  {"Database/orders: {metadata: {uid: other}}", "Database shop/orders: created again"},
		"a source that appears":            {"Secret/keys: {data: {a: b25l}}", "Secret shop/keys: created"},
		"two changes, once":                {moveEndpoint + ", Secret/keys: {}", endpointMoved + "; Secret shop/keys: created"},
		"a change while the key is lost":   {moveEndpoint + ", Secret/knockon-digest-key: null", endpointMoved},
		"not the loss of the key":          {"Secret/knockon-digest-key: null", ""},
		"not another field":                {"Database/orders: {metadata: {labels: {a: b}}, spec: {size: large}, status: {phase: Ready}}", ""},
		"not a new reference":              {"Backup/daily: {spec: {database: users}}", ""},
		"not a dependent that is deleting": {moveEndpoint + `, Backup/daily: {metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := recorded(t, followsSecretToo, record.Limit{})
			w.Edit(tc.edit)
			wantTouch(t, w, tc.want)
		})
	}
}

func TestFollowingASecretTooLosesNoOtherChange(t *testing.T) {
	w := recorded(t, followsDatabase, record.Limit{})
	w.Edit(moveEndpoint)
	w.Follow(t, followsSecretToo)
	w.Start()
	wantTouch(t, w, endpointMoved)
}

func TestTheLimitWarnsAndThenDeliversTheLastChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := recorded(t, followsDatabase, record.Limit{Count: 1, Per: time.Minute})
		w.Edit(moveEndpoint)
		wantTouch(t, w, endpointMoved)

		w.Edit("Database/orders: null")
		if f := w.Pass(); len(f.Writes) > 0 || f.Problem == nil || f.Problem.Reason != "TriggerLimited" {
			t.Fatalf("want a Warning and no write, got %v and %v", f.Problem, f.Writes)
		}
		if f := w.Pass(); f.Problem != nil {
			t.Errorf("the Warning came twice: %v", f.Problem)
		}
		time.Sleep(time.Minute)
		wantTouch(t, w, "Database shop/orders: deleted")
	})
}
