package stamp

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// An action is what differs between a touch and a restart in judging a source.
type action interface {
	// digestOf sums up what counts of obj.
	digestOf(s source, key []byte, obj *unstructured.Unstructured) string
	// difference says what happened between two digests, either of which is
	// empty for an absent object.
	difference(s source, before, after string) string
	// remembersDeleted says that a deleted object keeps its mark.
	remembersDeleted() bool
}

// A stamper keeps the records of one action on one kind of dependent.
type stamper struct {
	action     action
	engine     *controller.Engine
	dependents *watch.Watch
	// annotation holds the record.
	annotation string
	// sealed puts the record's digest in a label of the same key. `kubectl rollout
	// undo` brings back a Deployment's old annotations, but not its old labels.
	sealed bool
	// keys is nil where no digest needs a key. Without keysAll, only those of Secrets
	// have one, and a new key leaves what is recorded of other sources standing.
	keys     *keyring
	keysAll  bool
	limiter  *limiter
	backups  backups
	warned   sync.Map // the last warning, by dependent
	failures sync.Map // of failure, by dependent, until its record is in order
}

var dependentFields = []schema.Path{
	schema.Content, schema.NewPath("metadata", "labels"), schema.NewPath("metadata", "annotations"), schema.NewPath("metadata", "deletionTimestamp"),
}

// A gathering is the sources of one dependent.
type gathering struct {
	sources []source
	// errs are the reads that had no answer. What they might have led to is unknown.
	errs []error
	// mistake is something that was asked for wrongly, and so leads nowhere.
	mistake error
}

func (g *gathering) add(sources []source, err error) {
	g.sources = append(g.sources, sources...)
	if err != nil {
		g.errs = append(g.errs, err)
	}
}

// A verdict is the record that a dependent should have, and the changes since the one it has.
type verdict struct {
	record string
	causes []cause
	// old is the record that was judged against, and next is record before its encoding.
	old, next record
	// delivered are changes that need no stamp, as they reach the dependent in another way.
	delivered []cause
	// unknown is why some sources were left as recorded.
	unknown error
	mistake error
}

func (st *stamper) judge(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured, g gathering) (verdict, error) {
	unknown := decide.MostSevere(g.errs...)
	// The rest is known in a moment, and changes made together should make one stamp.
	if decide.Transient(unknown) || decide.IfRetryable(unknown) != nil && watch.StateOf(unknown) == "" {
		return verdict{}, unknown
	}
	old := st.recordOf(obj)
	next := record{Version: recordVersion, For: recordOwner(obj), Key: old.Key, Sources: map[string]sighted{}}
	var key []byte
	if slices.ContainsFunc(g.sources, st.needsKey) {
		var err error
		if key, err = st.keys.get(ctx, reader); err != nil {
			return verdict{}, err
		}
	}
	if len(g.sources) > 0 && st.keysAll {
		next.Key = keyID(key)
	}
	if old.For != next.For || old.Key != next.Key {
		old = record{}
	}

	causes, err := st.compareAll(ctx, g.sources, key, old, next)
	if err != nil {
		return verdict{}, err
	}
	if unknown != nil {
		next.carryOver(old)
	}
	next.fit()
	return verdict{record: next.String(), old: old, next: next, causes: causes, unknown: unknown, mistake: g.mistake}, nil
}

func (st *stamper) needsKey(s source) bool { return st.keysAll || s.watch.Spec().Kind.IsSecret() }

// recordOf returns the zero record where there is none to be trusted.
func (st *stamper) recordOf(obj *unstructured.Unstructured) record {
	text := obj.GetAnnotations()[st.annotation]
	stored := parseRecord(text)
	switch {
	case st.stripped(obj) || stored.isCopyOn(obj):
		return parseRecord(st.backups.restore(obj))
	case !st.holds(obj, text):
		return record{}
	}
	st.backups.save(obj, text)
	return stored
}

func (st *stamper) stripped(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()[st.annotation] == "" || st.sealed && obj.GetLabels()[st.annotation] == ""
}

func (st *stamper) holds(obj *unstructured.Unstructured, record string) bool {
	return obj.GetAnnotations()[st.annotation] == record && (!st.sealed || obj.GetLabels()[st.annotation] == seal(record))
}

// seal is a valid label value, and empty for no record.
func seal(record string) string {
	if record == "" {
		return ""
	}
	return "s" + digest(nil, record) + "0"
}

// stamp writes the record, with whatever else is in patch. It sends nothing if there is no news.
func (st *stamper) stamp(ctx context.Context, obj *unstructured.Unstructured, record string, patch map[string]any) (*unstructured.Unstructured, error) {
	if patch != nil {
		return st.write(ctx, obj, record, patch)
	}
	holds := st.holds(obj, record)
	// Whoever copied another object's record here, as a Deployment's controller does to its ReplicaSets, will do so again.
	copied := !holds && parseRecord(obj.GetAnnotations()[st.annotation]).isCopyOn(obj)
	switch {
	case holds || copied && record == "":
		st.backups.save(obj, record)
		st.failures.Delete(watch.KeyOf(obj))
		return obj, nil
	case record != "" && (copied || st.stripped(obj)) && st.backups.of(obj) != nil:
		return st.repair(ctx, obj, record)
	}
	written, err := st.write(ctx, obj, record, map[string]any{})
	if err != nil {
		return nil, fmt.Errorf("recording the state of its sources: %w", err)
	}
	return written, nil
}

func (st *stamper) write(ctx context.Context, obj *unstructured.Unstructured, record string, patch map[string]any) (*unstructured.Unstructured, error) {
	values := map[string]string{"annotations": record}
	if st.sealed {
		values["labels"] = seal(record)
	}
	for field, text := range values {
		var value any // null removes
		if text != "" {
			value = text
		}
		if err := unstructured.SetNestedField(patch, value, "metadata", field, st.annotation); err != nil {
			return nil, fmt.Errorf("building the patch: %w", err)
		}
	}
	// Bound to the state that was judged, so a retry after a lost reply cannot stamp twice.
	written, err := st.engine.Writer.Patch(ctx, st.dependents, obj, patch)
	if err == nil {
		st.backups.save(written, record)
		st.failures.Delete(watch.KeyOf(obj))
	}
	return written, err
}

func (st *stamper) forget(key types.NamespacedName) {
	st.warned.Delete(key)
	st.failures.Delete(key)
	st.limiter.forget(key)
	st.backups.forget(key)
}
