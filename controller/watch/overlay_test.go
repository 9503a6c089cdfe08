package watch

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

func TestAWriteThatTheInformerSkipsIsAnnouncedAgainstWhatFollowed(t *testing.T) {
	at := func(version string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a", "resourceVersion": version}}}
	}
	type step func(*store) error
	wrote := func(s *store) error { s.remember(at("5"), false); return nil }
	event := func(s *store) error { s.settle("", "a"); return nil }
	swept := func(s *store) error { s.sweep(); return nil }
	listed := func(version string, items ...any) step {
		return func(s *store) error { return s.shards[0].Replace(items, version) }
	}
	for name, c := range map[string]struct {
		steps []step
		want  []string
	}{
		"the informer is still behind":     {[]step{wrote, listed("4", at("3")), event, swept}, nil},
		"it delivers the write itself":     {[]step{wrote, listed("9", at("5")), event, swept}, nil},
		"it finds the write undone":        {[]step{wrote, listed("9", at("7")), event, swept}, []string{"5 to 7"}},
		"even before the write's answer":   {[]step{listed("9", at("7")), event, wrote, swept}, []string{"5 to 7"}},
		"it never sees the object":         {[]step{wrote, listed("9"), swept, swept}, []string{"5 to nothing"}},
		"versions that cannot be compared": {[]step{listed("opaque"), wrote, swept}, nil},
	} {
		s := newStaticStore(Spec{}, schema.Resource{})
		s.shards[0].Bookmark("1")
		var got []string
		s.announce = func(before, after *unstructured.Unstructured) {
			now := "nothing"
			if after != nil {
				now = after.GetResourceVersion()
			}
			got = append(got, fmt.Sprint(before.GetResourceVersion(), " to ", now))
		}
		for _, do := range c.steps {
			if err := do(s); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: announced %q, want %q", name, got, c.want)
		}
	}
}
