package controller

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// ReasonRenderFailed is an expression or template that could not be evaluated.
const ReasonRenderFailed = "RenderFailed"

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

// Read finds the objects that the input leads to, and binds them in scope for later expressions.
func (in Input) Read(ctx context.Context, reader *mapping.Reader, scope *watches.Scope) (watches.Selection, []*unstructured.Unstructured, error) {
	selection, err := in.resolve(ctx, reader, scope)
	if err != nil {
		return selection, nil, err
	}
	found, err := ReadSelection(ctx, reader, in.Watch, selection, in.follows)
	if err == nil {
		scope.Bind(in.Dependency, found)
	}
	return selection, found, err
}

// ReadSelection returns the selected objects that exist, and follows the given fields of them.
func ReadSelection(ctx context.Context, reader *mapping.Reader, w *watch.Watch, selection watches.Selection, fields []schema.Path) ([]*unstructured.Unstructured, error) {
	if selection.Selector != nil {
		return reader.List(ctx, w, selection.Namespace, selection.Selector, fields...)
	}
	var found []*unstructured.Unstructured
	for _, name := range selection.Names {
		obj, err := reader.Get(ctx, w, selection.Namespace, name, fields...)
		if err != nil {
			return nil, err
		} else if obj != nil {
			found = append(found, obj)
		}
	}
	return found, nil
}

func (in Input) resolve(ctx context.Context, reader *mapping.Reader, scope *watches.Scope) (watches.Selection, error) {
	resource, err := ResourceOf(ctx, reader, in.Watch)
	if err != nil {
		return watches.Selection{}, err
	}
	selection, err := in.Resolve(scope, resource.Namespaced)
	if err != nil {
		return selection, Problemf(ReasonRenderFailed, "%v", err)
	}
	// Outside the watch an object would look absent, though it is merely unseen.
	if watched := in.Watch.Spec().Namespaces; watched != nil && selection.Namespace != "" && !slices.Contains(watched, selection.Namespace) {
		return selection, Problemf(ReasonRenderFailed, "%s: namespace %q is not among --namespaces", in.Origin, selection.Namespace)
	}
	return selection, nil
}

// ResourceOf returns how w's kind is served. If it is unavailable, the
// dependent is woken when that changes.
func ResourceOf(ctx context.Context, reader *mapping.Reader, w *watch.Watch) (schema.Resource, error) {
	if resource, err := w.Resource(); err == nil {
		return resource, nil
	}
	if _, err := reader.List(ctx, w, "", labels.Nothing()); err != nil {
		return schema.Resource{}, err
	}
	return w.Resource()
}
