package record

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// A Policy is what differs between a touch and a restart.
type Policy interface {
	// Decide adds the steps of one pass. An error fails the pass.
	Decide(*Pass) error
	// Digest sums up what counts of one of the source's objects.
	Digest(s Source, key []byte, obj *unstructured.Unstructured) string
	// Describe says what happened between two digests. That of an absent object is empty.
	Describe(s Source, before, after string) string
	// Forget drops what the policy remembers of a dependent that is deleted.
	Forget(types.NamespacedName)
}

// A Keeper keeps the records of one action on one kind of dependent.
type Keeper struct {
	Policy     Policy
	Dependents *watch.Watch
	// Annotation holds the record.
	Annotation string
	// Checksummed puts the record's checksum in a label of the same key. `kubectl rollout undo` brings
	// back a Deployment's old annotations but not its old labels, so a mismatch shows an outdated record.
	Checksummed bool
	// RemembersDeleted keeps a deleted source in the record, so that its deletion is no change.
	RemembersDeleted bool
	// Key is nil where no digest needs one. Without KeyForAll only the digests of Secrets
	// use it, and a new key leaves what is recorded of other sources valid.
	Key       *DigestKey
	KeyForAll bool
	Limit     Limit

	memories sync.Map // of memory, by dependent
}

// memory is what this process knows of a dependent beyond its record. No change is lost with it.
type memory struct {
	backup backup
	// deliveries are the times of the latest touches or restarts, for the Limit.
	deliveries []time.Time
	// warning and failure were last reported in an Event.
	warning string
	failure failure
}

// A Pass is the decision for one dependent, while it is being made.
type Pass struct {
	*decide.Decision
	Reader *decide.Reader
	Object *unstructured.Unstructured
	Now    time.Time

	keeper *Keeper
	// memory is a copy, which replaces the Keeper's once the steps have run.
	memory memory
	// createKey is nil unless this pass creates the digest key.
	createKey *decide.Step
}

var dependentFields = []schema.Path{
	schema.Content, schema.NewPath("metadata", "labels"), schema.NewPath("metadata", "annotations"), schema.NewPath("metadata", "deletionTimestamp"),
}

// Reconciler returns one that sees a dependent's content, labels and annotations, and these fields.
func (k *Keeper) Reconciler(fields ...schema.Path) controller.Reconciler {
	return controller.Reconciler{
		Name: "stamp", Role: k.Annotation, Objects: k.Dependents, Fields: slices.Concat(dependentFields, fields), Decide: k.decide, Forget: k.forget,
	}
}

func (k *Keeper) decide(reader *decide.Reader, obj *unstructured.Unstructured) *decide.Decision {
	p, key := &Pass{Decision: &decide.Decision{}, Reader: reader, Object: obj, Now: time.Now(), keeper: k}, watch.KeyOf(obj)
	if obj.GetDeletionTimestamp() != nil {
		p.Add(decide.Do(func() { k.forget(key) }))
		return p.Decision
	}
	stored, _ := k.memories.Load(key)
	p.memory, _ = stored.(memory)
	p.Fail(k.Policy.Decide(p))
	p.reportFailure()
	p.Remember(func(*decide.Outcome) {
		if reflect.ValueOf(p.memory).IsZero() {
			k.memories.Delete(key)
		} else {
			k.memories.Store(key, p.memory)
		}
	})
	return p.Decision
}

func (k *Keeper) forget(key types.NamespacedName) {
	k.memories.Delete(key)
	k.Policy.Forget(key)
}

// RememberIfDone is Remember for an update that depends on the success of a step. It gets what the step wrote.
func (p *Pass) RememberIfDone(step *decide.Step, update func(written *unstructured.Unstructured)) {
	p.Remember(func(o *decide.Outcome) {
		if result := o.Of(step); result.Ran && result.Err == nil {
			update(result.Object)
		}
	})
}
