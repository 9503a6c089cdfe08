package template

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

func TestATreeOfOwnersStopsGrowing(t *testing.T) {
	for children, want := range map[int]int{1: maxGenerations, 2: 2 + 4 + 8 + 16 + 32, 30: maxDescendants} {
		entry := loadEntry(t, `[{kind: App.example.com, manageStatus: false, templates: t.yaml}]`, fmt.Sprintf(
			`{apiVersion: example.com/v1, kind: App, metadata: {name: "${metadata.name}-${item}", annotations: {knockon.dev/for-each: "${lists.range(%d)}"}}}`, children))
		var engine *controller.Engine
		created := 0
		store := func(obj *unstructured.Unstructured) {
			obj.SetUID(types.UID(obj.GetName()))
			for _, w := range engine.Watches.All() {
				if err := w.Assume(obj); err != nil {
					t.Fatal(err)
				}
			}
		}
		engine = controller.New(controller.Options{Name: "knockon"}, nil, write.NewPreview("knockon", func(change write.Change) {
			if change.Before == nil {
				created++
				store(change.After)
			}
		}), metrics.New())
		Add(engine, []*watches.Entry{entry})
		for _, w := range engine.Watches.All() {
			w.Offline(schema.Resource{Group: "example.com", Version: "v1", Kind: "App", Namespaced: true})
		}
		store(withMetadata(t, "App, apiVersion: example.com/v1", "name: root, namespace: home"))

		for before := -1; before < created && created <= want; {
			before = created
			for range engine.Survey(t.Context()) {
				continue
			}
		}
		if created != want {
			t.Errorf("with %d children each, the root has %d descendants, want %d", children, created, want)
		}
	}
}
