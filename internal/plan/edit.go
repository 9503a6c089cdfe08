package plan

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	openapi "k8s.io/kube-openapi/pkg/validation/spec"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// An edit is one quota or definition, before and after the file is applied.
type edit struct {
	ObjectChange
	watch *watch.Watch
	// before is nil for a new object.
	before, after *unstructured.Unstructured
	// faults are the server's reasons to reject the edit.
	faults []string
}

// A served kind is a quota or definition kind at the version in which a file is written.
type served struct {
	watch    *watch.Watch
	resource schema.Resource
	schema   *openapi.Schema
	// live has the objects whole, with the record of the last apply that a cache drops.
	live map[string]*unstructured.Unstructured
}

func (p *Planner) readEdits(ctx context.Context, objects []*unstructured.Unstructured) (edits []edit, ignored []string, err error) {
	kinds := map[string]*served{}
	for _, obj := range objects {
		w := p.watchFor(obj)
		if w == nil {
			if p.misspellsKind(obj) {
				return nil, nil, fmt.Errorf("%s: %s has no kind %s", decide.Describe(obj), obj.GetAPIVersion(), obj.GetKind())
			}
			ignored = append(ignored, decide.Describe(obj))
			continue
		}
		gvk := obj.GroupVersionKind()
		if kinds[gvk.String()] == nil {
			if kinds[gvk.String()], err = p.serve(ctx, w, gvk.Version); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", decide.Describe(obj), err)
			}
		}
		e, err := kinds[gvk.String()].edit(obj)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", decide.Describe(obj), err)
		}
		// As with kubectl apply, the later of two wins.
		edits = append(slices.DeleteFunc(edits, func(o edit) bool { return o.watch == w && o.Name == e.Name }), e)
	}
	if len(edits) == 0 {
		return nil, nil, fmt.Errorf("the files hold no %s and no %s; for other kinds, give the operator's --definition-gvk and --quota-gvk", p.Engine.Definition, p.Project.Quota)
	}
	return edits, ignored, nil
}

func (p *Planner) watchFor(obj *unstructured.Unstructured) *watch.Watch {
	for _, w := range []*watch.Watch{p.definitions, p.quotas} {
		if resource, err := w.Resource(); err == nil && resource.GVK().GroupKind() == obj.GroupVersionKind().GroupKind() {
			return w
		}
	}
	return nil
}

// misspellsKind reports whether an object that is neither quota nor definition was meant
// as one. Knockon's own group has no further kind; another group may.
func (p *Planner) misspellsKind(obj *unstructured.Unstructured) bool {
	written := obj.GroupVersionKind().GroupKind()
	if written.Group == project.QuotaKind.Group {
		return written != project.QuotaKind.GroupKind() && written != project.DefinitionKind.GroupKind()
	}
	return slices.ContainsFunc([]*watch.Watch{p.definitions, p.quotas}, func(w *watch.Watch) bool {
		resource, err := w.Resource()
		return err == nil && resource.Group == written.Group && strings.EqualFold(resource.Kind, written.Kind)
	})
}

func (p *Planner) serve(ctx context.Context, w *watch.Watch, version string) (*served, error) {
	resource, err := w.Resource()
	if err == nil && resource.Version != version {
		resource, err = p.otherVersion(ctx, w.Spec(), resource, version)
	}
	if err != nil {
		return nil, err
	}
	published, err := p.publishedSchema(ctx, resource)
	if err != nil {
		return nil, err
	}
	objects, err := p.listLive(ctx, resource)
	s := &served{watch: w, resource: resource, schema: published, live: map[string]*unstructured.Unstructured{}}
	for _, obj := range objects {
		s.live[obj.GetName()] = obj
	}
	return s, err
}

// otherVersion accepts a version only if it has every field that the operator
// reads. Only the server can convert, and a renamed field would look emptied.
func (p *Planner) otherVersion(ctx context.Context, spec watch.Spec, read schema.Resource, version string) (schema.Resource, error) {
	spec.Kind.Version = version
	other, err := p.Engine.Watches.ListOnce(ctx, spec).Resource()
	if err != nil {
		return other, fmt.Errorf("write it as %s: %w", read.APIVersion(), err)
	}
	inUse := slices.DeleteFunc(spec.Reads(read.Version), func(f watch.Field) bool { return !read.Shape.Has(f.Path) })
	var lacking []string
	for _, f := range spec.Reads(version) {
		if !other.Shape.Has(f.Path) && slices.ContainsFunc(inUse, func(used watch.Field) bool { return used.Name == f.Name }) {
			lacking = append(lacking, f.Path.String())
		}
	}
	if len(lacking) > 0 {
		slices.Sort(lacking)
		return other, fmt.Errorf("%s has no %s; write it as %s, or give the path with --field NAME@%s=PATH",
			other.APIVersion(), strings.Join(lacking, ", "), read.APIVersion(), version)
	}
	return other, nil
}

func (p *Planner) listLive(ctx context.Context, resource schema.Resource) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.Clients.Dynamic.Resource(resource.GVR()).List(ctx, options)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj, ok := item.(*unstructured.Unstructured)
		if !ok {
			return errors.New("the server's answer is no list of objects")
		}
		objects = append(objects, obj)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing kind %s: %w", resource, err)
	}
	return objects, nil
}

func (s *served) edit(written *unstructured.Unstructured) (edit, error) {
	// The server would refuse or drop a misspelt field; to the reconciler it would look emptied.
	if unknown := unknownFields(s.resource.Shape, written); len(unknown) > 0 {
		return edit{}, fmt.Errorf("%s has no field %s", s.resource.APIVersion(), strings.Join(unknown, ", "))
	}
	e := edit{watch: s.watch, before: s.live[written.GetName()], ObjectChange: ObjectChange{Action: create, Kind: s.resource.Kind, Name: written.GetName()}}
	e.after = applied(e.before, written)
	if e.faults = metadataFaults(written); len(e.faults) == 0 {
		e.faults = append(schemaFaults(s.schema, e), ruleFaults(e.after)...)
	}
	if e.before != nil {
		if e.Action, e.Fields = update, changedFields(authored(e.before), authored(e.after)); len(e.Fields) == 0 {
			e.Action = unchanged
		}
	}
	return e, nil
}

// alters reports whether the edit changes one of fields, where none stands for all.
func (e edit) alters(fields []schema.Path) bool {
	return e.before == nil || len(fields) == 0 || slices.ContainsFunc(fields, func(field schema.Path) bool {
		was, _ := field.Get(e.before.Object)
		is, _ := field.Get(e.after.Object)
		return !reflect.DeepEqual(was, is)
	})
}

func (e edit) input(planned forecasts) Input {
	input := Input{ObjectChange: e.ObjectChange}
	if problem := planned[decide.IDOf(e.after)].Problem; problem != nil && problem.Reason == "InvalidSpec" &&
		strings.HasPrefix(problem.Message, decide.Describe(e.after)+":") {
		input.Invalid = problem.Message
	} else if len(e.faults) > 0 {
		input.Invalid = fmt.Sprintf("%s: the API server would reject it: %s", decide.Describe(e.after), strings.Join(e.faults, "; "))
	}
	return input
}
