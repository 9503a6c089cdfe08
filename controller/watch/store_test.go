package watch

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"knockon.dev/knockon/schema"
)

// However far the informer lags, reads show our own writes, and nothing is kept once it has caught up.
func TestReadsShowOurOwnWrites(t *testing.T) {
	type event struct {
		obj     *unstructured.Unstructured
		deleted bool
	}
	rapid.Check(t, func(t *rapid.T) {
		spec := Spec{Namespaces: rapid.SampledFrom([][]string{nil, {"a", "b"}}).Draw(t, "namespaces"), IndexLabel: "owner"}
		s := newStaticStore(spec, schema.Resource{Namespaced: true})
		for _, sh := range s.shards {
			sh.Bookmark("1")
		}
		server, clock := map[string]*unstructured.Unstructured{}, 1
		var undelivered []event
		tick := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
			clock++
			obj = obj.DeepCopy()
			obj.SetResourceVersion(strconv.Itoa(clock))
			return obj
		}
		deliver := func(t *rapid.T) {
			e := undelivered[0]
			undelivered = undelivered[1:]
			sh := s.shardOf(e.obj.GetNamespace(), e.obj.GetName())
			apply := sh.Update
			if e.deleted {
				apply = sh.Delete
			}
			if err := apply(e.obj); err != nil {
				t.Fatal(err)
			}
			s.dropOverlay(e.obj.GetNamespace(), e.obj.GetName())
		}
		either := rapid.SampledFrom([]string{"a", "b"})

		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				obj := &unstructured.Unstructured{}
				obj.SetNamespace(either.Draw(t, "namespace"))
				obj.SetName(either.Draw(t, "name"))
				obj.SetLabels(map[string]string{"owner": either.Draw(t, "owner")})
				obj = tick(obj)
				server[KeyOf(obj).String()], undelivered = obj, append(undelivered, event{obj: obj})
				s.remember(obj, false)
			},
			"delete": func(t *rapid.T) {
				key := either.Draw(t, "namespace") + "/" + either.Draw(t, "name")
				obj := server[key]
				if obj == nil {
					return
				}
				delete(server, key)
				undelivered = append(undelivered, event{obj: tick(obj), deleted: true})
				s.remember(obj, true)
			},
			"deliver": func(t *rapid.T) {
				if len(undelivered) > 0 {
					deliver(t)
				}
			},
			"": func(t *rapid.T) {
				var all, owned []*unstructured.Unstructured
				for _, key := range slices.Sorted(maps.Keys(server)) {
					if all = append(all, server[key]); server[key].GetLabels()["owner"] == "a" {
						owned = append(owned, server[key])
					}
				}
				if got := s.list("", labels.Everything()); !slices.Equal(got, all) {
					t.Fatalf("listed %v, want %v", got, all)
				}
				if got := s.list("", labels.SelectorFromSet(labels.Set{"owner": "a"})); !slices.Equal(got, owned) {
					t.Fatalf("listed %v by label, want %v", got, owned)
				}
				for _, namespace := range []string{"a", "b"} {
					if got, want := s.get(namespace, "a"), server[fmt.Sprint(namespace, "/a")]; got != want {
						t.Fatalf("got %v, want %v", got, want)
					}
				}
			},
		})
		for len(undelivered) > 0 {
			deliver(t)
		}
		if len(s.written) > 0 {
			t.Fatalf("still held: %v", s.written)
		}
	})
}
