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

// shapePatience is how long a kind's only version waits for its OpenAPI schema,
// which some aggregated APIs never publish.
const shapePatience = 10 * time.Second

// served is how a kind is read, and at which versions it could be.
type served struct {
	resource    schema.Resource
	apiVersions []string
}

// A resolver picks the version at which to read a kind.
type resolver struct {
	clients *Clients
	spec    Spec
	// reading names the fields that exist at the version in use. It is nil before there is one.
	reading        sets.Set[string]
	shapelessSince time.Time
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
	found.resource, err = r.choose(resources)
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
		if r.shapelessSince.IsZero() {
			r.shapelessSince = time.Now()
		}
		if len(resources) == 1 && r.reading == nil && time.Since(r.shapelessSince) > shapePatience {
			return nil
		}
		// Not wrapped: a schema that is not found is no kind that is not found.
		return fmt.Errorf("the OpenAPI schema of %s is not available: %s", resource.APIVersion(), err.Error())
	}
	r.shapelessSince = time.Time{}
	return nil
}

// choose returns the most preferred version that loses no field.
//
// While running, that means the fields being read. A process that has just
// started has read none, so it compares with the older versions still served
// and comes to the same answer as the process before it.
func (r *resolver) choose(resources []schema.Resource) (schema.Resource, error) {
	var fitting []schema.Resource
	var faults []string
	for _, resource := range resources {
		if lacking := r.lacking(resource); len(lacking) > 0 {
			faults = append(faults, fmt.Sprintf("%s has no %s", resource.Version, strings.Join(lacking, ", ")))
		} else {
			fitting = append(fitting, resource)
		}
	}
	for i, resource := range fitting {
		present := r.present(resource)
		hasMore := func(older schema.Resource) bool { return !present.IsSuperset(r.present(older)) }
		if r.reading != nil || !slices.ContainsFunc(fitting[i+1:], hasMore) {
			return resource, nil
		}
	}
	return schema.Resource{}, &Unavailable{Kind: r.spec.Kind, State: Incompatible,
		Cause: strings.Join(faults, "; ") + "; serve a version that has, or give the new path with --field or in the watches file"}
}

func (r *resolver) lacking(resource schema.Resource) []string {
	paths := sets.New[string]()
	for _, field := range r.spec.fields(resource.Version) {
		if (field.Required || r.reading.Has(field.Name)) && !resource.Shape.Has(field.Path) {
			paths.Insert(field.Path.String())
		}
	}
	return sets.List(paths)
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

// hold notes that resource is now being read.
func (r *resolver) hold(resource schema.Resource) {
	if resource.Shape != nil {
		r.reading = r.present(resource)
	}
}

// release forgets the fields once the kind is gone, and all its objects with it.
func (r *resolver) release() {
	r.reading, r.shapelessSince = nil, time.Time{}
}
