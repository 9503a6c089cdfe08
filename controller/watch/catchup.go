package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// catchUpTimeout bounds the check. A cache that is not confirmed in that time is listed again.
const catchUpTimeout = 3 * time.Second

var errBehind = errors.New("the cache may be behind what the last leader saw")

// CatchUp makes sure that no read returns an input older than this call. A new
// leader needs that: from a cache that lags its predecessor's, it would give back
// access that was revoked, and take a source's old value for a change.
func (s *Set) CatchUp(ctx context.Context) {
	var wg sync.WaitGroup
	for _, w := range slices.Concat(s.watches, s.OnDemand()) {
		// A lagging cache of children only delays their repair.
		if !slices.Contains(w.spec.Verbs, "create") {
			wg.Go(func() { w.catchUp(ctx) })
		}
	}
	wg.Wait()
}

func (w *Watch) catchUp(ctx context.Context) {
	v := w.view.Load()
	if v.objects == nil || v.err == nil && w.matchesServer(ctx, v) {
		return
	}
	(*w.interrupt.Load())(errBehind)
	for sleep(ctx, time.Millisecond) {
		if now := w.view.Load(); now.err != nil || now.objects != v.objects {
			return
		}
	}
}

// matchesServer compares resource versions, for which a list of metadata is enough.
func (w *Watch) matchesServer(ctx context.Context, v *view) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	live, cached := map[types.NamespacedName]string{}, map[types.NamespacedName]string{}
	for _, sh := range v.objects.shards {
		err := w.eachListed(ctx, v.resource, sh, Metadata, func(item runtime.Object) error {
			obj, err := meta.Accessor(item)
			if err == nil {
				live[types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj.GetResourceVersion()
			}
			return err
		})
		if err != nil {
			return false
		}
	}
	for _, obj := range v.objects.list("", labels.Everything()) {
		cached[KeyOf(obj)] = obj.GetResourceVersion()
	}
	return maps.Equal(live, cached)
}
