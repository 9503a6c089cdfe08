package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"knockon.dev/knockon/e2e/harness"
)

const (
	secretBytes      = 20 << 10
	secretsNamespace = "shop"
)

// enrolledWorkload shows that the operator is at work among the unrelated objects.
const enrolledWorkload = `
	apiVersion: v1
	kind: Secret
	metadata: {namespace: shop, name: password}
	stringData: {value: first}
	---
	apiVersion: apps/v1
	kind: Deployment
	metadata: {namespace: shop, name: api, annotations: {knockon.dev/restart: auto}}
	spec:
	  replicas: 0
	  selector: {matchLabels: {app: api}}
	  template:
	    metadata: {labels: {app: api}}
	    spec: {containers: [{name: api, image: example.com/api, envFrom: [{secretRef: {name: password}}]}]}`

// runSecrets measures the peak memory of --restarts in a cluster full of data that nothing uses.
func (b *bench) runSecrets(ctx context.Context, cluster *harness.Cluster, size int) error {
	b.progress.step("creating them")
	if err := cluster.CreateNamespace(ctx, secretsNamespace); err != nil {
		return err
	}
	if err := inParallel(ctx, b.workers, size, func(ctx context.Context, i int) error {
		b.progress.count(i, size)
		return unrelated(i).create(ctx, cluster.Client)
	}); err != nil {
		return err
	}
	if err := cluster.Apply(ctx, enrolledWorkload); err != nil {
		return err
	}
	for run := range b.runs {
		b.progress.step("starting the operator and restarting a workload, run %d", run+1)
		operator, err := cluster.StartOperator(ctx, harness.OperatorOptions{Flags: append([]string{"--restarts"}, b.operatorFlags...)})
		if err != nil {
			return err
		}
		var peak int64
		if err = restartWorkload(ctx, cluster, operator); err == nil {
			peak, err = operator.PeakRSS()
		}
		if err := errors.Join(err, operator.Stop()); err != nil {
			return err
		}
		b.samples.add(secretsPeakMiB, size, mebibytes(peak))
	}
	return nil
}

func unrelated(i int) object {
	name, value := fmt.Sprintf("unrelated-%05d", i), strings.Repeat(rand.Text()[:16], secretBytes/16)
	if i%2 == 0 {
		return newObject(configMaps, "ConfigMap", secretsNamespace, name, fields{"data": fields{"value": value}})
	}
	return newObject(secrets, "Secret", secretsNamespace, name, fields{"data": fields{"value": base64.StdEncoding.EncodeToString([]byte(value))}})
}

func restartWorkload(ctx context.Context, cluster *harness.Cluster, operator *harness.Instance) error {
	restartedAt := func() (string, error) {
		deployment, err := cluster.Get(ctx, "Deployment", secretsNamespace+"/api")
		if err != nil {
			return "", err
		}
		return deployment.Field(`spec.template.metadata.annotations.knockon\.dev/restarted-at`), nil
	}
	if err := operator.Settle(ctx, stallTimeout); err != nil {
		return err
	}
	before, err := restartedAt()
	if err != nil {
		return err
	}
	if _, err := cluster.Patch(ctx, "Secret", secretsNamespace+"/password", fmt.Sprintf("stringData: {value: %q}", rand.Text())); err != nil {
		return err
	}
	return harness.Poll(ctx, harness.DefaultTimeout, func() error {
		now, err := restartedAt()
		if err == nil && now == before {
			return errors.New("the Deployment was not restarted")
		}
		return err
	})
}
