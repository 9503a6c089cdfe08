package project

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// A dependency is an item of spec.dependsOn.
type dependency struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Condition  string `json:"condition"`

	kind schema.KindRef
	path string
}

var (
	existenceFields = []schema.Path{schema.NewPath("metadata", "deletionTimestamp")}
	conditionsPath  = schema.NewPath("status", "conditions")
	conditionFields = append(slices.Clip(existenceFields), conditionsPath, schema.NewPath("metadata", "generation"))
)

func openExternal(engine *controller.Engine, kinds []schema.KindRef) []*watch.Watch {
	var watches []*watch.Watch
	for _, kind := range kinds {
		watches = append(watches, engine.Watches.Open(watch.Spec{
			Kind: kind, Content: controller.ContentFor(kind, nil, nil), Reads: watch.FixedFields(nil, []schema.Path{conditionsPath}),
		}))
	}
	return watches
}

func readDependsOn(d *decoder) []dependency {
	const name = inDefinition + "dependsOn"
	var dependencies []dependency
	d.into(name, &dependencies)
	for i := range dependencies {
		item := &dependencies[i]
		item.path = fmt.Sprintf("%s[%d]", d.path(name), i)
		var err error
		if item.kind, err = schema.KindOf(item.APIVersion, item.Kind); err != nil {
			d.fault(item.path, "has a bad apiVersion or kind: %v", err)
		}
		if item.Name == "" {
			d.fault(item.path+".name", "is missing")
		}
	}
	return dependencies
}

// awaitDependencies reads them all, so that any of them wakes the project.
func (p *pass) awaitDependencies(after *decide.Step) []*decide.Step {
	if after.Doomed() {
		return nil
	}
	var unmet []*decide.Step
	for _, d := range p.spec.dependsOn {
		unmet = append(unmet, p.Fail(p.require(d), decide.Done(after)))
	}
	return unmet
}

func (p *pass) require(d dependency) error {
	w, err := p.watchFor(d)
	if err != nil {
		return err
	}
	resource, err := p.reader.Resource(w, decide.Input)
	if err != nil {
		return err
	}
	key := types.NamespacedName{Name: d.Name}
	if resource.Namespaced {
		if key.Namespace = d.Namespace; key.Namespace == "" {
			key.Namespace = p.name
		}
	}
	fields := existenceFields
	if d.Condition != "" {
		fields = conditionFields
	}
	obj, err := p.reader.Get(w, key.Namespace, key.Name, decide.Input.Following(fields...))

	var awaited string
	switch {
	case err != nil:
		return err
	case obj == nil:
		awaited = "it does not exist"
	case obj.GetDeletionTimestamp() != nil:
		awaited = "it is being deleted"
	case d.Condition != "":
		awaited = health.Lacks(obj, d.Condition)
	}
	if awaited == "" {
		return nil
	}
	return decide.Problemf(decide.ReasonDependencyNotReady, "%s waits for %s %s: %s", d.path, resource.Kind, decide.ObjectName(key), awaited)
}

// watchFor finds the --watch that serves a dependency, at whatever version.
func (p *pass) watchFor(d dependency) (*watch.Watch, error) {
	var unresolved error
	for _, w := range p.external {
		declared := w.Spec().Kind
		if declared.Group != d.kind.Group && !declared.AnyGroup {
			continue
		}
		// The flag may use a short name or an irregular plural, which only the server can match to a kind.
		resource, err := p.reader.Resource(w, decide.Input)
		discovered := resource.GVK().GroupKind()
		if unavailable, ok := errors.AsType[*watch.Unavailable](err); ok {
			discovered = unavailable.Discovered
		}
		switch {
		case discovered == d.kind.GroupKind(), discovered.Empty() && declared.SameKind(d.kind):
			return w, nil
		case decide.Transient(err):
			unresolved = err
		}
	}
	if unresolved != nil {
		return nil, unresolved
	}
	kind := d.kind.GroupKind()
	return nil, decide.Problemf(reasonKindNotWatched, "%s names kind %s, which is not watched; start Knockon with --watch %[2]s", d.path, kind)
}
