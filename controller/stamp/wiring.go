package stamp

import (
	"context"
	"slices"
	"sync"
	"time"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Options configure touches and restarts.
type Options struct {
	// Entries are those of the watches file and of --trigger.
	Entries      []*watches.Entry
	TriggerLimit Limit

	// Annotations honours our restart annotations on Workloads; Reloader honours Reloader's too.
	Annotations, Reloader bool
	// RestartAll has Workloads with no annotation follow what their pods use. It implies Annotations.
	RestartAll bool
	Workloads  []schema.KindRef
	// Delay is how long sources must stay unchanged before a restart.
	Delay time.Duration
	// MaxRollouts caps the rollouts in flight; 0 is no cap. One frees its place after Timeout at the latest.
	MaxRollouts  int
	Timeout      time.Duration
	RestartLimit Limit

	// StateNamespace holds the digest key. EnsureStateNamespace, if set, is called when it turns out not to exist.
	StateNamespace       string
	EnsureStateNamespace func(context.Context) error
}

// Add gives the engine a reconciler for each kind that is touched or restarted.
func Add(engine *controller.Engine, options Options) {
	// Opened on first use: without it, no right on any Secret is needed.
	keys := sync.OnceValue(func() *keyring { return openKeyring(engine, options) })
	addTouches(engine, options, keys)
	addRestarts(engine, options, keys)
}

func addRestarts(engine *controller.Engine, options Options, keys func() *keyring) {
	type workloadKind struct {
		spec      watch.Spec
		annotated *annotatedSources
		rules     []*rule
	}
	var kinds []*workloadKind
	kindFor := func(kind schema.KindRef, namespaces []string) *workloadKind {
		i := slices.IndexFunc(kinds, func(k *workloadKind) bool { return k.spec.Kind.SameKind(kind) })
		if i < 0 {
			i, kinds = len(kinds), append(kinds, &workloadKind{spec: workloadSpec(kind)})
		}
		kinds[i].spec.Namespaces = controller.Union(kinds[i].spec.Namespaces, namespaces)
		return kinds[i]
	}
	if options.Annotations || options.Reloader || options.RestartAll {
		annotated := openAnnotatedSources(engine, options)
		for _, kind := range options.Workloads {
			kindFor(kind, engine.Namespaces).annotated = annotated
		}
	}
	for _, r := range openRules(engine, options.Entries) {
		k := kindFor(r.target.Kind, r.targetNamespaces())
		k.rules = append(k.rules, r)
	}

	places := newRollouts(options, engine.Metrics.Rollouts)
	recordKey := wellknown.RecordAnnotation("restart", engine.Name)
	for _, k := range kinds {
		r := &restarter{options: options, rollouts: places, annotated: k.annotated, rules: k.rules, history: newTemplateHistory(recordKey)}
		k.spec.Trim = r.history.trim
		r.stamper = &stamper{
			action: r, engine: engine, dependents: engine.Watches.Open(k.spec), limiter: newLimiter(options.RestartLimit),
			annotation: recordKey, sealed: true, keys: keys(), keysAll: true,
		}
		r.loop = engine.Add(controller.Reconciler{
			Name: "stamp", Role: r.annotation, Objects: r.dependents, Fields: dependentFields, Reconcile: r.warnOfFailures(r.reconcile), Forget: r.forgetWorkload,
		})
		places.loops = append(places.loops, r.loop)
	}
}

func addTouches(engine *controller.Engine, options Options, keys func() *keyring) {
	entries := slices.DeleteFunc(slices.Clone(options.Entries), func(e *watches.Entry) bool { return e.Touch == nil })
	var extraKeys []string
	for _, e := range entries {
		extraKeys = append(extraKeys, e.Touch.Annotation)
	}
	for _, group := range controller.ByKind(entries) {
		spec := engine.SubjectSpec(group...)
		spec.Verbs, spec.RecordsEvents = []string{"patch"}, true
		spec.Reads = subjectReads(group)
		t := &toucher{extraKeys: extraKeys}
		t.stamper = &stamper{
			action: t, engine: engine, dependents: engine.Watches.Open(spec), limiter: newLimiter(options.TriggerLimit),
			annotation: wellknown.RecordAnnotation("touch", engine.Name), sealed: spec.Kind.GroupKind().String() == "Deployment.apps",
		}
		fields := slices.Clone(dependentFields)
		for _, e := range group {
			follows := func(d *watches.Dependency) []schema.Path { return slices.Concat(touchFields(d), d.Reads) }
			t.entries = append(t.entries, touchEntry{Entry: e, inputs: engine.OpenInputs(e, spec.Namespaces, follows, "get")})
			fields = append(fields, e.Reads...)
			if slices.ContainsFunc(e.DependsOn, func(d *watches.Dependency) bool { return d.Kind.IsSecret() }) {
				t.keys = keys()
			}
		}
		engine.Add(controller.Reconciler{Name: "stamp", Role: t.annotation, Objects: t.dependents, Fields: fields, Reconcile: t.warnOfFailures(t.reconcile), Forget: t.forget})
	}
}

// subjectReads requires the path of an entry that reads only one, as every ref does: if that
// is misspelt or renamed, no dependent would follow anything and nothing would say so.
// Several paths may be an expression's alternatives for several versions.
func subjectReads(entries []*watches.Entry) func(string) []watch.Field {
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
