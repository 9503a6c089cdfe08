// Package render runs the operator's templates over objects from files, with no cluster.
package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Options say what to render, and supply what a cluster would know.
type Options struct {
	Engine controller.Options
	// Entries are those of the watches file that have templates.
	Entries []*watches.Entry
	// Namespace is the home of namespaced objects that state none.
	Namespace string
	// ClusterScoped are custom kinds that are known to have no namespace.
	ClusterScoped []schema.KindRef
}

// A group is the templates for one kind of owner.
type group struct {
	entries []*watches.Entry
	set     *templates.Set
}

// Run prints the children of objects, which also serve as each other's
// dependencies. If any owner fails it prints none, so a pipe gets all or nothing.
func Run(ctx context.Context, objects []*unstructured.Unstructured, options Options, out, notes io.Writer) error {
	engine := controller.New(options.Engine, nil, nil, metrics.New())
	var groups []group
	for _, entries := range controller.ByKind(options.Entries) {
		groups = append(groups, group{entries, templates.NewSet(engine, entries, engine.SubjectSpec(entries...).Namespaces)})
	}
	cluster := newStandIn(objects, options)
	if err := cluster.fill(engine.Watches.All()); err != nil {
		return err
	}

	var documents []string
	var errs []error
	owners := 0
	for _, g := range groups {
		for _, owner := range cluster.objectsOf(g.entries[0].Kind) {
			if !slices.ContainsFunc(g.entries, func(e *watches.Entry) bool { return engine.Covers(e, owner) }) {
				_, _ = fmt.Fprintf(notes, "Note: no entry selects %s\n", decide.Describe(owner))
				continue
			}
			owners++
			children, err := g.render(ctx, engine, owner)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w%s", decide.Describe(owner), err, advice(err)))
			}
			documents = append(documents, children...)
		}
	}
	if owners == 0 {
		return fmt.Errorf("the files hold no object that the templates are for; they are for %s", kindsOf(groups))
	} else if len(errs) > 0 {
		return errors.Join(errs...)
	}
	_, err := io.WriteString(out, strings.Join(documents, "---\n"))
	return err
}

// render returns a YAML document for each child of owner.
func (g group) render(ctx context.Context, engine *controller.Engine, owner *unstructured.Unstructured) ([]string, error) {
	parent := templates.Owner{Object: owner, Home: engine.HomeOf(g.entries[0], owner)}
	if g.entries[0].Kind.SameKind(engine.Definition) {
		parent.Reserved = project.ReservedIn(owner.GetName())
	}
	rendering, err := g.set.Render(decide.NewReader(ctx, mapping.NewIndex[string]().Track(owner.GetName()), engine.Watches), parent)
	if err != nil {
		return nil, err
	}
	var documents []string
	for _, child := range rendering.Children() {
		encoded, err := yaml.Marshal(child.Object)
		if err != nil {
			return nil, fmt.Errorf("encoding %s: %w", decide.Describe(child), err)
		}
		documents = append(documents, string(encoded))
	}
	return documents, nil
}

// advice turns the operator's cure into one that works with no cluster.
func advice(err error) string {
	if decide.NotReady(err).Reason == decide.ReasonDependencyNotReady {
		return "\n  render reads no cluster: add the dependency with -f"
	}
	return ""
}

func kindsOf(groups []group) string {
	kinds := make([]string, len(groups))
	for i, g := range groups {
		kinds[i] = g.entries[0].Kind.String()
	}
	return strings.Join(kinds, ", ")
}
