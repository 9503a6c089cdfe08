package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	harness.Main(m)
}

const databaseCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.db.example.com}
spec:
  group: db.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// countingClient counts reconciles by the Get that begins each.
type countingClient struct {
	client.Client
	mu   sync.Mutex
	gets map[string]int
}

func (c *countingClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	c.mu.Lock()
	c.gets[key.String()]++
	c.mu.Unlock()
	return c.Client.Get(ctx, key, obj, options...)
}

func (c *countingClient) reconciles(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gets[key]
}

// startOperator runs the operator with one worker, and only the rights that its markers name.
func startOperator(t *testing.T, h *harness.T) *countingClient {
	role := h.Name("example")
	h.Applyf(`
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: %s}
		rules:
		- {apiGroups: [""], resources: [configmaps], verbs: [list, watch, patch]}
		- {apiGroups: [db.example.com], resources: [databases], verbs: [list, watch]}`, role)
	mgr, err := ctrl.NewManager(h.User(role).Config, ctrl.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)}, // for go test -count
	})
	h.Must(err)
	counter := &countingClient{Client: mgr.GetClient(), gets: map[string]int{}}
	h.Must((&Reconciler{Client: counter}).SetupWithManager(mgr))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return counter
}

func TestAConfigMapFollowsItsDatabase(t *testing.T) {
	h := harness.New(t)
	operator, ns := startOperator(t, h), h.Namespace("shop")
	configMap := func(name string) {
		h.Applyf(`{apiVersion: v1, kind: ConfigMap, data: {endpoint: old},
  metadata: {namespace: %s, name: %s, annotations: {example.com/database: %[2]s}}}`, ns, name)
	}
	database := func(name, endpoint string) {
		h.Applyf(`{apiVersion: db.example.com/v1, kind: Database, metadata: {namespace: %s, name: %s}, status: {endpoint: %s}}`, ns, name, endpoint)
	}
	orders, stock := ns+"/orders", ns+"/stock"

	t.Log("Without the CRD the Database is unknown, so the endpoint stays.")
	configMap("orders")
	waitReconciled := func(key string) {
		h.Eventually(func() error {
			if operator.reconciles(key) == 0 {
				return fmt.Errorf("%s has not been reconciled", key)
			}
			return nil
		})
	}
	waitReconciled(orders)
	h.Applyf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: next}}`, ns)
	waitReconciled(ns + "/next") // so the one worker has finished with orders
	if got := h.Get("ConfigMap", orders).Field("data.endpoint"); got != "old" {
		t.Fatalf("the endpoint is %q, want it left alone", got)
	}

	t.Log("The CRD comes late.")
	h.Apply(databaseCRD)
	database("orders", "first")
	h.WaitField("ConfigMap", orders, "data.endpoint", "first")

	t.Log("A field that was not read wakes nobody.")
	// Events and the queue keep their order. So once a change to stock has had its effect, all before it have.
	database("stock", "first")
	configMap("stock")
	h.WaitField("ConfigMap", stock, "data.endpoint", "first")
	before := operator.reconciles(orders)
	h.Patch("Database", orders, `{spec: {size: 2}, status: {phase: Resizing}}`)
	database("stock", "second")
	h.WaitField("ConfigMap", stock, "data.endpoint", "second")
	if extra := operator.reconciles(orders) - before; extra != 0 {
		t.Errorf("%d reconciles for fields that were not read", extra)
	}

	t.Log("The field that was read does, and so does a deletion.")
	database("orders", "second")
	h.WaitField("ConfigMap", orders, "data.endpoint", "second")
	h.Delete("Database", orders)
	h.WaitField("ConfigMap", orders, "data.endpoint", "")
}

func TestTheManualQuotesThisOperator(t *testing.T) {
	page, err := os.ReadFile("../../docs/library.md")
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("reconciler.go")
	if err != nil {
		t.Fatal(err)
	}
	unindent, quotes := strings.NewReplacer("\t", "").Replace, 0
	for _, block := range harness.Blocks(string(page)) {
		if block.Language == "go" {
			quotes++
			if !strings.Contains(unindent(string(source)), unindent(block.Text)) {
				t.Errorf("reconciler.go does not have:\n%s", block.Text)
			}
		}
	}
	if quotes == 0 {
		t.Error("the page has no Go")
	}
}
