package templates

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

func TestATreeOfOwnersStopsGrowing(t *testing.T) {
	for children, want := range map[int]int{1: maxGenerations, 2: 2 + 4 + 8 + 16 + 32, 30: maxDescendants} {
		entry := loadEntry(t, `[{kind: App.example.com, manageStatus: false, templates: t.yaml}]`, fmt.Sprintf(
			`{apiVersion: example.com/v1, kind: App, metadata: {name: "${metadata.name}-${item}", annotations: {knockon.dev/for-each: "${lists.range(%d)}"}}}`, children))
		engine := controller.New(controller.Options{Name: "knockon"}, nil, nil, metrics.New())
		Add(engine, []*watches.Entry{entry})
		for _, w := range engine.Watches.All() {
			w.Offline(schema.Resource{Group: "example.com", Version: "v1", Kind: "App", Namespaced: true})
		}
		created := -1
		for fresh := []*unstructured.Unstructured{withMetadata(t, "App, apiVersion: example.com/v1", "name: root, namespace: home")}; len(fresh) > 0 && created <= want; {
			for _, obj := range fresh {
				obj.SetUID(types.UID(obj.GetName()))
				for _, w := range engine.Watches.All() {
					if err := w.Assume(obj); err != nil {
						t.Fatal(err)
					}
				}
			}
			created, fresh = created+len(fresh), nil
			forecasts, err := engine.Forecast(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, f := range forecasts {
				for _, change := range f.Writes {
					if change.Before == nil {
						fresh = append(fresh, change.After)
					}
				}
			}
		}
		if created != want {
			t.Errorf("with %d children each, the root has %d descendants, want %d", children, created, want)
		}
	}
}
