package templates

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"knockon.dev/knockon/controller"
)

func withMetadata(t *testing.T, kind, metadata string) *unstructured.Unstructured {
	t.Helper()
	var obj unstructured.Unstructured
	if err := utilyaml.Unmarshal([]byte("{kind: "+kind+", metadata: {"+metadata+"}}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return &obj
}

func TestWhichObjectsAnOwnerMayWriteAndPrune(t *testing.T) {
	const (
		applied    = `managedFields: [{manager: knockon, operation: Apply, fieldsV1: {}}], `
		ours       = `labels: {knockon.dev/managed-by: knockon, knockon.dev/owner: id}, `
		siblings   = `labels: {knockon.dev/managed-by: knockon, knockon.dev/owner: other}, `
		offered    = `annotations: {knockon.dev/adopt: web}, `
		controlled = `ownerReferences: [{kind: App, name: web, uid: now, controller: true}], `
		formerly   = `ownerReferences: [{kind: App, name: web, uid: before, controller: true}], `
		foreign    = `ownerReferences: [{kind: Service, name: web, uid: other, controller: true}], `
	)
	for _, c := range []struct {
		name, metadata string
		outlives       bool
		write, prune   bool
	}{
		{name: "its child", metadata: applied + ours + controlled, write: true, prune: true},
		{name: "its child without the owner reference", metadata: applied + ours, write: true, prune: true},
		{name: "its child on the way out", metadata: applied + ours + `deletionTimestamp: "2020-01-01T00:00:00Z"`, write: true},
		{name: "a copy of its child", metadata: ours + controlled, write: true},
		{name: "a stranger's object"},
		{name: "a sibling's child", metadata: applied + siblings, outlives: true},
		{name: "an object that inherited the labels from its controller", metadata: ours + foreign},
		{name: "an object that is offered", metadata: offered, write: true},
		{name: "one that is offered but controlled", metadata: offered + foreign},
		{name: "the child of an earlier owner of its name", metadata: applied + siblings + formerly},
		{name: "the same, where the ID outlasts the UID", metadata: applied + ours + formerly, write: true, prune: true},
		{name: "an unmarked object that we applied", metadata: applied},
		{name: "the same, where children have no owner reference", metadata: applied, outlives: true, write: true, prune: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &Rendering{
				set:   &Set{engine: &controller.Engine{}},
				owner: Owner{ID: "id", Object: withMetadata(t, "App", "name: web, uid: now")},
			}
			r.set.engine.Name = "knockon"
			if c.outlives {
				r.owner.Outlives = func(*unstructured.Unstructured) bool { return true }
			}
			obj := withMetadata(t, "ConfigMap", c.metadata)
			if write, prune := r.mayWrite(obj), r.isLeftOver(obj); write != c.write || prune != c.prune {
				t.Errorf("write: %t, prune: %t; want %t, %t", write, prune, c.write, c.prune)
			}
		})
	}
}

func TestRecordedKindsAreThoseOfOneInstall(t *testing.T) {
	owner := withMetadata(t, "App", `annotations: {knockon.dev/child-kinds.a: "Deployment.apps,,not a kind,Service", knockon.dev/child-kinds.b: Secret}`)
	for install, want := range map[string]string{"a": "[Deployment.apps Service]", "b": "[Secret]", "c": "[]"} {
		if got := fmt.Sprint(RecordedKinds(install, owner)); got != want {
			t.Errorf("install %s: got %s, want %s", install, got, want)
		}
	}
}
