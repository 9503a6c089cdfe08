package touch

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A toucher touches the objects of one kind.
type toucher struct {
	engine  *controller.Engine
	entries []entry
	// extraKeys are the annotations that any touch sets beside ours.
	extraKeys []string
}

type entry struct {
	*watches.Entry
	inputs []controller.Input
}

func comparedFields(d *watches.Dependency) []schema.Path {
	if len(d.Fields) == 0 {
		return []schema.Path{schema.Content}
	}
	return d.Fields
}

func (t *toucher) Decide(p *record.Pass) error {
	diff, err := p.Compare(t.gather(p.Reader, p.Object))
	switch {
	case err != nil:
		return err
	case len(diff.Changes) == 0:
		p.Save(diff)
	case !p.Limited("TriggerLimited", "Triggered", "--trigger-limit"):
		t.touch(p, diff)
	}
	return nil
}

func (t *toucher) touch(p *record.Pass, diff record.Diff) {
	at, by := p.Now.UTC().Format(time.RFC3339Nano), record.Describe(diff.Changes)
	annotations := map[string]any{wellknown.TriggeredByAnnotation: by, wellknown.TriggeredAtAnnotation: at}
	for _, change := range diff.Changes {
		if change.Source.Annotation != "" {
			annotations[change.Source.Annotation] = at
		}
	}
	touched := decide.Uncontested(p.Deliver(diff, map[string]any{"metadata": map[string]any{"annotations": annotations}}, nil))
	p.Add(decide.Do(t.engine.Metrics.Triggers.Inc), touched)
	p.Add(decide.Log("Triggered", "object", decide.Describe(p.Object), "by", by), touched)
}

func (t *toucher) gather(reader *decide.Reader, obj *unstructured.Unstructured) record.Sources {
	var sources record.Sources
	for _, e := range t.entries {
		if !t.engine.Covers(e.Entry, obj) {
			continue
		}
		scope := e.Scope(obj, t.engine.HomeOf(e.Entry, obj))
		for _, input := range e.inputs {
			selection, found, err := input.Find(reader, scope, decide.Source)
			if err != nil {
				if sources.Add(nil, err); input.As != "" {
					break // later names may be computed from it
				}
				continue
			}
			source := record.Source{Watch: input.Watch, Fields: comparedFields(input.Dependency), Annotation: e.Touch.Annotation}
			sources.Add(source.For(selection, found), nil)
		}
	}
	return sources
}

func (*toucher) Forget(types.NamespacedName) {}

// Digest has one part for the UID and one for each field, so that a change can name the field.
func (t *toucher) Digest(s record.Source, key []byte, obj *unstructured.Unstructured) string {
	content := withoutOurKeys(s.Watch.Digested(obj).Object, t.extraKeys)
	parts := []string{record.Digest(nil, obj.GetUID())}
	for _, field := range s.Fields {
		value, _ := field.Get(content)
		parts = append(parts, record.Digest(key, []any{obj.GetUID(), value}))
	}
	return strings.Join(parts, ".")
}

func (*toucher) Describe(s record.Source, before, after string) string {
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
	for i, field := range s.Fields {
		if was[i+1] != is[i+1] {
			moved = append(moved, field.String())
		}
	}
	return strings.Join(moved, ", ") + " changed"
}

// withoutOurKeys returns obj as if it had never been touched or restarted, so that our own patch never counts as a change.
func withoutOurKeys(obj map[string]any, extraKeys []string) map[string]any {
	isOurs := func(key string, _ any) bool { return wellknown.IsStamp(key) || slices.Contains(extraKeys, key) }
	obj = record.Without(obj, isOurs, "metadata", "annotations")
	obj = record.Without(obj, isOurs, "metadata", "labels")
	obj = record.Without(obj, isOurs, "spec", "template", "metadata", "annotations")
	return record.Without(obj, func(key string, _ any) bool { return key == "resourceVersion" || key == "managedFields" }, "metadata")
}
