// Package plan tells what applying some quotas and definitions would change.
//
// It has the project controller decide twice over one snapshot, on an engine
// that cannot write: as things are, and with the files laid over them. What
// both would do is drift, and no part of the plan.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// A Plan is all that the files would change.
type Plan struct {
	// Inputs are the quotas and definitions in the files.
	Inputs []Input `json:"inputs"`
	// Projects are those that would change, or that an edit would fail to reach.
	Projects []Project `json:"projects"`
	// Ignored names the objects in the files that are neither quota nor definition.
	Ignored []string `json:"ignored,omitempty"`
}

// An Action is what would happen to an object.
type Action string

const (
	create    Action = "create"
	update    Action = "update"
	replace   Action = "replace" // deleted and created again, for an immutable field
	remove    Action = "delete"
	unchanged Action = "unchanged"
)

// An ObjectChange is what would happen to one object. It holds no value.
type ObjectChange struct {
	Action    Action `json:"action"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Fields are those that differ, for inputs and namespaces.
	Fields []string `json:"fields,omitempty"`
}

// An Input is one object of the files.
type Input struct {
	ObjectChange
	// Invalid says what is wrong with it.
	Invalid string `json:"invalid,omitempty"`
}

// A Project is what would change for one project.
type Project struct {
	Name      string         `json:"name"`
	Limits    []LimitChange  `json:"limits,omitempty"`
	Gains     []Grant        `json:"gains,omitempty"`
	Loses     []Grant        `json:"loses,omitempty"`
	Objects   []ObjectChange `json:"objects,omitempty"`
	OverLimit []Excess       `json:"overLimit,omitempty"`
	// Unmeasured names new limits on resources that no quota counts yet.
	Unmeasured []string  `json:"unmeasured,omitempty"`
	NotReady   *NotReady `json:"notReady,omitempty"`
}

// NotReady is the Ready condition that a project would have.
type NotReady struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// A Planner plans for one operator.
type Planner struct {
	// Engine has the project controller alone, and no Writer.
	Engine  *controller.Engine
	Project project.Options
	Clients *watch.Clients
	// Server is asked for OpenAPI schemas.
	Server rest.Interface

	definitions, quotas *watch.Watch
}

// Plan reads the cluster, and returns what applying objects would change.
func (p *Planner) Plan(ctx context.Context, objects []*unstructured.Unstructured) (*Plan, error) {
	if err := p.snapshot(ctx); err != nil {
		return nil, err
	}
	edits, ignored, err := p.readEdits(ctx, objects)
	if err != nil {
		return nil, err
	}
	anyway, err := p.forecast(ctx)
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		if err := e.watch.Assume(e.after); err != nil {
			return nil, err
		}
	}
	planned, err := p.forecast(ctx)
	if err != nil {
		return nil, err
	}

	plan := &Plan{Ignored: ignored}
	for _, e := range edits {
		plan.Inputs = append(plan.Inputs, e.input(planned))
	}
	plan.Projects, err = p.compare(ctx, edits, anyway, planned)
	return plan, err
}

// snapshot fails for a kind that cannot be read, of which a plan would say that nothing changes.
func (p *Planner) snapshot(ctx context.Context) error {
	p.Engine.Watches.Snapshot(ctx)
	p.definitions, p.quotas = p.watchOf(p.Engine.Definition), p.watchOf(p.Project.Quota)
	for _, w := range p.Engine.Watches.All() {
		switch _, err := w.Resource(); {
		case w.State() == watch.Forbidden:
			return fmt.Errorf("listing kind %s is forbidden; plan needs the rights to get and list it", w.Spec().Kind)
		case w.State() == watch.Failing, err != nil && (w == p.definitions || w == p.quotas):
			return err
		}
	}
	return nil
}

// watchOf returns the project controller's own watch of kind, which it opens before any other, or nil.
func (p *Planner) watchOf(kind schema.KindRef) *watch.Watch {
	all := p.Engine.Watches.All()
	if i := slices.IndexFunc(all, func(w *watch.Watch) bool { return w.Spec().Kind == kind }); i >= 0 {
		return all[i]
	}
	return nil
}

type forecasts map[decide.ID]controller.Forecast

func (p *Planner) forecast(ctx context.Context) (forecasts, error) {
	all, err := p.Engine.Forecast(ctx)
	byID := forecasts{}
	for _, f := range all {
		byID[decide.IDOf(f.Object)] = f
	}
	return byID, err
}

func (p *Planner) compare(ctx context.Context, edits []edit, anyway, planned forecasts) ([]Project, error) {
	cluster, err := p.readCluster(ctx)
	if err != nil {
		return nil, err
	}
	definitions, err := p.definitions.Resource()
	if err != nil {
		return nil, err
	}
	edits = slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return e.Action == unchanged })

	projects := []Project{}
	for _, key := range p.definitions.Keys() {
		id := decide.ID{GroupKind: definitions.GVK().GroupKind(), Key: key}
		f := planned[id]
		if !reaches(edits, f) {
			continue
		}
		if _, known := errors.AsType[*decide.Problem](f.Err); f.Err != nil && !known && watch.StateOf(f.Err) == "" {
			return nil, fmt.Errorf("project %s: %w", key.Name, f.Err)
		}
		changed := cluster.compare(key.Name, anyway[id], f)
		if f.Problem != nil {
			changed.NotReady = &NotReady{Reason: f.Problem.Reason, Message: f.Problem.Message}
		}
		if changed.changes() || changed.NotReady != nil {
			projects = append(projects, changed)
		}
	}
	return projects, p.measure(ctx, cluster, projects)
}

// reaches reports whether one of the edits would wake a project, or would if the project were not stuck.
func reaches(edits []edit, f controller.Forecast) bool {
	return slices.ContainsFunc(edits, func(e edit) bool {
		return slices.ContainsFunc(f.Uses, func(read decide.Read) bool {
			return read.Kind == e.watch.Kind() && read.Covers(e.after) && e.alters(read.Fields)
		})
	})
}

func (p Project) changes() bool { return len(p.Objects) > 0 }

// Invalid returns an error if an input is one that the API server or the operator would refuse.
func (p *Plan) Invalid() error {
	var errs []error
	for _, input := range p.Inputs {
		if input.Invalid != "" {
			errs = append(errs, errors.New(input.Invalid))
		}
	}
	return errors.Join(errs...)
}

// OverLimit returns an error if a project already uses more than a new limit.
func (p *Plan) OverLimit() error {
	if n := p.count(func(p Project) bool { return len(p.OverLimit) > 0 }); n > 0 {
		return fmt.Errorf("%s would be over a new limit", countProjects(n))
	}
	return nil
}

func (p *Plan) count(matches func(Project) bool) int {
	n := 0
	for _, project := range p.Projects {
		if matches(project) {
			n++
		}
	}
	return n
}
