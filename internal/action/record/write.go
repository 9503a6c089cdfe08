package record

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// If another writer removes the record as soon as it is written, it is written again only so often.
const (
	maxRepairs   = 5
	repairPeriod = time.Minute
)

// RestartedAtPath is the annotation of a pod template by which a restart rolls the pods.
var RestartedAtPath = []string{"spec", "template", "metadata", "annotations", wellknown.RestartedAtAnnotation}

// LastRestart is the zero time for an object that we never restarted.
func LastRestart(obj *unstructured.Unstructured) time.Time {
	text, _, _ := unstructured.NestedString(obj.Object, RestartedAtPath...)
	at, _ := time.Parse(time.RFC3339Nano, text)
	return at
}

// A backup is a copy of a dependent's record. `kubectl replace` and many operators overwrite all of an
// object's labels or annotations, and a change that came at the same time would else be lost with the record.
type backup struct {
	text string
	// restartedAt is the dependent's LastRestart when the copy was made.
	restartedAt time.Time

	repairs      int
	repairsSince time.Time
}

func (b *backup) save(obj *unstructured.Unstructured, text string) {
	if b.text, b.restartedAt = text, LastRestart(obj); text == "" {
		*b = backup{}
	}
}

// Backup returns the last record that this process saw on the dependent, even if it is gone from there.
func (p *Pass) Backup() Record { return Parse(p.memory.backup.text) }

// current returns the zero Record where there is none to be trusted.
func (p *Pass) current() Record {
	text := p.Object.GetAnnotations()[p.keeper.Annotation]
	stored := Parse(text)
	lost := p.stripped() || stored.isCopyOn(p.Object)
	switch {
	// If the restart annotation went with the record, the pods are rolling anyway.
	case lost && p.memory.backup.restartedAt.Equal(LastRestart(p.Object)):
		return p.Backup()
	case lost || !p.holds(text):
		return Record{}
	}
	p.memory.backup.save(p.Object, text)
	return stored
}

func (p *Pass) stripped() bool {
	k := p.keeper
	return p.Object.GetAnnotations()[k.Annotation] == "" || k.Checksummed && p.Object.GetLabels()[k.Annotation] == ""
}

func (p *Pass) holds(text string) bool {
	k := p.keeper
	return p.Object.GetAnnotations()[k.Annotation] == text && (!k.Checksummed || p.Object.GetLabels()[k.Annotation] == Checksum(text))
}

// Deliver adds the one patch that both touches or restarts the dependent and updates its record.
func (p *Pass) Deliver(d Diff, patch map[string]any, after *decide.Step) *decide.Step {
	step := p.patch(d.Next.String(), patch, after)
	p.RememberIfDone(step, func(*unstructured.Unstructured) { p.memory.deliveries = p.keeper.Limit.add(p.memory.deliveries, p.Now) })
	p.warnOfSources(d, step)
	return step
}

// Save updates the record where there is no change to deliver. The step is nil if the record is up to date.
func (p *Pass) Save(d Diff) (step *decide.Step) {
	text := d.Next.String()
	holds := p.holds(text)
	// Whoever copied another object's record here, as a Deployment's controller does to its ReplicaSets, will do so again.
	copied := !holds && Parse(p.Object.GetAnnotations()[p.keeper.Annotation]).isCopyOn(p.Object)
	switch {
	case holds || copied && text == "":
		p.memory.backup.save(p.Object, text)
		p.memory.failure = failure{}
	case text != "" && (copied || p.stripped()) && p.memory.backup.text != "":
		step = p.repair(text)
	default:
		step = p.patch(text, map[string]any{}, nil)
		step.Explain = func(err error) error { return fmt.Errorf("recording the state of its sources: %w", err) }
	}
	p.warnOfSources(d, p.createKey)
	return step
}

// repair writes a removed record again, but does not race a writer that removes it each time.
func (p *Pass) repair(text string) *decide.Step {
	b := &p.memory.backup
	b.save(p.Object, text) // with no change to deliver, it is true even if it stays unwritten
	if p.Now.Sub(b.repairsSince) > repairPeriod {
		b.repairs, b.repairsSince = 0, p.Now
	}
	problem := &decide.Problem{Reason: "RecordRemoved", Retry: true, Message: fmt.Sprintf(
		"Another writer keeps removing or overwriting %s; have it keep that annotation and label, or changes made while Knockon is down are lost", p.keeper.Annotation)}
	if b.repairs == maxRepairs {
		return p.Fail(problem)
	}
	step := p.patch(text, map[string]any{}, nil)
	p.RememberIfDone(step, func(*unstructured.Unstructured) { b.repairs++ })
	if b.repairs == maxRepairs-1 {
		p.Add(decide.Event{Object: p.Object, Warning: true, Reason: problem.Reason, Message: problem.Message}, decide.Uncontested(step))
	}
	return step
}

// patch adds the record to a patch. That applies only to the state that was compared, so a retry after a lost reply cannot deliver twice.
func (p *Pass) patch(text string, patch map[string]any, after *decide.Step) *decide.Step {
	values := map[string]string{"annotations": text}
	if p.keeper.Checksummed {
		values["labels"] = Checksum(text)
	}
	for field, text := range values {
		var value any // null removes
		if text != "" {
			value = text
		}
		_ = unstructured.SetNestedField(patch, value, "metadata", field, p.keeper.Annotation) // the path holds only maps
	}
	step := p.Add(decide.Patch{Watch: p.keeper.Dependents, Live: p.Object, Patch: patch}, decide.Uncontested(p.createKey, after))
	p.RememberIfDone(step, func(written *unstructured.Unstructured) {
		p.memory.backup.save(written, text)
		p.memory.failure = failure{}
	})
	return step
}
