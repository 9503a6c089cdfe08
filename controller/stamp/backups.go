package stamp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
)

// A writer that removes the record as soon as it is written gets it back only so often.
const (
	maxRepairs   = 5
	repairPeriod = time.Minute
)

// backups keeps a copy of each dependent's record. `kubectl replace` and many
// operators overwrite all of an object's labels or annotations, and a change
// that came at the same time would else be lost with the record.
type backups struct {
	byDependent sync.Map // of *backup; only that dependent's pass touches one
}

type backup struct {
	record string
	// restart is the pod template's stamp at the time.
	restart time.Time

	repairs      int
	repairsSince time.Time
}

func (b *backups) of(obj *unstructured.Unstructured) *backup {
	stored, _ := b.byDependent.Load(watch.KeyOf(obj))
	found, _ := stored.(*backup)
	return found
}

func (b *backups) save(obj *unstructured.Unstructured, record string) {
	if record == "" {
		b.forget(watch.KeyOf(obj))
		return
	}
	saved := b.of(obj)
	if saved == nil {
		saved = &backup{}
		b.byDependent.Store(watch.KeyOf(obj), saved)
	}
	saved.record, saved.restart = record, lastRestart(obj)
}

// restore returns nothing if the stamp went with the record: then the pods are rolling anyway.
func (b *backups) restore(obj *unstructured.Unstructured) string {
	if saved := b.of(obj); saved != nil && saved.restart.Equal(lastRestart(obj)) {
		return saved.record
	}
	return ""
}

func (b *backups) forget(key types.NamespacedName) {
	b.byDependent.Delete(key)
}

// repair writes a stripped record again, but does not race a writer that strips it each time.
func (st *stamper) repair(ctx context.Context, obj *unstructured.Unstructured, record string) (*unstructured.Unstructured, error) {
	st.backups.save(obj, record) // with no change to deliver, it is true even if it stays unwritten
	saved := st.backups.of(obj)
	if time.Since(saved.repairsSince) > repairPeriod {
		saved.repairs, saved.repairsSince = 0, time.Now()
	}
	problem := &decide.Problem{Reason: "RecordRemoved", Retry: true, Message: fmt.Sprintf(
		"Another writer keeps removing or overwriting %s; have it keep that annotation and label, or changes made while Knockon is down are lost", st.annotation)}
	if saved.repairs == maxRepairs {
		return nil, problem
	}
	written, err := st.write(ctx, obj, record, map[string]any{})
	if err != nil {
		return nil, err
	}
	if saved.repairs++; saved.repairs == maxRepairs {
		st.engine.Writer.Event(obj, true, problem.Reason, problem.Message)
	}
	return written, nil
}
