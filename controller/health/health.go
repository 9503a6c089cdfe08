// Package health reads, from any object's status, whether it has become what its spec asks for.
package health

import (
	"fmt"
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
)

const argoRollout = "Rollout.argoproj.io"

// Awaited says what obj is still waiting for, or "" if it is healthy. An object
// that reports nothing, as a ConfigMap does, is healthy by existing. The text
// holds nothing but counts and fixed words.
func Awaited(obj *unstructured.Unstructured) string {
	o := object{obj}
	if obj.GetDeletionTimestamp() != nil {
		return "it is being deleted"
	}
	kind := obj.GroupVersionKind().GroupKind().String()
	observed, reported := ObservedGeneration(obj)
	willReport := obj.GroupVersionKind().Group == "apps" || kind == argoRollout && obj.Object["status"] == nil
	if (reported || willReport) && observed < obj.GetGeneration() {
		return "its controller has not seen the latest change"
	}

	switch kind {
	case "ReplicaSet.apps":
		return o.rollout(o.replicas(), "replicas", "availableReplicas", "replicas")
	case "Deployment.apps":
		return o.rollout(o.replicas(), "updatedReplicas", "availableReplicas", "replicas")
	case "StatefulSet.apps":
		want := o.replicas()
		if updated := want - o.count("spec", "updateStrategy", "rollingUpdate", "partition"); !OnDelete(obj) && o.count("status", "updatedReplicas") < updated {
			return fmt.Sprintf("%d of %d pods are updated", o.count("status", "updatedReplicas"), updated)
		}
		return o.rollout(want, "replicas", "readyReplicas", "replicas")
	case "DaemonSet.apps":
		updated := "updatedNumberScheduled"
		if OnDelete(obj) {
			updated = "currentNumberScheduled"
		}
		return o.rollout(o.count("status", "desiredNumberScheduled"), updated, "numberAvailable", updated)
	case argoRollout:
		// It is Available all through an update. Completed says that the new pods are promoted, and
		// Healthy, which is absent until it first holds, that all are available.
		for _, conditionType := range []string{"Completed", "Healthy"} {
			if write.ConditionOf(obj, conditionType).Type != "" && Lacks(obj, conditionType) != "" {
				return Lacks(obj, conditionType)
			}
		}
	case "Job.batch":
		if Lacks(obj, "Failed") == "" {
			return "it has failed"
		}
		return Lacks(obj, "Complete")
	case "Pod":
		switch o.text("status", "phase") {
		case "Succeeded":
			return ""
		case "Failed":
			return "it has failed"
		}
		return Lacks(obj, write.Ready)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return Lacks(obj, "Established")
	case "ResourceQuota":
		if !maps.EqualFunc(o.quantities("spec", "hard"), o.quantities("status", "hard"), sameQuantity) {
			return "kube-controller-manager has not put its limits in force"
		}
	case "PersistentVolumeClaim":
		if o.text("status", "phase") != "Bound" {
			return "it is not bound"
		}
	}
	for _, conditionType := range []string{write.Ready, "Available"} {
		if write.ConditionOf(obj, conditionType).Type != "" {
			return Lacks(obj, conditionType)
		}
	}
	return ""
}

// ObservedGeneration reads status.observedGeneration, which Argo Rollouts writes as a string.
func ObservedGeneration(obj *unstructured.Unstructured) (generation int64, reported bool) {
	if generation, reported, _ = unstructured.NestedInt64(obj.Object, "status", "observedGeneration"); reported {
		return generation, true
	}
	generation, err := strconv.ParseInt(object{obj}.text("status", "observedGeneration"), 10, 64)
	return generation, err == nil
}

// Lacks says why obj's condition does not hold for its current generation, or "" if it does.
func Lacks(obj *unstructured.Unstructured, conditionType string) string {
	switch c := write.ConditionOf(obj, conditionType); {
	case c.Type == "":
		return fmt.Sprintf("it has no condition %s yet", conditionType)
	case c.Status != metav1.ConditionTrue:
		return fmt.Sprintf("its condition %s is not True", conditionType)
	case c.ObservedGeneration != 0 && c.ObservedGeneration < obj.GetGeneration():
		return fmt.Sprintf("its condition %s is of an earlier generation", conditionType)
	}
	return ""
}

// OnDelete reports whether a workload replaces its pods only when somebody deletes them.
func OnDelete(workload *unstructured.Unstructured) bool {
	return object{workload}.text("spec", "updateStrategy", "type") == "OnDelete"
}

type object struct{ *unstructured.Unstructured }

// rollout compares the named status counts with the number of pods wanted.
func (o object) rollout(want int64, updated, available, total string) string {
	switch {
	case o.count("status", updated) < want:
		return fmt.Sprintf("%d of %d pods are updated", o.count("status", updated), want)
	case o.count("status", available) < want:
		return fmt.Sprintf("%d of %d pods are available", o.count("status", available), want)
	case o.count("status", total) > want:
		return "old pods are still running"
	}
	return ""
}

func (o object) replicas() int64 {
	if replicas, stated, _ := unstructured.NestedInt64(o.Object, "spec", "replicas"); stated {
		return replicas
	}
	return 1
}

func (o object) count(path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(o.Object, path...)
	return n
}

func (o object) text(path ...string) string {
	s, _, _ := unstructured.NestedString(o.Object, path...)
	return s
}

func (o object) quantities(path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	quantities, _ := value.(map[string]any)
	return quantities
}

func sameQuantity(a, b any) bool {
	if a == b {
		return true
	}
	x, errX := resource.ParseQuantity(fmt.Sprint(a))
	y, errY := resource.ParseQuantity(fmt.Sprint(b))
	return errX == nil && errY == nil && x.Equal(y)
}
