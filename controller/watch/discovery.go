package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema"
)

const discoveryTimeout = 10 * time.Second

// Discover returns the versions at which kind is served, the preferred first.
//
// It asks only about the kind's own group, and caches nothing. So another
// group's failure cannot hide the kind, a late CRD is seen, and an aggregated
// API that is down gives an error rather than looking uninstalled.
func (c *Clients) Discover(ctx context.Context, kind schema.KindRef) ([]schema.Resource, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()

	group := kind.Group
	if kind.AnyGroup {
		var err error
		if group, err = c.groupOf(ctx, kind); err != nil {
			return nil, err
		}
	}
	versions, err := c.versionsOf(ctx, group)
	if err != nil {
		return nil, err
	}
	var resources []schema.Resource
	for _, version := range versions {
		listed, err := c.resourcesOf(ctx, apischema.GroupVersion{Group: group, Version: version})
		if err != nil && (kind.Version == "" || kind.Version == version) {
			return nil, err
		}
		if i := slices.IndexFunc(listed, func(r metav1.APIResource) bool { return kind.Matches(group, r) }); i >= 0 {
			r := listed[i]
			resources = append(resources, schema.Resource{
				Group: group, Version: version, Kind: r.Kind, Plural: r.Name, Namespaced: r.Namespaced,
				HasStatus: slices.ContainsFunc(listed, func(s metav1.APIResource) bool { return s.Name == r.Name+"/status" }),
			})
		}
	}
	if len(resources) == 0 {
		return nil, absent(kind)
	}
	return resources, nil
}

// groupOf finds the group of a bare name, by the server's order of priority.
func (c *Clients) groupOf(ctx context.Context, kind schema.KindRef) (string, error) {
	groups, resources, _, err := c.discovery.GroupsAndMaybeResourcesWithContext(ctx)
	if err != nil {
		return "", fmt.Errorf("discovery: %w", err)
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			list := resources[apischema.GroupVersion{Group: group.Name, Version: version.Version}]
			if list != nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return kind.Matches(group.Name, r) }) {
				return group.Name, nil
			}
		}
	}
	return "", absent(kind)
}

func (c *Clients) versionsOf(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	var listed metav1.APIGroup
	if err := c.decode(ctx, path.Join("/apis", group), &listed); err != nil {
		return nil, err
	}
	var versions []string
	for _, v := range listed.Versions {
		if v == listed.PreferredVersion {
			versions = slices.Insert(versions, 0, v.Version)
		} else {
			versions = append(versions, v.Version)
		}
	}
	return versions, nil
}

func (c *Clients) resourcesOf(ctx context.Context, gv apischema.GroupVersion) ([]metav1.APIResource, error) {
	var list metav1.APIResourceList
	err := c.decode(ctx, apiPath(gv), &list)
	return list.APIResources, err
}

// decode leaves into empty if the server has no such page.
func (c *Clients) decode(ctx context.Context, page string, into any) error {
	body, err := c.page(ctx, page)
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("discovery of %s: %w", page, err)
	}
	return nil
}

func (c *Clients) page(ctx context.Context, page string) ([]byte, error) {
	return c.discovery.RESTClient().Get().AbsPath(page).SetHeader("Accept", "application/json").MaxRetries(1).Do(ctx).Raw()
}

// shapeOf reads a kind's schema from OpenAPI, which needs no right to read CRDs.
func (c *Clients) shapeOf(ctx context.Context, resource schema.Resource) (*schema.Shape, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	body, err := c.page(ctx, "/openapi/v3"+apiPath(resource.GVK().GroupVersion()))
	if err != nil {
		// Not wrapped, so that a 404 for the schema is not taken to mean that the kind is absent.
		return nil, fmt.Errorf("the OpenAPI schema of %s is not available: %s", resource.APIVersion(), err.Error())
	}
	return schema.ParseShape(body, resource.GVK())
}

func apiPath(gv apischema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join("/api", gv.Version)
	}
	return path.Join("/apis", gv.Group, gv.Version)
}

// Confirm fails if the kind's CRD is being deleted. Deleting a CRD deletes its
// objects first, and those deletions must not be taken for anybody's decision.
func (w *Watch) Confirm(ctx context.Context) error {
	resource, err := w.Resource()
	if _, builtin := schema.Builtin(w.spec.Kind); builtin || err != nil || w.set.clients == nil {
		return err
	}
	listed, err := w.set.clients.resourcesOf(ctx, resource.GVK().GroupVersion())
	if err != nil {
		return err
	}
	for _, r := range listed {
		// The server stops offering create for a CRD that is being deleted.
		terminating := slices.Contains(r.Verbs, "deletecollection") && !slices.Contains(r.Verbs, "create")
		if r.Name == resource.Plural && !terminating {
			return nil
		}
	}
	w.Recheck()
	return fmt.Errorf("kind %s is being removed", resource)
}

// CRDOutlives reports whether obj was deleted by itself, and not because its CRD was. That is so
// if the CRD is not being deleted, and is older than obj's deletion. Unlike Confirm, which asks
// discovery, it cannot be out of date, but it needs the right to get the CRD.
func (w *Watch) CRDOutlives(ctx context.Context, obj *unstructured.Unstructured) (bool, error) {
	resource, err := w.Resource()
	if err != nil || w.set.clients == nil {
		return false, err
	}
	crds := apischema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	crd, err := w.set.clients.Metadata.Resource(crds).Get(ctx, resource.GVR().GroupResource().String(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// Objects that a finalizer held can survive their CRD in etcd, and come back with the next.
	return crd.DeletionTimestamp == nil && crd.CreationTimestamp.Before(obj.GetDeletionTimestamp()), nil
}
