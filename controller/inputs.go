package controller

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Existence is the field to follow when only an object's coming and going matter.
var Existence = schema.NewPath("metadata", "uid")

// An Input is one dependsOn item of a watches-file entry, with the watch that serves it.
type Input struct {
	*watches.Dependency
	Watch *watch.Watch
	// follows are the fields whose change wakes the dependent.
	follows []schema.Path
}

// OpenInputs opens a watch for each dependency of entry, whose objects live in
// homes. Follows gives the fields to follow; verbs are as in a [watch.Spec].
func (e *Engine) OpenInputs(entry *watches.Entry, homes []string, follows func(*watches.Dependency) []schema.Path, verbs ...string) []Input {
	var inputs []Input
	for _, d := range entry.DependsOn {
		fields := follows(d)
		if len(fields) == 0 {
			fields = []schema.Path{Existence}
		}
		spec := e.ReferenceSpec(&d.Reference, homes)
		spec.Verbs = verbs
		spec.Reads, spec.Content = watch.FixedFields(d.Fields, d.Reads), ContentFor(d.Kind, d.Reads, fields)
		inputs = append(inputs, Input{Dependency: d, Watch: e.Watches.Open(spec), follows: fields})
	}
	return inputs
}

// Find reads the objects that the input leads to, and binds them in scope for later expressions.
func (in Input) Find(reader *decide.Reader, scope *watches.Scope, purpose decide.Purpose) (watches.Selection, []*unstructured.Unstructured, error) {
	resource, err := reader.Resource(in.Watch, purpose)
	if err != nil {
		return watches.Selection{}, nil, err
	}
	selection, err := in.Resolve(scope, resource.Namespaced)
	if err != nil {
		return selection, nil, decide.Problemf(decide.ReasonRenderFailed, "%v", err)
	}
	// Outside the watch an object would look absent, though it is merely unseen.
	if watched := in.Watch.Spec().Namespaces; watched != nil && selection.Namespace != "" && !slices.Contains(watched, selection.Namespace) {
		return selection, nil, decide.Problemf(decide.ReasonRenderFailed, "%s: namespace %q is not among --namespaces", in.Origin, selection.Namespace)
	}
	// A dependency's own `fields` may ask to be woken by less than its expressions read.
	found, err := Select(reader, in.Watch, selection, decide.Use{Purpose: purpose, Fields: in.follows, Unfollowed: in.Reads})
	if err == nil {
		scope.Bind(in.Dependency, found)
	}
	return selection, found, err
}

// Select returns the selected objects that exist.
func Select(reader *decide.Reader, w *watch.Watch, selection watches.Selection, use decide.Use) ([]*unstructured.Unstructured, error) {
	if selection.Selector != nil {
		return reader.List(w, selection.Namespace, selection.Selector, use)
	}
	var found []*unstructured.Unstructured
	for _, name := range selection.Names {
		obj, err := reader.Get(w, selection.Namespace, name, use)
		if err != nil {
			return nil, err
		} else if obj != nil {
			found = append(found, obj)
		}
	}
	return found, nil
}
