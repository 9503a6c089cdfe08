package kinds_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"knockon.dev/knockon/e2e/harness"
)

const (
	oldDefinition = "ProjectDefinition.project.oddbit.com"
	oldQuota      = "ProjectQuota.project.oddbit.com"
	groupKind     = "Group.user.openshift.io"
)

// The commands are those of docs/migrating.md.
func TestTakingOverFromTheAnsibleOperator(t *testing.T) {
	h := harness.New(t)
	h.ApplyFile("testdata/ansible-crds.yaml")
	h.InstallOpenShiftGroups()
	h.Create(`
		apiVersion: project.oddbit.com/v1beta1
		kind: ProjectQuota
		metadata: {name: small}
		spec:
		  resourceQuota: {hard: {pods: 20, requests.memory: 1.5Gi}}
		  limitRange: {limits: [{type: Container, default: {cpu: 500m}}]}`)
	// The old operator created one namespace, and only patched the other, which was there before.
	created, patched := h.Name("created"), h.Name("patched")
	projects := []string{created, patched}
	kept := slices.Concat(leaveAsAnsibleDoes(h, created, true), leaveAsAnsibleDoes(h, patched, false))
	h.RestartControllerManager() // so that the garbage collector knows the old kinds
	history := recordGroupsAndBindings(t, h)
	p := openPage(t, h, "migrating.md")

	mark := h.Mark()
	expectWords(t, p.run(), created, patched, "departed", "services")
	p.run()
	p.run()
	op := p.op
	for _, name := range projects {
		h.WaitField(oldDefinition, name, "status.conditions[*].type", "Ready")
		h.WaitField(oldDefinition, name, "metadata.finalizers", "")
		h.WaitField("Namespace", name, "metadata.ownerReferences", "")
		// What an old writer left goes, though no apply of ours ever owned it.
		h.WaitField("ResourceQuota", name+"/default", "spec.hard", `{"pods":"20","requests.memory":"1536Mi"}`)
		h.WaitField(groupKind, name+"-admin", "users[*]", "ann")
	}
	h.Patch(oldQuota, "small", `spec: {resourceQuota: {hard: {pods: 30}}}`)
	h.WaitCondition(oldQuota, "small", "Ready", "True", "UpToDate")
	h.WaitField("ResourceQuota", patched+"/default", "spec.hard.pods", "30")
	op.Settle()
	atRest := op.Mark()
	op.Restart()
	op.ExpectNoWrites(atRest)

	t.Log("on to Knockon's own CRDs")
	op.Stop()
	p.run()
	h.DeleteAtEnd("ProjectQuota.knockon.dev", "small")
	for _, name := range projects {
		h.DeleteAtEnd(definitionKind, name)
		h.WaitCondition(definitionKind, name, "Ready", "True", "Provisioned")
	}
	// Once this is collected, the collector has seen the old definitions go.
	h.Createf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: canary, ownerReferences: [%s]}}`,
		created, ownerReference(h.Get(oldDefinition, created)))
	p.run()
	h.WaitGone("ConfigMap", created+"/canary")
	op.Settle()

	for _, before := range kept {
		now := h.Get(before.GroupVersionKind().GroupKind().String(), before.Key())
		if now.GetUID() != before.GetUID() || now.GetDeletionTimestamp() != nil || now.Label("knockon.dev/project") == "" {
			t.Errorf("want the same object, and ours, got:\n%s", now)
		}
		if now.Label("massopen.cloud/project") != before.Label("massopen.cloud/project") {
			t.Errorf("the old label is gone:\n%s", now)
		}
	}
	if writes := op.Since(mark).Verbs("create", "delete").Except("events", "leases").Where(func(r harness.Request) bool { return r.Code < 300 }); len(writes) > 0 {
		t.Errorf("want nothing created or deleted, got:\n%s", writes)
	}
	for _, state := range history() {
		holders := slices.Concat(state.Fields("users[*]"), state.Fields("subjects[*].name"))
		if !slices.Contains(holders, "ann") && !slices.Contains(holders, state.GetName()) {
			t.Errorf("access was lost for a moment:\n%s", state)
		}
	}
}

func ownerReference(owner harness.Object) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, name: %s, uid: %s}`, owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// leaveAsAnsibleDoes makes a project as the old operator leaves it, with a limit and a user
// that its merge patches never took away. It returns the children.
func leaveAsAnsibleDoes(h *harness.T, name string, owned bool) []harness.Object {
	h.Createf(`
		apiVersion: project.oddbit.com/v1beta1
		kind: ProjectDefinition
		metadata: {name: %s, finalizers: [project.oddbit.com/finalizer]}
		spec: {description: Map tiles, admins: [ann], quota: {quotaName: small}}`, name)
	definition := h.PatchStatus(oldDefinition, name, `
		status:
		  conditions:
		    - {type: Running, status: "True", reason: Successful, message: Awaiting next reconciliation, ansibleResult: {ok: 9}}
		    - {type: Successful, status: "True", reason: Successful}
		    - {type: Failure, status: "False", reason: "", message: ""}`)
	owners := ""
	if owned {
		owners = ownerReference(definition)
	}
	children := fmt.Sprintf(`
		apiVersion: v1
		kind: Namespace
		metadata: {name: %[1]s, labels: {massopen.cloud/project: %[1]s}, ownerReferences: [%[2]s]}
		---
		apiVersion: v1
		kind: ResourceQuota
		metadata: {namespace: %[1]s, name: default, labels: {massopen.cloud/project: %[1]s}, ownerReferences: [%[2]s]}
		spec: {hard: {pods: 20, requests.memory: 1.5Gi, services: 3}}
		---
		apiVersion: v1
		kind: LimitRange
		metadata: {namespace: %[1]s, name: default, labels: {massopen.cloud/project: %[1]s}, ownerReferences: [%[2]s]}
		spec: {limits: [{type: Container, default: {cpu: 500m}}]}
		---
		apiVersion: user.openshift.io/v1
		kind: Group
		metadata: {name: %[1]s-admin, labels: {massopen.cloud/project: %[1]s}, ownerReferences: [%[2]s]}
		users: [ann, departed]
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: RoleBinding
		metadata: {namespace: %[1]s, name: %[1]s-admin, ownerReferences: [%[2]s]}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
		subjects: [{kind: Group, name: %[1]s-admin}]`, name, owners)
	h.Create(children)
	objects, err := harness.Parse(children)
	h.Must(err)
	for i, o := range objects {
		objects[i] = h.Get(o.GroupVersionKind().GroupKind().String(), o.Key())
	}
	return objects
}

