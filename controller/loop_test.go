package controller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// A live read is in no index, so the return of its kind wakes nobody.
func TestAPassThatMetAnUnavailableKindWithoutTrackingItIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := New(Options{}, nil, nil, metrics.New())
		owners := engine.Watches.Open(watch.Spec{Kind: schema.MustParseKind("Site.example.com"), Verbs: []string{"create"}})
		owners.Offline(schema.Resource{Group: "example.com", Version: "v1", Kind: "Site", Plural: "sites"})
		if err := owners.Assume(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "blog"}}}); err != nil {
			t.Fatal(err)
		}
		late := engine.Watches.Open(watch.Spec{Kind: schema.MustParseKind("Namespace")})

		var last error
		engine.Add(Reconciler{Name: "test", Objects: owners, Reconcile: func(ctx context.Context, _ *mapping.Reader, _ *unstructured.Unstructured) (time.Duration, error) {
			if _, last = late.Live(ctx, "", "blog"); last != nil {
				late.Offline(schema.Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"})
			}
			return 0, last
		}})
		stop, cancel := context.WithTimeout(t.Context(), slowestRetry)
		defer cancel()
		engine.Run(t.Context(), stop.Done(), 1)

		if last != nil || late.State() != watch.Synced {
			t.Errorf("want a failed pass and then a good one; the last ended with: %v", last)
		}
	})
}
