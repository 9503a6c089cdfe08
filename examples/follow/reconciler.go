package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/knockon/controller/follow"
)

// databaseAnnotation on a ConfigMap names a Database in the same namespace.
const databaseAnnotation = "example.com/database"

var databaseKind = schema.GroupVersionKind{Group: "db.example.com", Kind: "Database"}

// Reconciler copies a Database's status.endpoint to the ConfigMaps that name it.
type Reconciler struct {
	client.Client
	tracker *follow.Tracker[ctrl.Request]
}

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) (err error) {
	r.tracker, err = follow.New[ctrl.Request](mgr.GetConfig(), follow.WithLogger(mgr.GetLogger()))
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).WatchesRawSource(r.tracker).Complete(r)
}

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=list;watch;patch
// +kubebuilder:rbac:groups=db.example.com,resources=databases,verbs=list;watch

// Reconcile brings one ConfigMap up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var configMap corev1.ConfigMap
	if err := r.Get(ctx, req.NamespacedName, &configMap); err != nil && !apierrors.IsNotFound(err) {
		return ctrl.Result{}, err
	}
	name := configMap.Annotations[databaseAnnotation]
	if name == "" {
		r.tracker.Forget(req) // it is gone, or names no Database
		return ctrl.Result{}, nil
	}

	var endpoint string
	err := r.tracker.Track(req, func(read *follow.Reader) error {
		database, err := read.Get(databaseKind, req.Namespace, name, "status.endpoint")
		if database != nil {
			endpoint, _, err = unstructured.NestedString(database.Object, "status", "endpoint")
		}
		return err
	})
	if follow.IsUnknown(err) {
		return ctrl.Result{}, nil // leave the ConfigMap as it is; req is queued when the answer is known
	} else if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.setEndpoint(ctx, &configMap, endpoint)
}

// setEndpoint removes the key if endpoint is empty.
func (r *Reconciler) setEndpoint(ctx context.Context, configMap *corev1.ConfigMap, endpoint string) error {
	if configMap.Data["endpoint"] == endpoint {
		return nil
	}
	patch := client.MergeFrom(configMap.DeepCopy())
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	if configMap.Data["endpoint"] = endpoint; endpoint == "" {
		delete(configMap.Data, "endpoint")
	}
	return r.Patch(ctx, configMap, patch)
}
