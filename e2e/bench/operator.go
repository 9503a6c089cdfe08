package main

import (
	"context"
	"fmt"
	"time"

	"knockon.dev/knockon/e2e/harness"
)

const (
	// bystander is the one project that is not on the shared quota. Its limits are its own too.
	bystander     = "bystander"
	bystanderPods = 500

	restPeriod = 5 * time.Second
)

// operatorTrial takes every measure of one operator with a number of projects.
type operatorTrial struct {
	*bench
	size int

	cluster  *harness.Cluster
	install  *harness.Install
	operator *harness.Instance
	quotas   *arrivals
	pods     int // the shared quota's present limit
	peak     int64
}

func (t *operatorTrial) run(ctx context.Context, cluster *harness.Cluster) (err error) {
	t.cluster, t.pods = cluster, firstPods
	if t.install, err = cluster.Install(ctx, t.options()); err != nil {
		return err
	}
	// Else the garbage collector discovers the CRDs in the middle of a measurement.
	if err := cluster.RestartControllerManager(ctx); err != nil {
		return err
	}
	if t.quotas, err = observe(ctx, cluster, t.progress, resourceQuotas, quotaStates); err != nil {
		return err
	}
	defer func() {
		if t.operator != nil {
			t.operator.Kill()
		}
	}()

	steps := []func(context.Context) error{t.provision}
	for range editsPerRun {
		if t.wants(measureEdit, measureMemory) {
			steps = append(steps, t.edit)
		}
	}
	if t.wants(measureDirect) {
		steps = append(steps, t.editDuringFanOut)
	}
	if t.wants(measureRest) {
		steps = append(steps, t.rest)
	}
	if t.wants(measureRest, measureMemory) {
		steps = append(steps, t.restart)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
		if err := t.quiesce(ctx); err != nil {
			return err
		}
	}
	if t.wants(measureMemory) {
		t.samples.add(peakMiB, t.size, mebibytes(t.peak))
	}
	return nil
}

func (t *operatorTrial) options() harness.OperatorOptions {
	return harness.OperatorOptions{Flags: t.operatorFlags}
}

