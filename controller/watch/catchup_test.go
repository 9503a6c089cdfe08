package watch

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

func TestANewLeaderReadsNoInputThatIsBehind(t *testing.T) {
	list := func(items string) string {
		return `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "items": [` + items + `]}`
	}
	const ann = `{"metadata": {"name": "ann", "resourceVersion": "5"}}`
	for _, tc := range []struct {
		name, page string
		verbs      []string
		want       State
	}{
		{"a current cache stays", list(ann), nil, Synced},
		{"a missed change", list(`{"metadata": {"name": "ann", "resourceVersion": "6"}}`), nil, Pending},
		{"a missed creation", list(ann + `, {"metadata": {"name": "bob", "resourceVersion": "6"}}`), nil, Pending},
		{"a missed deletion", list(""), nil, Pending},
		{"no answer", down, nil, Pending},
		{"children are not checked", list(""), []string{"create"}, Synced},
	} {
		t.Run(tc.name, func(t *testing.T) {
			set := NewSet(serving(t, map[string]string{"/v1/people": tc.page}), nil)
			w := set.Open(Spec{Kind: schema.MustParseKind("Person.example.com"), Verbs: tc.verbs})
			w.Offline(schema.Resource{Group: "example.com", Version: "v1", Kind: "Person", Plural: "people"})
			cached := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "ann", "resourceVersion": "5"}}}
			if err := w.Assume(cached); err != nil {
				t.Fatal(err)
			}
			w.interrupt.Store(new(context.CancelCauseFunc(func(error) {
				go w.view.Store(&view{err: &Unavailable{State: Pending}}) // as its follower would
			})))

			set.CatchUp(t.Context())
			if got := w.State(); got != tc.want {
				t.Errorf("the watch is %s, want %s", got, tc.want)
			}
		})
	}
}
