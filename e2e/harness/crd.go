package harness

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
)

const crdKind = "CustomResourceDefinition"

// OpenShiftGroupCRD is a stand-in for the Group kind of user.openshift.io/v1.
//
//go:embed openshift-groups.yaml
var OpenShiftGroupCRD string

// RemoveCRD deletes a CRD, if it exists, and waits until discovery has dropped it.
// Its objects' finalizers hold it up, as they do for a user.
func (c *Client) RemoveCRD(ctx context.Context, name string) error {
	crd, err := c.Get(ctx, crdKind, name)
	if err != nil {
		return ignoreNotFound(err)
	}
	if err := ignoreNotFound(c.Delete(ctx, crdKind, name)); err != nil {
		return err
	}
	if err := c.WaitGone(ctx, crdKind, name); err != nil {
		return err
	}
	return c.awaitVersions(ctx, crd, nil)
}

func (c *Client) awaitIfCRD(ctx context.Context, object Object) error {
	if object.GetKind() != crdKind || object.GetDeletionTimestamp() != nil {
		return nil
	}
	return c.awaitVersions(ctx, object, object.Fields("spec.versions[?(@.served==true)].name"))
}

// awaitVersions waits until discovery lists the CRD's resource at exactly these versions.
func (c *Client) awaitVersions(ctx context.Context, crd Object, want []string) error {
	slices.Sort(want)
	defer c.mapper.Reset()
	return Poll(ctx, DefaultTimeout, func() error {
		// The error may be about another group; what matters shows in the lists.
		_, lists, err := c.discovery.ServerGroupsAndResources()
		if len(lists) == 0 {
			return err
		}
		var got []string
		for _, list := range lists {
			group, version := splitKey(list.GroupVersion)
			for _, resource := range list.APIResources {
				if resource.Name+"."+group == crd.GetName() {
					got = append(got, version)
				}
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("%s is served at %v, want %v", crd.GetName(), got, want)
		}
		return nil
	})
}
