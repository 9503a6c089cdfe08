package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func TestAwaited(t *testing.T) {
	const (
		deployment  = "apiVersion: apps/v1, kind: Deployment, "
		statefulSet = "apiVersion: apps/v1, kind: StatefulSet, "
		daemonSet   = "apiVersion: apps/v1, kind: DaemonSet, "
		job         = "apiVersion: batch/v1, kind: Job, "
		pod         = "apiVersion: v1, kind: Pod, "
		custom      = "apiVersion: example.com/v1, kind: Database, metadata: {generation: 2}, "
		rollout     = "apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {generation: 2}, "
		unseen      = "its controller has not seen the latest change"
	)
	for _, c := range []struct{ name, object, want string }{
		{"an object that reports nothing is healthy", "apiVersion: v1, kind: ConfigMap", ""},
		{"one that is being deleted is not", `apiVersion: v1, kind: ConfigMap, metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}`, "it is being deleted"},

		{"a new Deployment waits for its controller", deployment + "metadata: {generation: 1}, spec: {replicas: 0}", unseen},
		{"the counts of an earlier generation prove nothing",
			deployment + "metadata: {generation: 2}, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}", unseen},
		{"a Deployment wants one pod by default", deployment + "status: {}", "0 of 1 pods are updated"},
		{"updated pods must be available",
			deployment + "spec: {replicas: 3}, status: {replicas: 3, updatedReplicas: 3, availableReplicas: 2}", "2 of 3 pods are available"},
		{"an old pod's availability does not count",
			deployment + "status: {replicas: 2, updatedReplicas: 1, availableReplicas: 1}", "old pods are still running"},
		{"a finished rollout is healthy", deployment + "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}", ""},
		{"a ReplicaSet waits for its pods", "apiVersion: apps/v1, kind: ReplicaSet, status: {replicas: 1}", "0 of 1 pods are available"},

		{"a StatefulSet waits for its update",
			statefulSet + "spec: {replicas: 3}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}", "1 of 3 pods are updated"},
		{"but not for the pods below its partition",
			statefulSet + "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}", ""},
		{"nor for pods that only a deletion updates",
			statefulSet + "spec: {updateStrategy: {type: OnDelete}}, status: {replicas: 1, readyReplicas: 1}", ""},
		{"a DaemonSet with no nodes is healthy", daemonSet + "status: {desiredNumberScheduled: 0}", ""},
		{"a DaemonSet waits for every node",
			daemonSet + "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}", "1 of 2 pods are available"},

		{"a new Argo Rollout waits for its controller", rollout + "spec: {}", unseen},
		{"its observed generation is a string", rollout + `status: {observedGeneration: "1", conditions: [{type: Healthy, status: "True"}]}`, unseen},
		{"it is available before it is promoted",
			rollout + `status: {observedGeneration: "2", conditions: [{type: Available, status: "True"}, {type: Completed, status: "False"}]}`, "its condition Completed is not True"},
		{"and promoted before it is healthy",
			rollout + `status: {observedGeneration: "2", conditions: [{type: Completed, status: "True"}, {type: Healthy, status: "False"}]}`, "its condition Healthy is not True"},
		{"its first pods are promoted before they are available",
			rollout + `status: {observedGeneration: "2", conditions: [{type: Completed, status: "True"}, {type: Available, status: "False"}]}`, "its condition Available is not True"},
		{"a finished Argo Rollout is healthy",
			rollout + `status: {observedGeneration: "2", conditions: [{type: Completed, status: "True"}, {type: Healthy, status: "True"}]}`, ""},

		{"a Job waits for its end", job + "status: {active: 1}", "it has no condition Complete yet"},
		{"a complete Job is healthy", job + `status: {conditions: [{type: Complete, status: "True"}]}`, ""},
		{"a failed Job says so", job + `status: {conditions: [{type: Failed, status: "True"}]}`, "it has failed"},
		{"a Pod that has succeeded need not be ready", pod + `status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}`, ""},
		{"a failed Pod says so", pod + "status: {phase: Failed}", "it has failed"},
		{"a claim waits to be bound", "apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}", "it is not bound"},
		{"a CRD waits to be established", "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "it has no condition Established yet"},

		{"Ready outranks Available, and its message is not quoted",
			custom + `status: {conditions: [{type: Available, status: "True"}, {type: Ready, status: "False", message: private}]}`, "its condition Ready is not True"},
		{"Available counts where there is no Ready", custom + `status: {conditions: [{type: Available, status: Unknown}]}`, "its condition Available is not True"},
		{"a condition must be of this generation",
			custom + `status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, "its condition Ready is of an earlier generation"},
		{"a status of another shape is no report", custom + "status: {conditions: fine, observedGeneration: abc}", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var obj unstructured.Unstructured
			if err := utilyaml.Unmarshal([]byte("{"+c.object+"}"), &obj.Object); err != nil {
				t.Fatal(err)
			}
			if got := Awaited(&obj); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
