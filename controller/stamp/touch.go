package stamp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A toucher wakes another operator by patching the metadata of its objects.
type toucher struct {
	*stamper
	entries []touchEntry
	// extraKeys are the annotations that any touch sets beside ours.
	extraKeys []string
}

type touchEntry struct {
	*watches.Entry
	inputs []controller.Input
}

func touchFields(d *watches.Dependency) []schema.Path {
	if len(d.Fields) == 0 {
		return []schema.Path{schema.Content}
	}
	return d.Fields
}

func (t *toucher) reconcile(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured) (time.Duration, error) {
	if obj.GetDeletionTimestamp() != nil {
		return 0, nil
	}
	v, err := t.judge(ctx, reader, obj, t.gather(ctx, reader, obj))
	if err != nil {
		return 0, err
	}
	if len(v.causes) == 0 {
		_, err := t.stamp(ctx, obj, v.record, nil)
		return 0, decide.MostSevere(err, t.conclude(ctx, obj, v))
	}

	key, now := watch.KeyOf(obj), time.Now()
	if wait := t.limiter.wait(key, now); wait > 0 {
		t.warn(ctx, obj, "TriggerLimited", fmt.Sprintf("Triggered as often as --trigger-limit=%s allows; the last change will still be delivered", &t.limiter.limit))
		return wait, decide.IfRetryable(v.unknown)
	}
	at := now.UTC().Format(time.RFC3339Nano)
	annotations := map[string]any{wellknown.TriggeredByAnnotation: describe(v.causes), wellknown.TriggeredAtAnnotation: at}
	for _, c := range v.causes {
		if c.source.annotation != "" {
			annotations[c.source.annotation] = at
		}
	}
	if _, err := t.stamp(ctx, obj, v.record, map[string]any{"metadata": map[string]any{"annotations": annotations}}); err != nil {
		return 0, err
	}
	t.limiter.count(key, now)
	t.engine.Metrics.Triggers.Inc()
	logr.FromContextOrDiscard(ctx).Info("Triggered", "object", decide.Describe(obj), "by", describe(v.causes))
	return 0, t.conclude(ctx, obj, v)
}

func (t *toucher) gather(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured) gathering {
	var g gathering
	for _, e := range t.entries {
		if !t.engine.Covers(e.Entry, obj) {
			continue
		}
		scope := e.Scope(obj, t.engine.HomeOf(e.Entry, obj))
		for _, input := range e.inputs {
			selection, found, err := input.Read(ctx, reader, scope)
			if err != nil {
				if g.add(nil, err); input.As != "" {
					break // later names may be computed from it
				}
				continue
			}
			like := source{watch: input.Watch, fields: touchFields(input.Dependency), annotation: e.Touch.Annotation}
			g.add(sourcesOf(like, selection, found), nil)
		}
	}
	return g
}

func (*toucher) remembersDeleted() bool { return false }

// digestOf has one part for the UID and one for each field, so that a cause can name the field.
func (t *toucher) digestOf(s source, key []byte, obj *unstructured.Unstructured) string {
	content := withoutStamps(s.watch.Digested(obj).Object, t.extraKeys)
	parts := []string{digest(nil, obj.GetUID())}
	for _, field := range s.fields {
		value, _ := field.Get(content)
		parts = append(parts, digest(key, []any{obj.GetUID(), value}))
	}
	return strings.Join(parts, ".")
}

func (*toucher) difference(s source, before, after string) string {
	was, is := strings.Split(before, "."), strings.Split(after, ".")
	switch {
	case before == "":
		return "created"
	case after == "":
		return "deleted"
	case was[0] != is[0] || len(was) != len(is):
		return "created again"
	}
	var moved []string
	for i, field := range s.fields {
		if was[i+1] != is[i+1] {
			moved = append(moved, field.String())
		}
	}
	return strings.Join(moved, ", ") + " changed"
}

// withoutStamps returns obj as if no stamp had ever been made, so that our own
// patch never counts as a change. It copies only what it alters.
func withoutStamps(obj map[string]any, extraKeys []string) map[string]any {
	isStamp := func(key string, _ any) bool { return wellknown.IsStamp(key) || slices.Contains(extraKeys, key) }
	obj = without(obj, isStamp, "metadata", "annotations")
	obj = without(obj, isStamp, "metadata", "labels")
	obj = without(obj, isStamp, "spec", "template", "metadata", "annotations")
	return without(obj, func(key string, _ any) bool { return key == "resourceVersion" || key == "managedFields" }, "metadata")
}

// without drops keys from the map at path, and with them the maps that this leaves empty.
func without(m map[string]any, drop func(string, any) bool, path ...string) map[string]any {
	m = maps.Clone(m)
	if len(path) == 0 {
		maps.DeleteFunc(m, drop)
		return m
	}
	if inner, ok := m[path[0]].(map[string]any); ok {
		if inner = without(inner, drop, path[1:]...); len(inner) > 0 {
			m[path[0]] = inner
		} else {
			delete(m, path[0])
		}
	}
	return m
}
