package decide

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

func read(t *rapid.T, index *mapping.Index[string], obj *unstructured.Unstructured, use Use) *unstructured.Unstructured {
	set := watch.NewSet(nil, nil)
	w := set.Open(watch.Spec{Kind: schema.MustParseKind("App.example.com")})
	w.Offline(schema.Resource{Kind: "App"})
	if err := w.Assume(obj); err != nil {
		t.Fatal(err)
	}
	view, err := NewReader(t.Context(), index.Track("reader"), set).Get(w, "", "web", use)
	if err != nil {
		t.Fatal(err)
	}
	return view
}

func TestAReadShowsItsFieldsAndNoChangeThatWouldNotWakeIt(t *testing.T) {
	paths := []string{"spec", "spec.a", "spec.a.x", "spec.b.y", "status.a", "status.b.x"}
	object := rapid.Custom(func(t *rapid.T) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "web"}}}
		for _, root := range []string{"spec", "status"} {
			pair := func() any { return map[string]any{"x": rapid.Bool().Draw(t, "x"), "y": rapid.Bool().Draw(t, "y")} }
			obj.Object[root] = map[string]any{"a": pair(), "b": pair()}
		}
		return obj
	})
	rapid.Check(t, func(t *rapid.T) {
		use := Input.Following(rapid.SliceOfN(rapid.Map(rapid.SampledFrom(paths), schema.MustParsePath), 1, 3).Draw(t, "fields")...)
		before, after, index := object.Draw(t, "before"), object.Draw(t, "after"), mapping.NewIndex[string]()
		original, view := before.DeepCopy(), read(t, index, before, use)
		for _, field := range use.Fields {
			if field.Differs(view.Object, original.Object) {
				t.Fatalf("%s is missing from %v", field, view)
			}
		}
		woken := len(index.Affected(schema.MustParseKind("App.example.com").GroupKind(), before, after)) > 0
		if diff := cmp.Diff(view, read(t, index, after, use)); woken != (diff != "") || !cmp.Equal(before, original) {
			t.Fatalf("woken: %t; the view changes by:\n%s", woken, diff)
		}
	})
}
