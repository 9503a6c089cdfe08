// Command e2e-kind tries Knockon on a kind cluster. It builds the image, deploys the
// manifests and sees a quota edit through; then it removes that install and runs the
// scenarios, which start operators of their own, against the same cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"knockon.dev/knockon/e2e/harness"
)

const image = "knockon:e2e"

// tryDeployment runs with the cluster's kubectl and knockon on PATH.
const tryDeployment = `
knockon manifests --image "$IMAGE" | kubectl apply --server-side -f -
kubectl -n knockon-system patch deployment knockon -p "spec: {template: {spec: {tolerations: [{key: $TAINT, operator: Exists}]}}}"
kubectl -n knockon-system rollout status deployment knockon --timeout=3m

kubectl apply -f e2e/demo/projects.yaml
kubectl wait --for=condition=Ready projectdefinitions --all --timeout=1m
kubectl patch projectquota small --type=merge -p 'spec: {resourceQuota: {hard: {pods: 40}}}'
kubectl -n atlas wait --for=jsonpath='{.spec.hard.pods}'=40 resourcequota default --timeout=1m

kubectl delete -f e2e/demo/projects.yaml
knockon manifests --image "$IMAGE" --no-crds | kubectl delete -f -
kubectl delete namespaces -l knockon.dev/project
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e-kind:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	cluster, err := harness.Start(ctx, harness.Options{Kind: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()

	shell := func(script string) error {
		cmd, err := cluster.Command(ctx, "bash", "-euxo", "pipefail", "-c", script)
		if err != nil {
			return err
		}
		cmd.Dir, cmd.Stdout, cmd.Stderr = cluster.Root(), os.Stdout, os.Stderr
		cmd.Env = append(append(cmd.Env, cluster.Env()...), "IMAGE="+image, "TAINT="+harness.NodeTaint)
		return cmd.Run()
	}

	if _, err := cluster.Binary(); err != nil {
		return err
	}
	if err := shell(`make image IMAGE="$IMAGE"`); err != nil {
		return fmt.Errorf("build the image: %w", err)
	}
	if err := cluster.LoadImage(ctx, image); err != nil {
		return err
	}
	if err := shell(tryDeployment); err != nil {
		_ = shell("kubectl -n knockon-system describe pods; kubectl -n knockon-system logs deployment/knockon --all-pods --tail=100")
		return fmt.Errorf("try the deployed operator: %w", err)
	}
	if err := shell("go test -count=1 -p 1 -timeout 30m ./e2e/..."); err != nil {
		return fmt.Errorf("run the scenarios: %w", err)
	}
	return nil
}
