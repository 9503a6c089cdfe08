package plan

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := schema.ReadObjects("test", []byte("{"+text+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestApplied(t *testing.T) {
	const kind = "apiVersion: example.com/v1, kind: Tenant, "
	for _, c := range []struct{ name, live, written, want string }{
		{
			"a new object gets a UID of its own, and none of the file's state", "",
			"metadata: {name: a, namespace: x, uid: copied, resourceVersion: '9'}, spec: {size: 1}, status: {ok: true}",
			"metadata: {name: a, uid: planned-a, generation: 1}, spec: {size: 1}",
		},
		{
			"an existing one keeps its UID, finalizers and status",
			"metadata: {name: a, uid: u, generation: 3, finalizers: [f]}, spec: {size: 1}, status: {ok: true}",
			"metadata: {name: a}, spec: {size: 2}",
			"metadata: {name: a, uid: u, generation: 4, finalizers: [f]}, spec: {size: 2}, status: {ok: true}",
		},
		{
			"with no record the file is the whole spec, and others' labels stay",
			"metadata: {name: a, generation: 1, labels: {theirs: x}}, spec: {size: 1, old: [a]}",
			"metadata: {name: a}, spec: {size: 1}",
			"metadata: {name: a, generation: 2, labels: {theirs: x}}, spec: {size: 1}",
		},
		{
			"with kubectl's record only what a file set goes",
			`metadata: {name: a, generation: 1, annotations: {mine: x, theirs: x, ` + lastApplied + `: '{"metadata":{"annotations":{"mine":"x"}},"spec":{"old":1}}'}}, spec: {old: 1, patched: 1}`,
			"metadata: {name: a}, spec: {}",
			"metadata: {name: a, generation: 2, annotations: {theirs: x}}, spec: {patched: 1}",
		},
		{
			"a label from a server-side apply goes, with no new generation",
			"metadata: {name: a, generation: 1, labels: {mine: x, theirs: x}, managedFields: [{operation: Apply, fieldsV1: {'f:metadata': {'f:labels': {'f:mine': {}}}}}]}",
			"metadata: {name: a}",
			"metadata: {name: a, generation: 1, labels: {theirs: x}}",
		},
		{
			"a null removes, and a list is replaced whole",
			"metadata: {name: a, generation: 1}, spec: {size: 1, users: [a, b]}",
			"metadata: {name: a}, spec: {size: null, users: [c]}",
			"metadata: {name: a, generation: 2}, spec: {users: [c]}",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var live *unstructured.Unstructured
			if c.live != "" {
				live = object(t, kind+c.live)
			}
			if diff := cmp.Diff(object(t, kind+c.want), applied(live, object(t, kind+c.written))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
