package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/e2e/harness"
)

// floorTrial writes the operator's objects with a bare client, which decides nothing, watches
// nothing and reports no status. As the operator's own ServiceAccount it pays for the same
// authentication, authorization, auditing and fair queuing.
type floorTrial struct{ *stage }

func (b *bench) runFloor(ctx context.Context, cluster *harness.Cluster, size int) error {
	s, err := b.setStage(ctx, cluster, size)
	if err != nil {
		return err
	}
	t := floorTrial{s}
	if err := t.provision(ctx); err != nil {
		return err
	}
	for edit := 1; edit <= editsPerRun && t.wants(measureEdit); edit++ {
		if err := t.edit(ctx, firstPods+edit); err != nil {
			return err
		}
	}
	return nil
}

func (t floorTrial) provision(ctx context.Context) error {
	t.progress.step("provisioning")
	start := time.Now()
	if err := t.inParallel(ctx, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		for _, child := range children(projectName(i), t.definitionUIDs[i]) {
			if err := child.create(ctx, t.install.Client); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	t.samples.add(floorProvisionSeconds, t.size, time.Since(start).Seconds())
	return t.provisioned(ctx)
}

func (t floorTrial) edit(ctx context.Context, pods int) error {
	t.progress.step("waiting for a quiet cluster")
	if _, err := t.quotas.wait(ctx, enforced(pods-1), t.size); err != nil {
		return err
	}
	t.progress.step("editing every ResourceQuota")
	patch := fmt.Appendf(nil, `{"spec":{"hard":{"pods":"%d"}}}`, pods)
	start := time.Now()
	if err := t.inParallel(ctx, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		_, err := t.install.Dynamic.Resource(resourceQuotas).Namespace(projectName(i)).Patch(ctx, "default", types.MergePatchType, patch, metav1.PatchOptions{FieldValidation: fieldValidation})
		return err
	}); err != nil {
		return err
	}
	end, err := t.quotas.wait(ctx, limited(pods), t.size)
	if err == nil {
		t.samples.add(floorEditSeconds, t.size, end.Sub(start).Seconds())
	}
	return err
}