// provision times from the start of the process until every definition is Ready.
func (t *operatorTrial) provision(ctx context.Context) error {
	t.progress.step("creating definitions")
	if err := sharedQuota().create(ctx, t.cluster.Client); err != nil {
		return err
	}
	if err := inParallel(ctx, t.size, func(ctx context.Context, i int) error {
		t.progress.count(i, t.size)
		return definition(projectName(i), fields{"quotaName": quotaName}).create(ctx, t.cluster.Client)
	}); err != nil {
		return err
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	projects, err := observe(watching, t.cluster, t.progress, definitions, definitionStates)
	if err != nil {
		return err
	}

	t.progress.step("provisioning")
	start := time.Now()
	if t.operator, err = t.install.Run(ctx, t.options()); err != nil {
		return err
	}
	end, err := projects.wait(ctx, ready, t.size)
	if err != nil {
		return err
	}
	t.samples.add(provisionSeconds, t.size, end.Sub(start).Seconds())
	return nil
}

// edit times from the quota's edit until a watch has shown the last ResourceQuota.
func (t *operatorTrial) edit(ctx context.Context) error {
	t.progress.step("editing the quota")
	requests, err := t.requestsDuring(ctx, func() error {
		start, err := t.raiseQuota(ctx)
		if err != nil {
			return err
		}
		end, err := t.quotas.wait(ctx, limited(t.pods), t.size)
		if err != nil {
			return err
		}
		t.samples.add(editSeconds, t.size, end.Sub(start).Seconds())
		return t.quiesce(ctx)
	})
	if err != nil {
		return err
	}
	t.samples.add(editRequests, t.size, float64(len(requests)))
	t.samples.add(editReads, t.size, float64(len(requests.Reads())))
	return nil
}

// editDuringFanOut edits the bystander once a fan-out is a tenth of the way through.
func (t *operatorTrial) editDuringFanOut(ctx context.Context) error {
	t.progress.step("editing another project during a fan-out")
	ownQuota := fields{"quotaDefinition": fields{"resourceQuota": fields{"hard": fields{"pods": fmt.Sprint(bystanderPods)}}}}
	if err := definition(bystander, ownQuota).create(ctx, t.cluster.Client); err != nil {
		return err
	}
	if _, err := t.quotas.wait(ctx, enforced(bystanderPods), 1); err != nil {
		return err
	}

	fanOutStart, err := t.raiseQuota(ctx)
	if err != nil {
		return err
	}
	if _, err := t.quotas.wait(ctx, limited(t.pods), 1+t.size/10); err != nil {
		return err
	}
	start := time.Now()
	patch := fmt.Sprintf("spec: {quota: {quotaDefinition: {resourceQuota: {hard: {pods: %d}}}}}", bystanderPods+1)
	if _, err := t.cluster.Patch(ctx, "ProjectDefinition", bystander, patch); err != nil {
		return err
	}
	end, err := t.quotas.wait(ctx, limited(bystanderPods+1), 1)
	if err != nil {
		return err
	}
	fanOutEnd, err := t.quotas.wait(ctx, limited(t.pods), t.size)
	if err != nil {
		return err
	}
	t.samples.add(directSeconds, t.size, end.Sub(start).Seconds())
	t.samples.add(directFanOutSeconds, t.size, fanOutEnd.Sub(fanOutStart).Seconds())
	return nil
}

func (t *operatorTrial) rest(ctx context.Context) error {
	t.progress.step("resting")
	requests, err := t.requestsDuring(ctx, func() error {
		select {
		case <-ctx.Done():
		case <-time.After(restPeriod):
		}
		return ctx.Err()
	})
	if err == nil {
		t.samples.add(restWrites, t.size, float64(len(requests.Writes())))
	}
	return err
}

func (t *operatorTrial) restart(ctx context.Context) error {
	t.progress.step("restarting the operator")
	if err := t.operator.Stop(); err != nil {
		return err
	}
	requests, err := t.requestsDuring(ctx, func() (err error) {
		if t.operator, err = t.install.Run(ctx, t.options()); err != nil {
			return err
		}
		// An empty queue means nothing until every project has been through it.
		if err := harness.Poll(ctx, stallTimeout, func() error {
			metrics, err := t.operator.Metrics(ctx)
			if done := metrics.Sum("knockon_reconciles_total", "controller=project"); err == nil && done < float64(t.size) {
				return fmt.Errorf("%.0f of %d projects reconciled after the restart", done, t.size)
			}
			return err
		}); err != nil {
			return err
		}
		return t.quiesce(ctx)
	})
	if err == nil {
		t.samples.add(restartWrites, t.size, float64(len(requests.Writes())))
	}
	return err
}

func (t *operatorTrial) raiseQuota(ctx context.Context) (time.Time, error) {
	t.pods++
	start := time.Now()
	_, err := t.cluster.Patch(ctx, "ProjectQuota", quotaName, fmt.Sprintf("spec: {resourceQuota: {hard: {pods: %d}}}", t.pods))
	return start, err
}

// quiesce waits until Kubernetes and the operator have nothing left to do, and notes the peak memory.
func (t *operatorTrial) quiesce(ctx context.Context) error {
	if _, err := t.quotas.wait(ctx, enforced(t.pods), t.size); err != nil {
		return err
	}
	if err := harness.Poll(ctx, stallTimeout, func() error {
		quota, err := t.cluster.Get(ctx, "ProjectQuota", quotaName)
		if err != nil {
			return err
		}
		return quota.CheckCondition("Ready", "True", "")
	}); err != nil {
		return err
	}
	if err := t.operator.Settle(ctx, stallTimeout); err != nil || !t.wants(measureMemory) {
		return err
	}
	peak, err := t.operator.PeakRSS()
	t.peak = max(t.peak, peak)
	return err
}

func (t *operatorTrial) requestsDuring(ctx context.Context, do func() error) (harness.Requests, error) {
	mark, err := t.cluster.Mark(ctx)
	if err != nil {
		return nil, err
	}
	if err := do(); err != nil {
		return nil, err
	}
	return t.cluster.Since(ctx, mark, t.install.Username)
}
