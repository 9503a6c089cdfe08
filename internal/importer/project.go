package importer

import (
	"errors"
	"fmt"
	"slices"
)

var errAlreadyProject = errors.New("it is a project already")

// project is one namespace on its way to becoming a definition.
type project struct {
	name                   string
	description, requester string
	labels, annotations    map[text]text
	omittedKeys            []string // of the labels and annotations that are other programs'
	access                 [len(levels)]people
	limits                 limits
	quotaName              string   // set if the limits are shared
	limitNames             []string // of the objects that the limits came from
	replaces               []replaced
	notes                  []string
}

// newProject describes a namespace, or says why it cannot become a project as it is.
func newProject(c *cluster, ns object, opts Options) (*project, error) {
	if _, ok := c.definitions[ns.Name]; ok {
		return nil, errAlreadyProject
	}
	if opts.Protected != nil && opts.Protected(ns.Name) {
		return nil, errors.New("it is protected (--protected-namespaces)")
	}
	p := &project{name: ns.Name}
	if err := p.available(ns); err != nil {
		return nil, err
	}
	if p.marked(ns) {
		p.notef("warning: the namespace is marked for a ProjectDefinition of this name; if another operator still serves one, stop that first")
	}
	p.takeMetadata(ns)
	if tool := tracker(ns); tool != "" {
		p.notef("warning: %s tracks the namespace, and may delete it if it leaves that source; keep each label and annotation in only one of that source and the definition", tool)
	}

	if err := p.takeResourceQuotas(c.resourceQuotas[p.name]); err != nil {
		return nil, err
	}
	if err := p.takeLimitRanges(c.limitRanges[p.name]); err != nil {
		return nil, err
	}
	return p, p.takeBindings(c, opts.Roles)
}

// available says why an object is not ours to take, if it is not.
func (p *project) available(o object) error {
	if o.DeletionTimestamp != nil {
		return errors.New("it is terminating")
	}
	for _, owner := range o.OwnerReferences {
		if !isDefinition(owner, p.name) {
			return fmt.Errorf("it is owned by %s %q", owner.Kind, owner.Name)
		}
	}
	return nil
}

// take records that the definition now holds what the object holds.
func (p *project) take(o object) {
	fate := "rewrite"
	if !p.hasOurName(o) {
		fate = "delete"
		p.replaces = append(p.replaces, replaced{o.Kind, text(o.Name)})
	}
	if tool := tracker(o); tool != "" {
		p.notef("warning: %s tracks %s, which Knockon will %s; have it let go of the object, or the two will undo each other", tool, o, fate)
	}
}

// leave records that an object stays as it is. That fails for one that the
// operator would write over.
func (p *project) leave(o object, why error) error {
	if p.hasOurName(o) {
		return fmt.Errorf("the operator would write over %s, but %w", o, why)
	}
	p.notef("left alone: %s: %v", o, why)
	return nil
}

func (p *project) hasOurName(o object) bool {
	if o.Kind == "RoleBinding" {
		return slices.ContainsFunc(levels[:], func(l level) bool { return o.Name == p.nameFor(l) })
	}
	return o.Name == limitsName
}

// nameFor is the name of the operator's RoleBinding and Group for a level.
func (p *project) nameFor(l level) string { return p.name + "-" + l.name }

func (p *project) notef(format string, args ...any) {
	p.notes = append(p.notes, p.name+": "+fmt.Sprintf(format, args...))
}
