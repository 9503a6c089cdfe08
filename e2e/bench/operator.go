package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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
	*stage
	operator *harness.Instance
	pods     int // the shared quota's present limit
	peak     int64
}

func (b *bench) runOperator(ctx context.Context, cluster *harness.Cluster, size int) error {
	s, err := b.setStage(ctx, cluster, size)
	if err != nil {
		return err
	}
	t := &operatorTrial{stage: s, pods: firstPods}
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

// provision times from the start of the process until the server has answered the write
// that made the last definition Ready. The audit log tells that; a watch would add to the work.
func (t *operatorTrial) provision(ctx context.Context) error {
	t.progress.step("provisioning")
	var start time.Time
	requests, err := t.requestsDuring(ctx, func() (err error) {
		start = time.Now()
		if t.operator, err = t.install.Run(ctx, t.options()); err != nil {
			return err
		}
		return t.awaitReady(ctx)
	})
	if err != nil {
		return err
	}
	reports := requests.Writes().On("projectdefinitions/status")
	if len(reports) < t.size {
		return fmt.Errorf("the audit log has the status of %d of %d definitions", len(reports), t.size)
	}
	last := slices.MaxFunc(reports, func(a, b harness.Request) int { return a.Answered.Compare(b.Answered) })
	t.samples.add(provisionSeconds, t.size, last.Answered.Sub(start).Seconds())
	return t.provisioned(ctx)
}

// awaitReady lists the definitions only once the operator has sent a patch for each.
func (t *operatorTrial) awaitReady(ctx context.Context) error {
	if err := t.awaitCount(ctx, "knockon_api_requests_total", "verb=patch"); err != nil {
		return err
	}
	if err := t.operator.Settle(ctx, stallTimeout); err != nil {
		return err
	}
	all, err := t.cluster.List(ctx, "ProjectDefinition", "")
	for _, definition := range all {
		err = cmp.Or(err, definition.CheckCondition("Ready", "True", ""))
	}
	return err
}

// awaitCount waits until one of the operator's counters has reached the number of projects.
func (t *operatorTrial) awaitCount(ctx context.Context, metric, label string) error {
	return t.progress.await(ctx, time.Second, metric, t.size, func() (int, error) {
		metrics, err := t.operator.Metrics(ctx)
		return int(metrics.Sum(metric, label)), err
	})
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
		if err := t.awaitCount(ctx, "knockon_reconciles_total", "controller=project"); err != nil {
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
