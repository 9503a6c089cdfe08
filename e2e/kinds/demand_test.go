package kinds_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/e2e/harness"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// No built-in reconciler reads an undeclared kind, so this one runs in the test's own process.
func TestAReconcilersFirstReadOfAKindOpensItsWatch(t *testing.T) {
	h := harness.New(t)
	namespace := h.Namespace("demand")
	transport, err := rest.HTTPClientFor(h.Cluster.Config)
	h.Must(err)
	clients, err := watch.NewClients(h.Cluster.Config, transport)
	h.Must(err)
	engine := controller.New(controller.Options{}, clients, write.NewClient(clients, "copier"), metrics.New())
	engine.Watches.IdleTimeout = 100 * time.Millisecond

	copies := engine.Watches.Open(watch.Spec{Kind: schema.MustParseKind("ServiceAccount"), Namespaces: []string{namespace}, Names: []string{"copy"}})
	colour := schema.NewPath("data", "colour")
	engine.Add(controller.Reconciler{Name: "copier", Objects: copies, Decide: func(reader *decide.Reader, account *unstructured.Unstructured) *decide.Decision {
		themes := reader.Demand(watch.Spec{Kind: schema.MustParseKind("ConfigMap"), Namespaces: []string{namespace}})
		theme, err := reader.Get(themes, namespace, "theme", decide.Input.Following(colour))
		d := decide.Failing(err)
		if theme != nil {
			if value, _ := colour.Get(theme.Object); value != account.GetAnnotations()["colour"] {
				d.Add(decide.Patch{Watch: copies, Live: account, Patch: decide.SetAnnotation("colour", fmt.Sprint(value))})
			}
		}
		return d
	}})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { engine.Watches.Run(ctx) })
	running.Go(func() { engine.Run(ctx, ctx.Done(), 1) })

	h.Createf(`{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: copy}}`, namespace)
	for _, want := range []string{"red", "blue"} {
		h.Applyf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: theme}, data: {colour: %s}}`, namespace, want)
		h.WaitField("ServiceAccount", namespace+"/copy", "metadata.annotations.colour", want)
	}
	h.Delete("ServiceAccount", namespace+"/copy")
	h.Eventually(func() error {
		if open := engine.Watches.OnDemand(); len(open) > 0 {
			return fmt.Errorf("the watch of %s is still open", open[0].Spec().Kind)
		}
		return nil
	})
}