// recordGroupsAndBindings returns a function that gives every state that any project's
// Group or RoleBinding has been in since this call.
func recordGroupsAndBindings(t *testing.T, h *harness.T) func() []harness.Object {
	var results []func() []harness.Object
	for _, resource := range []schema.GroupVersionResource{
		{Group: "user.openshift.io", Version: "v1", Resource: "groups"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
	} {
		client, ours := h.Cluster.Dynamic.Resource(resource), metav1.ListOptions{LabelSelector: "knockon.dev/project"}
		list, err := client.List(t.Context(), ours)
		h.Must(err)
		ours.ResourceVersion = list.GetResourceVersion()
		watcher, err := client.Watch(t.Context(), ours)
		h.Must(err)
		states := make(chan []harness.Object, 1)
		go func() {
			var seen []harness.Object
			for event := range watcher.ResultChan() {
				if o, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Deleted {
					seen = append(seen, harness.Object{Unstructured: o})
				}
			}
			states <- seen
		}()
		results = append(results, func() []harness.Object {
			watcher.Stop()
			seen := <-states
			if len(seen) == 0 {
				t.Errorf("the watch of %s saw nothing", resource.Resource)
			}
			return seen
		})
	}
	return func() []harness.Object { return slices.Concat(results[0](), results[1]()) }
}
