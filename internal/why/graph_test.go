package why

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

func TestAReadIsLinkedByItsPurposeAlone(t *testing.T) {
	engine := controller.New(controller.Options{Name: "knockon"}, nil, nil, metrics.New())
	open := func(kind string, names ...string) *watch.Watch {
		w := engine.Watches.Open(watch.Spec{Kind: schema.MustParseKind(kind + ".example.com")})
		w.Offline(schema.Resource{Group: "example.com", Version: "v1", Kind: kind})
		for _, name := range names {
			obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": kind, "metadata": map[string]any{"name": name, "uid": name}}}
			if name == "ours" {
				obj.SetOwnerReferences([]metav1.OwnerReference{{UID: "shop"}})
			}
			if err := w.Assume(obj); err != nil {
				t.Fatal(err)
			}
		}
		return w
	}
	sites, parts := open("Site", "shop"), open("Part", "both", "key", "ours", "theirs", "unrelated", "whole")
	size := schema.NewPath("spec", "size")
	engine.Add(controller.Reconciler{Name: "any", Objects: sites, Decide: func(reader *decide.Reader, _ *unstructured.Unstructured) *decide.Decision {
		for name, uses := range map[string][]decide.Use{
			"whole":  {decide.Input.Following()},
			"both":   {decide.Input.Following(size), decide.Source.Following(size)},
			"absent": {decide.Source.Following(size)},
			"key":    {decide.Bookkeeping.Following(size)},
			"theirs": {decide.Child.Following(size)},
			"future": {decide.Child.Following()},
		} {
			for _, use := range uses {
				_, _ = reader.Get(parts, "", name, use)
			}
		}
		_, _ = reader.List(parts, "", nil, decide.Child.Following(size))
		_, _ = reader.List(parts, "", labels.Nothing(), decide.Input.Following())
		return &decide.Decision{}
	}})

	forecasts, err := engine.Forecast(t.Context())
	if err != nil || len(forecasts) != 1 {
		t.Fatalf("got %d forecasts and the error %v", len(forecasts), err)
	}
	g := newGraph(engine)
	g.add(t.Context(), forecasts[0])
	expectText(t, `✓ Site shop

depends on
├─ · Part absent  Missing  (source: spec.size)
├─ ✓ Part both  (input, source: spec.size)
├─ ✓ Part theirs  (in a child's place)
└─ ✓ Part whole  (input)

depended on by
└─ ✓ Part ours  (child)
`, g.tree(decide.IDOf(forecasts[0].Object)).Text(false))
}
