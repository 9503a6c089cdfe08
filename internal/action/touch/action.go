// Package touch is the action that wakes another operator, by patching the metadata of its
// object when something that the object depends on changes.
package touch

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Action touches the objects of entries that ask for it, and of --trigger flags.
type Action struct {
	Key   *record.DigestKey
	Limit record.Limit
}

// Keys is touch.
func (Action) Keys() []watches.Key { return []watches.Key{watches.TouchKey} }

// Add gives the engine a reconciler for each kind that is touched.
func (a Action) Add(engine *controller.Engine, entries []*watches.Entry) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *watches.Entry) bool { return e.Touch == nil })
	var extraKeys []string
	for _, e := range entries {
		extraKeys = append(extraKeys, e.Touch.Annotation)
	}
	for _, group := range controller.ByKind(entries) {
		spec := engine.SubjectSpec(group...)
		spec.Verbs, spec.RecordsEvents, spec.Reads = []string{"patch"}, true, dependentReads(group)
		t := &toucher{engine: engine, extraKeys: extraKeys}
		keeper := &record.Keeper{
			Policy: t, Dependents: engine.Watches.Open(spec), Limit: a.Limit,
			Annotation: wellknown.RecordAnnotation("touch", engine.Name), Checksummed: spec.Kind.GroupKind().String() == "Deployment.apps",
		}
		var fields []schema.Path
		for _, e := range group {
			follows := func(d *watches.Dependency) []schema.Path { return slices.Concat(comparedFields(d), d.Reads) }
			t.entries = append(t.entries, entry{Entry: e, inputs: engine.OpenInputs(e, spec.Namespaces, follows, "get")})
			fields = append(fields, e.Reads...)
			if slices.ContainsFunc(e.DependsOn, func(d *watches.Dependency) bool { return d.Kind.IsSecret() }) {
				keeper.Key = a.Key.Open(engine)
			}
		}
		engine.Add(keeper.Reconciler(fields...))
	}
}

// dependentReads requires the path of an entry that reads only one, as every ref does: if that
// is misspelt or renamed, no dependent would follow anything and nothing would say so.
// Several paths may be an expression's alternatives for several versions.
func dependentReads(entries []*watches.Entry) func(string) []watch.Field {
	var required, optional []schema.Path
	for _, e := range entries {
		if len(e.Reads) == 1 {
			required = append(required, e.Reads...)
		} else {
			optional = append(optional, e.Reads...)
		}
	}
	return watch.FixedFields(required, optional)
}

// Rights adds none: the watches declare all that a touch needs.
func (Action) Rights(context.Context, *rights.Builder, *controller.Engine, []*watches.Entry) {}

// Explain says when and why obj was last touched.
func (Action) Explain(obj *unstructured.Unstructured) string {
	if annotations := obj.GetAnnotations(); annotations[wellknown.TriggeredAtAnnotation] != "" {
		return "last triggered at " + record.ToSeconds(annotations[wellknown.TriggeredAtAnnotation]) + " by " + annotations[wellknown.TriggeredByAnnotation]
	}
	return ""
}
