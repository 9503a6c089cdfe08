package kinds_test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/e2e/harness"
)

func TestAnIndependentControllerRunsAgainBecauseOfATouch(t *testing.T) {
	h := harness.New(t)
	s := newShop(h)
	op := s.follow(h, `{endpoint: one}`, `{database: orders}`)
	runBackupController(t, h, s.database, s.backup)
	h.WaitField(s.backup.String(), s.daily, "status.endpoint", "one")

	op.Stop()
	h.Patch(s.database.String(), s.orders, `spec: {endpoint: two}`)
	// The controller handles events in order, so it has had its chance once it has handled this one.
	s.backup.create(h, s.ns+"/later", `{database: orders}`)
	h.WaitField(s.backup.String(), s.ns+"/later", "status.endpoint", "two")
	if got := h.Get(s.backup.String(), s.daily).Field("status.endpoint"); got != "one" {
		t.Fatalf("the controller came to %q without Knockon, so this test shows nothing", got)
	}

	op.Start()
	h.WaitField(s.backup.String(), s.daily, "status.endpoint", "two")
	h.Patch(s.database.String(), s.orders, `spec: {endpoint: three}`)
	h.WaitField(s.backup.String(), s.daily, "status.endpoint", "three")
}

// runBackupController copies a Database's endpoint into the status of its Backups. Like
// most operators it watches only its own kind, and wakes for a new generation or annotation.
func runBackupController(t *testing.T, h *harness.T, database, backup crd) {
	ctx := t.Context()
	reconcile := func(item any) {
		o := harness.Object{Unstructured: item.(*unstructured.Unstructured)}
		source, err := h.Cluster.Get(ctx, database.String(), o.GetNamespace()+"/"+o.Field("spec.database"))
		if err == nil {
			_, err = h.Cluster.Patch(ctx, backup.String(), o.Key(), fmt.Sprintf(`status: {endpoint: %q}`, source.Field("spec.endpoint")), "status")
		}
		if err != nil && context.Cause(ctx) == nil {
			t.Errorf("the Backup controller: %v", err)
		}
	}
	factory := dynamicinformer.NewDynamicSharedInformerFactory(h.Cluster.Dynamic, 0)
	informer := factory.ForResource(schema.GroupVersionResource{Group: backup.group, Version: "v1", Resource: backup.plural}).Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: reconcile,
		UpdateFunc: func(old, item any) {
			before, after := old.(metav1.Object), item.(metav1.Object)
			if before.GetGeneration() != after.GetGeneration() || !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) {
				reconcile(item)
			}
		},
	})
	h.Must(err)
	factory.Start(ctx.Done())
	t.Cleanup(factory.Shutdown)
}
