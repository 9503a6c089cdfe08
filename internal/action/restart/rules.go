package restart

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A rule is one restart target of one watches-file entry.
//
// It is read backwards, from the workload: which of the entry's objects lead
// here, and which sources do they name? So a restart never passes through the
// custom resource, and needs no record on it.
type rule struct {
	engine *controller.Engine
	entry  *watches.Entry
	target *watches.Reference
	// subjects are the entry's own objects. With no inputs, they are the sources too.
	subjects *watch.Watch
	inputs   []controller.Input
}

func openRules(engine *controller.Engine, entries []*watches.Entry) []*rule {
	var rules []*rule
	for _, entry := range entries {
		if len(entry.Restart) == 0 {
			continue
		}
		spec := engine.SubjectSpec(entry)
		if len(entry.DependsOn) == 0 {
			spec.Content = controller.ContentFor(entry.Kind, entry.Reads, dataFields(nil))
			if entry.Namespace != "" {
				// Only read, and so no breach of --namespaces.
				spec.Namespaces = []string{entry.Namespace}
			}
		}
		subjects := engine.Watches.Open(spec)
		inputs := engine.OpenInputs(entry, spec.Namespaces, func(d *watches.Dependency) []schema.Path {
			if !isSource(d) {
				return d.Reads
			}
			return slices.Concat(restartFields(d), optOutFields, d.Reads)
		})
		for _, target := range entry.Restart {
			rules = append(rules, &rule{engine: engine, entry: entry, target: target, subjects: subjects, inputs: inputs})
		}
	}
	return rules
}

func isSource(d *watches.Dependency) bool { return d.Kind.IsSecret() || d.Kind.IsConfigMap() }

// restartFields lets a dependency's fields narrow the data, and nothing else count.
func restartFields(d *watches.Dependency) []schema.Path {
	fields := slices.DeleteFunc(slices.Clone(d.Fields), func(p schema.Path) bool { return p.Root() != "data" && p.Root() != "binaryData" })
	if len(fields) == 0 {
		return dataFields(nil)
	}
	return fields
}

// targetNamespaces is where the rule's workloads can be; nil is anywhere.
func (r *rule) targetNamespaces() []string {
	namespaces := r.engine.ReferenceSpec(r.target, r.subjects.Spec().Namespaces).Namespaces
	if namespaces == nil {
		return nil
	}
	return r.engine.Confine(namespaces...)
}

func (r *rule) gather(reader *decide.Reader, workload *unstructured.Unstructured, sources *record.Sources) {
	if !r.couldReach(workload) {
		return
	}
	resource, err := reader.Resource(r.subjects, decide.Input)
	if err != nil {
		sources.Add(nil, err)
		return
	}
	from := watches.Selection{Namespace: r.entry.Namespace, Selector: r.entry.Selector}
	if resource.Namespaced && r.target.OwnNamespace {
		if from.Namespace = cmp.Or(from.Namespace, workload.GetNamespace()); from.Namespace != workload.GetNamespace() {
			return
		}
	}
	if watched := r.subjects.Spec().Namespaces; watched != nil && from.Namespace != "" && !slices.Contains(watched, from.Namespace) {
		return
	}
	if len(r.inputs) == 0 {
		r.gatherSubjects(reader, workload, from, sources)
		return
	}

	subjects, err := controller.Select(reader, r.subjects, from, decide.Input.Following(append(slices.Clip(r.entry.Reads), controller.Existence)...))
	sources.Add(nil, err)
	for _, subject := range subjects {
		if r.engine.Covers(r.entry, subject) {
			r.gatherNamed(reader, workload, subject, sources)
		}
	}
}

// couldReach rules out, by the target's literal parts, most workloads before anything is read.
func (r *rule) couldReach(workload *unstructured.Unstructured) bool {
	t := r.target
	return (t.FixedNamespace == "" || t.FixedNamespace == workload.GetNamespace()) &&
		(t.FixedNames == nil || slices.Contains(t.FixedNames, workload.GetName())) &&
		(t.FixedSelector == nil || t.FixedSelector.Matches(labels.Set(workload.GetLabels())))
}

// gatherSubjects is for a system object, which is itself the source.
func (r *rule) gatherSubjects(reader *decide.Reader, workload *unstructured.Unstructured, from watches.Selection, sources *record.Sources) {
	if r.entry.Name != "" && from.Namespace != "" && from.Selector.Empty() {
		from = watches.Selection{Namespace: from.Namespace, Names: []string{r.entry.Name}}
	}
	found, err := controller.Select(reader, r.subjects, from, decide.Source.Following(slices.Concat(dataFields(nil), optOutFields, r.entry.Reads)...))
	if err != nil {
		sources.Add(nil, err)
		return
	}
	found = slices.DeleteFunc(found, func(obj *unstructured.Unstructured) bool { return !r.entry.Selects(obj) })
	source := record.Source{Watch: r.subjects, Fields: dataFields(nil), Ignores: optsOut}

	t := r.target
	if (t.FixedNames != nil || t.FixedSelector != nil) && (t.OwnNamespace || t.FixedNamespace != "") {
		// The target holds with or without the source, so one that is created later restarts it.
		if from.Selector != nil && r.entry.Name != "" {
			source.Set = "name " + r.entry.Name + " "
		}
		sources.Add(source.For(from, found), nil)
		return
	}
	source.Namespace, source.Set, source.OptIn = from.Namespace, "volunteers", true // stored IDs are digests of this word
	source.Objects = slices.DeleteFunc(found, func(subject *unstructured.Unstructured) bool {
		return !r.reaches(r.entry.Scope(subject, subject.GetNamespace()), workload)
	})
	sources.Add([]record.Source{source}, nil)
}

// gatherNamed is for a custom resource that names both sources and workloads.
func (r *rule) gatherNamed(reader *decide.Reader, workload, subject *unstructured.Unstructured, sources *record.Sources) {
	scope := r.entry.Scope(subject, r.engine.HomeOf(r.entry, subject))
	// A target that is computed from a dependency can be resolved only after reading those.
	late := r.target.ReadsInputs
	if !late && !r.reaches(scope, workload) {
		return
	}
	var named record.Sources
	for _, input := range r.inputs {
		purpose := decide.Input
		if isSource(input.Dependency) {
			purpose = decide.Source
		}
		selection, found, err := input.Find(reader, scope, purpose)
		if err != nil && input.As != "" {
			sources.Add(nil, err)
			return
		}
		if named.Add(nil, err); err == nil && purpose == decide.Source {
			named.Add(record.Source{Watch: input.Watch, Fields: restartFields(input.Dependency), Ignores: optsOut}.For(selection, found), nil)
		}
	}
	if !late || r.reaches(scope, workload) {
		sources.Add(named.Found, decide.MostSevere(named.Errs...))
	}
}

// reaches is false for a target that cannot be evaluated: one object's bad value must not fail other workloads.
func (r *rule) reaches(scope *watches.Scope, workload *unstructured.Unstructured) bool {
	selection, err := r.target.Resolve(scope, workload.GetNamespace() != "")
	return err == nil && selection.Contains(workload)
}
