package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestMain(m *testing.M) { Main(m) }

const widgetCRD = `
	apiVersion: apiextensions.k8s.io/v1
	kind: CustomResourceDefinition
	metadata: {name: widgetry.example.com}
	spec:
	  group: example.com
	  scope: Namespaced
	  names: {kind: Widget, plural: widgetry}
	  versions:
	  - {name: v1alpha1, served: %t, storage: true, schema: &any {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
	  - {name: v1, served: %t, storage: false, schema: *any}`

func TestAuditLogHoldsOneUsersRequestsSinceTheMark(t *testing.T) {
	h := New(t)
	ns, user, other := h.Namespace("audit"), h.User("cluster-admin"), h.User("cluster-admin")
	configMap := "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + ns + ", name: %s}}"
	h.Must(user.Apply(t.Context(), fmt.Sprintf(configMap, "early")))

	mark := h.Mark()
	h.Must(user.Apply(t.Context(), fmt.Sprintf(configMap, "late")))
	h.Must(other.Apply(t.Context(), fmt.Sprintf(configMap, "other")))
	h.Succeeds(h.Kubectl("--kubeconfig", user.Kubeconfig, "get", "configmap", "-n", ns, "early"))

	requests := h.Since(mark, user.Username)
	if writes := requests.Writes(); len(writes) != 1 || len(writes.On("configmaps").In(ns).Named("late")) != 1 || writes[0].Code != 201 {
		t.Errorf("want the one apply of late, got:\n%s", writes)
	}
	if reads := requests.Reads(); len(reads) != 1 || reads[0].Name != "early" {
		t.Errorf("want the one get of early, got:\n%s", reads)
	}
}

func TestUsersHaveOnlyTheirRole(t *testing.T) {
	h := New(t)
	viewer := h.User("view")
	if !h.Can(viewer.Username, "list", "deployments.apps", "default") || h.Can(viewer.Username, "create", "pods/exec", "default") {
		t.Error("want a viewer to list Deployments and not to exec")
	}
	if _, err := viewer.List(t.Context(), "Secret", "default"); !apierrors.IsForbidden(err) {
		t.Errorf("a viewer listing Secrets got %v, want Forbidden", err)
	}
}

func TestKindsAreFollowedAcrossVersionsAndCleanedUp(t *testing.T) {
	outer := New(t)
	t.Run("a test leaves a CRD, and an object with a finalizer", func(t *testing.T) {
		h := New(t)
		h.InstallOpenShiftGroups()
		h.Apply("{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: nobody}, users: null}")
		h.Applyf(widgetCRD, true, false)
		h.Apply("{apiVersion: example.com/v1alpha1, kind: Widget, metadata: {namespace: default, name: w, finalizers: [example.com/hold]}}")
		h.Applyf(widgetCRD, false, true)
		h.WaitField("Widget", "default/w", "apiVersion", "example.com/v1")
	})
	for _, name := range []string{"widgetry.example.com", "groups.user.openshift.io"} {
		if outer.Exists(crdKind, name) {
			t.Errorf("%s outlived its test", name)
		}
	}
}

func TestRolloutsFinishUnderTheFakeKubelet(t *testing.T) {
	h := New(t)
	ns := h.Namespace("rollout")
	h.RunKubelet(ns)
	h.Applyf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {namespace: %s, name: web}
		spec:
		  replicas: 2
		  selector: {matchLabels: {app: web}}
		  template:
		    metadata: {labels: {app: web}}
		    spec: {containers: [{name: web, image: example.com/web}]}`, ns)
	h.WaitCondition("Deployment", ns+"/web", "Available", "True", "")
	h.Patch("Deployment", ns+"/web", "spec: {template: {metadata: {annotations: {roll: now}}}}")
	h.WaitCondition("Deployment", ns+"/web", "Progressing", "True", "NewReplicaSetAvailable")
	h.WaitEvent("Deployment", ns+"/web", "ScalingReplicaSet")

	var sizes []string
	for _, set := range h.List("ReplicaSet", ns, "app=web") {
		sizes = append(sizes, set.Field("spec.replicas"))
	}
	if slices.Sort(sizes); strings.Join(sizes, " ") != "0 2" {
		t.Errorf("ReplicaSets have sizes %v, want 0 and 2", sizes)
	}
}

func TestDataOutlivesRestartsAndHistoryDoesNotOutliveCompaction(t *testing.T) {
	h := New(t)
	ns := h.Namespace("restart")
	h.Applyf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: c}, data: {value: one}}", ns)
	old := h.Get("ConfigMap", ns+"/c").GetResourceVersion()
	h.Patch("ConfigMap", ns+"/c", "data: {value: two}")

	h.CompactEtcd()
	h.RestartAPIServer()
	h.RestartControllerManager()

	h.WaitField("ConfigMap", ns+"/c", "data.value", "two")
	_, err := h.Cluster.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).
		List(t.Context(), metav1.ListOptions{ResourceVersion: old, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("a list from before the compaction got %v, want it expired", err)
	}
}
