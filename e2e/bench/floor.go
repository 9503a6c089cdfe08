package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/e2e/harness"
)

// floorTrial does the operator's writes with a bare client, which decides nothing, watches
// nothing and reports no status. As a ServiceAccount it pays for the same authentication,
// auditing and fair queuing.
type floorTrial struct {
	*bench
	size int
}

func (t floorTrial) run(ctx context.Context, cluster *harness.Cluster) error {
	user, err := cluster.NewUser(ctx, "floor", "cluster-admin")
	if err != nil {
		return err
	}
	quotas, err := observe(ctx, cluster, t.progress, resourceQuotas, quotaStates)
	if err != nil {
		return err
	}
	if err := t.provision(ctx, user); err != nil {
		return err
	}
	for edit := 1; edit <= editsPerRun && t.wants(measureEdit); edit++ {
		if err := t.edit(ctx, user, quotas, firstPods+edit); err != nil {
			return err
		}
	}
	return nil
}

func (t floorTrial) provision(ctx context.Context, user *harness.User) error {
	t.progress.step("provisioning")
	start := time.Now()
	err := inParallel(ctx, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		for _, child := range children(projectName(i)) {
			if err := child.create(ctx, user.Client); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		t.samples.add(floorProvisionSeconds, t.size, time.Since(start).Seconds())
	}
	return err
}

func (t floorTrial) edit(ctx context.Context, user *harness.User, quotas *arrivals, pods int) error {
	t.progress.step("waiting for a quiet cluster")
	if _, err := quotas.wait(ctx, enforced(pods-1), t.size); err != nil {
		return err
	}
	t.progress.step("editing every ResourceQuota")
	patch := fmt.Appendf(nil, `{"spec":{"hard":{"pods":"%d"}}}`, pods)
	start := time.Now()
	if err := inParallel(ctx, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		_, err := user.Dynamic.Resource(resourceQuotas).Namespace(projectName(i)).Patch(ctx, "default", types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}); err != nil {
		return err
	}
	end, err := quotas.wait(ctx, limited(pods), t.size)
	if err == nil {
		t.samples.add(floorEditSeconds, t.size, end.Sub(start).Seconds())
	}
	return err
}
