package stamp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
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
	// keys is nil where digests need no key.
	keys    *keyring
	limiter *limiter
	warned  sync.Map // the last warning, by dependent
}

func recordAnnotation(action, install string) string {
	return "knockon.dev/" + action + "-record." + install
}

var dependentFields = []schema.Path{
	schema.Content, schema.NewPath("metadata", "labels"), schema.NewPath("metadata", "annotations"), schema.NewPath("metadata", "deletionTimestamp"),
}

// A gathering is the sources of one dependent.
type gathering struct {
	sources []source
	// errs are the reads that had no answer. What they might have led to is unknown.
	errs []error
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
	// unknown is why some sources were left as recorded.
	unknown error
}

func (st *stamper) judge(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured, g gathering) (verdict, error) {
	unknown := controller.Gravest(g.errs...)
	// The rest is known in a moment, and changes made together should make one stamp.
	if controller.Transient(unknown) || controller.Unsettled(unknown) != nil && watch.StateOf(unknown) == "" {
		return verdict{}, unknown
	}
	old := st.recordOf(obj)
	next := record{Version: recordVersion, For: digest(nil, obj.GetUID()), Key: old.Key, Sources: map[string]sighted{}}
	var key []byte
	if st.keys != nil && len(g.sources) > 0 {
		var err error
		if key, err = st.keys.get(ctx, reader); err != nil {
			return verdict{}, err
		}
	}
	if len(g.sources) > 0 {
		next.Key = keyID(key)
	}
	if old.For != next.For || old.Key != next.Key {
		old = record{}
	}
	if unknown != nil {
		maps.Copy(next.Sources, old.Sources)
	}

	causes, err := st.compareAll(ctx, g.sources, key, old, next)
	if err != nil {
		return verdict{}, err
	}
	next.fit()
	return verdict{record: next.String(), causes: causes, unknown: unknown}, nil
}

func (st *stamper) recordOf(obj *unstructured.Unstructured) record {
	text := obj.GetAnnotations()[st.annotation]
	if st.sealed && obj.GetLabels()[st.annotation] != seal(text) {
		return record{}
	}
	return parseRecord(text)
}

// seal is a valid label value, and empty for no record.
func seal(record string) string {
	if record == "" {
		return ""
	}
	return "s" + digest(nil, record) + "0"
}

// compareAll fills next and returns what changed since old.
func (st *stamper) compareAll(ctx context.Context, sources []source, key []byte, old, next record) ([]cause, error) {
	byID := map[string][]source{}
	for _, s := range sources {
		resource, err := s.watch.Resource()
		if err != nil {
			return nil, err
		}
		id := s.id(resource.String())
		byID[id] = append(byID[id], s)
	}
	ids := slices.Sorted(maps.Keys(byID))
	kept, surplus := ids[:min(len(ids), maxSources)], ids[min(len(ids), maxSources):]

	var causes []cause
	for _, id := range kept {
		c := comparison{stamper: st, source: merge(byID[id]), key: key}
		before, seenBefore := old.Sources[id]
		now, found, err := c.run(ctx, before, seenBefore)
		if err != nil {
			return nil, err
		}
		next.Sources[id] = now
		for _, s := range byID[id] {
			for _, f := range found {
				causes = append(causes, cause{source: s, subject: f.subject, what: f.what})
			}
		}
	}
	if len(surplus) > 0 {
		all := sighted{Objects: map[string]mark{}}
		for _, id := range surplus {
			for name, m := range (comparison{stamper: st, source: merge(byID[id]), key: key}).marks() {
				all.Objects[id+"/"+name] = m
			}
		}
		id := digest(nil, surplus)
		next.Sources[id] = all.fold()
		if before, seenBefore := old.Sources[id]; seenBefore && st.foldMoved(before, all.fold()) {
			causes = append(causes, cause{source: byID[surplus[0]][0], subject: fmt.Sprintf("one of %d sources", len(surplus)), what: "changed"})
		}
	}
	return causes, nil
}

// merge joins the ways that reach the same objects: one is muted only if all ways mute it.
func merge(ways []source) source {
	merged := ways[0]
	merged.mutes = func(obj *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(ways, func(s source) bool { return s.mutes == nil || !s.mutes(obj) })
	}
	return merged
}

func (st *stamper) foldMoved(before, now sighted) bool {
	return before.Folded != now.Folded && (now.Count >= before.Count || !st.action.remembersDeleted())
}

// stamp writes the record, with whatever else is in patch. It sends nothing if there is no news.
func (st *stamper) stamp(ctx context.Context, obj *unstructured.Unstructured, record string, patch map[string]any) (*unstructured.Unstructured, error) {
	if patch == nil && obj.GetAnnotations()[st.annotation] == record && (!st.sealed || obj.GetLabels()[st.annotation] == seal(record)) {
		return obj, nil
	}
	if patch == nil {
		patch = map[string]any{}
	}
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
	return st.engine.Writer.Patch(ctx, st.dependents, obj, patch)
}

// warn records a Warning, unless it was the last one for this dependent.
func (st *stamper) warn(ctx context.Context, obj *unstructured.Unstructured, reason, message string) {
	if last, _ := st.warned.Swap(watch.KeyOf(obj), message); last != message {
		logr.FromContextOrDiscard(ctx).Info(message, "object", controller.Describe(obj), "reason", reason)
		st.engine.Writer.Event(obj, true, reason, message)
	}
}

// conclude ends a pass in which some sources may have been unknown.
func (st *stamper) conclude(ctx context.Context, obj *unstructured.Unstructured, v verdict) error {
	if v.unknown == nil {
		st.warned.Delete(watch.KeyOf(obj))
	} else if watch.StateOf(v.unknown) == "" {
		st.warn(ctx, obj, controller.NotReady(v.unknown).Reason, v.unknown.Error())
	}
	return controller.Unsettled(v.unknown)
}

func (st *stamper) forget(key types.NamespacedName) {
	st.warned.Delete(key)
	st.limiter.forget(key)
}

// errSourceLags is a source that exists, though the cache does not show it yet.
var errSourceLags = fmt.Errorf("a source is newer than the cache: %w", write.ErrStale)
