package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/schema"
)

// schemaTimeout is how long a kind's only version waits for its OpenAPI schema,
// which some aggregated APIs never publish.
const schemaTimeout = 10 * time.Second

// served is how a kind is read, and at which versions it could be.
type served struct {
	resource    schema.Resource
	apiVersions []string
	// skipReason says why the versions that the server prefers are not read. It is empty if the first choice is.
	skipReason string
}

const renameAdvice = "give the new path with --field, in --trigger or in the watches file"

// A resolver picks the version at which to read a kind.
type resolver struct {
	clients *Clients
	spec    Spec
	// reading names the fields that exist at the version in use. It is nil before there is one.
	reading       sets.Set[string]
	noSchemaSince time.Time
}

func (r *resolver) resolve(ctx context.Context) (served, error) {
	resources, err := r.clients.Discover(ctx, r.spec.Kind)
	if err != nil {
		return served{}, err
	}
	var found served
	for _, resource := range resources {
		found.apiVersions = append(found.apiVersions, resource.APIVersion())
	}
	if pinned := r.spec.Kind.Version; pinned != "" {
		resources = slices.DeleteFunc(resources, func(resource schema.Resource) bool { return resource.Version != pinned })
		if len(resources) == 0 {
			return served{}, &Unavailable{Kind: r.spec.Kind, State: Absent,
				Cause: "the cluster serves it only as " + strings.Join(found.apiVersions, ", ")}
		}
	}
	if err := r.addShapes(ctx, resources); err != nil {
		return served{}, err
	}
	found.resource, found.skipReason, err = r.choose(resources)
	return found, err
}

func (r *resolver) addShapes(ctx context.Context, resources []schema.Resource) error {
	if _, builtin := schema.Builtin(r.spec.Kind); builtin || r.spec.Reads == nil && !r.spec.WritesStatus {
		return nil
	}
	for i, resource := range resources {
		shape, err := r.clients.shapeOf(ctx, resource)
		if err == nil {
			resources[i].Shape = shape
			continue
		}
		if r.noSchemaSince.IsZero() {
			r.noSchemaSince = time.Now()
		}
		if len(resources) == 1 && r.reading == nil && time.Since(r.noSchemaSince) > schemaTimeout {
			return nil
		}
		return err
	}
	r.noSchemaSince = time.Time{}
	return nil
}

// choose returns the most preferred version that loses no field, and what those before it lack.
//
// While running, that means the fields being read. A process that has just
// started has read none, so it compares with the older versions still served
// and comes to the same answer as the process before it.
func (r *resolver) choose(resources []schema.Resource) (chosen schema.Resource, skipReason string, err error) {
	var faults []string
	for i, resource := range resources {
		needed := r.reading
		if needed == nil {
			needed = r.presentInAny(resources[i+1:])
		}
		lacking := r.lacking(resource, needed)
		if len(lacking) == 0 {
			return resource, strings.Join(faults, "; "), nil
		}
		faults = append(faults, fmt.Sprintf("%s has no %s", resource.Version, strings.Join(lacking, ", ")))
	}
	return schema.Resource{}, "", &Unavailable{Kind: r.spec.Kind, State: Incompatible,
		Cause: strings.Join(faults, "; ") + "; serve a version that has, or " + renameAdvice}
}

// lacking returns the paths of the required and the needed fields that resource has no place for.
func (r *resolver) lacking(resource schema.Resource, needed sets.Set[string]) []string {
	paths := sets.New[string]()
	for _, field := range r.spec.fields(resource.Version) {
		if (field.Required || needed.Has(field.Name)) && !resource.Shape.Has(field.Path) {
			paths.Insert(field.Path.String())
		}
	}
	return sets.List(paths)
}

// presentInAny names the fields of those resources that could be read at all.
func (r *resolver) presentInAny(resources []schema.Resource) sets.Set[string] {
	names := sets.New[string]()
	for _, resource := range resources {
		if len(r.lacking(resource, nil)) == 0 {
			names = names.Union(r.present(resource))
		}
	}
	return names
}

func (r *resolver) present(resource schema.Resource) sets.Set[string] {
	names := sets.New[string]()
	for _, field := range r.spec.fields(resource.Version) {
		if resource.Shape.Has(field.Path) {
			names.Insert(field.Name)
		}
	}
	return names
}

// rememberFields notes the fields of the version now being read, which a later version must have too.
func (r *resolver) rememberFields(resource schema.Resource) {
	if resource.Shape != nil {
		r.reading = r.present(resource)
	}
}

// forgetFields is for when the kind is gone, and all its objects with it.
func (r *resolver) forgetFields() {
	r.reading, r.noSchemaSince = nil, time.Time{}
}
