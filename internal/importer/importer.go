// Package importer describes existing namespaces as projects, in such a way
// that handing them to the operator changes nobody's limits or access.
//
// The operator takes over the objects that have its own names, whatever they
// hold, and deletes those listed in "replaces". So an object with one of those
// names must be carried into the definition, or its namespace is skipped. Any
// other is carried and replaced if it can be, and else left alone.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"knockon.dev/knockon/internal/style"
)

// Options says which namespaces to import, and how the operator is set up.
type Options struct {
	// Namespaces and Selector, a label selector, are the two ways to choose.
	Namespaces []string
	Selector   string
	// Roles maps "admin", "member" and "reader" to their ClusterRoles. A level
	// that is missing has its usual one.
	Roles map[string]string
	// Protected reports the namespaces that are never projects.
	Protected func(namespace string) bool
	// AdoptCommands prints the commands that let the operator adopt the
	// namespaces, in place of the YAML.
	AdoptCommands bool
}

// Run prints ProjectQuotas and then ProjectDefinitions on stdout, and on stderr
// what it skips, leaves alone or warns of. It only reads from the cluster.
// Skipping a namespace is an error only when that leaves nothing to import.
func Run(ctx context.Context, client dynamic.Interface, opts Options, stdout, stderr io.Writer) error {
	c, err := gather(ctx, client, opts)
	if err != nil {
		return err
	}
	return decide(c, opts).print(opts.AdoptCommands, stdout, stderr)
}

// outcome is all that an import has to say.
type outcome struct {
	quotas   []sharedQuota
	projects []*project
	notes    []string
	skipped  int // not counting those that are projects already
}

func decide(c *cluster, opts Options) outcome {
	var out outcome
	if c.groupsError != nil {
		out.notes = append(out.notes, fmt.Sprintf("warning: OpenShift Groups were not checked: %v", c.groupsError))
	}
	for _, ns := range c.namespaces {
		p, err := newProject(c, ns, opts)
		if err != nil {
			out.notes = append(out.notes, fmt.Sprintf("%s: skipped: %v", ns.Name, err))
			if !errors.Is(err, errAlreadyProject) {
				out.skipped++
			}
			continue
		}
		out.projects = append(out.projects, p)
	}
	out.quotas = shareQuotas(c, out.projects)
	omitted := sets.New[string]()
	for _, p := range out.projects {
		out.notes = append(out.notes, p.notes...)
		omitted.Insert(p.omittedKeys...)
	}
	if len(omitted) > 0 {
		out.notes = append(out.notes, "left alone: labels and annotations that other programs maintain: "+style.Fold(sets.List(omitted), 20))
	}
	return out
}
