package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/e2e/harness"
)

// fewWorkers is the size of the bare client for which the targets are set.
const fewWorkers = 16

// A floor writes the operator's objects with a bare client, which decides nothing and watches
// nothing. As the operator's own ServiceAccount it pays for the same authentication,
// authorization, auditing and fair queuing.
type floor struct {
	name    string
	workers int
	// reports has it write each definition's status too.
	reports bool
	// A floor without edits only provisions.
	provisions, edits series
}

// floors begins with the strictest, which has as many workers as the operator.
func (c config) floors(size int) []floor {
	floors := []floor{{name: "floor", workers: c.workers, provisions: floorProvisionSeconds, edits: floorEditSeconds}}
	if size != referenceProjects {
		return floors
	}
	return append(floors,
		floor{name: fmt.Sprintf("%d-worker floor", fewWorkers), workers: fewWorkers, provisions: fewProvisionSeconds, edits: fewEditSeconds},
		floor{name: "reporting floor", workers: c.workers, reports: true, provisions: reportingProvisionSeconds})
}

type floorTrial struct {
	*stage
	floor floor
}

func (b *bench) floorTrial(f floor, size int) trial {
	return trial{fmt.Sprintf("%s, %d projects", f.name, size), size, func(ctx context.Context, cluster *harness.Cluster, size int) error {
		s, err := b.setStage(ctx, cluster, size)
		if err != nil {
			return err
		}
		return floorTrial{s, f}.run(ctx)
	}}
}

func (t floorTrial) run(ctx context.Context) error {
	if err := t.provision(ctx); err != nil || t.floor.edits == "" || !t.wants(measureEdit) {
		return err
	}
	for edit := 1; edit <= editsPerRun; edit++ {
		if err := t.edit(ctx, firstPods+edit); err != nil {
			return err
		}
	}
	return nil
}

func (t floorTrial) provision(ctx context.Context) error {
	t.progress.step("provisioning")
	start := time.Now()
	if err := inParallel(ctx, t.floor.workers, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		for _, child := range children(projectName(i), t.definitionUIDs[i]) {
			if err := child.create(ctx, t.install.Client); err != nil {
				return err
			}
		}
		if !t.floor.reports {
			return nil
		}
		_, err := t.install.Dynamic.Resource(definitions).Patch(ctx, projectName(i), types.MergePatchType, []byte(readyStatus), metav1.PatchOptions{FieldValidation: fieldValidation}, "status")
		return err
	}); err != nil {
		return err
	}
	t.samples.add(t.floor.provisions, t.size, time.Since(start).Seconds())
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
	if err := inParallel(ctx, t.floor.workers, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		_, err := t.install.Dynamic.Resource(resourceQuotas).Namespace(projectName(i)).Patch(ctx, "default", types.MergePatchType, patch, metav1.PatchOptions{FieldValidation: fieldValidation})
		return err
	}); err != nil {
		return err
	}
	end, err := t.quotas.wait(ctx, limited(pods), t.size)
	if err == nil {
		t.samples.add(t.floor.edits, t.size, end.Sub(start).Seconds())
	}
	return err
}
