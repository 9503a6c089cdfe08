package watch

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

func TestAWriteThatTheInformerSkipsIsAnnouncedAgainstWhatFollowed(t *testing.T) {
	at := func(resourceVersion string) *unstructured.Unstructured { return version("1", resourceVersion) }
	type step func(*store) error
	wrote := func(s *store) error { s.remember(at("5"), false); return nil }
	event := func(s *store) error { s.dropOverlay("", "a"); return nil }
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

// Else an owner whose child loses our label to a webhook would wake itself without end.
func TestAWriteThatTheWatchCouldNeverSeeIsNotMissed(t *testing.T) {
	for owner, want := range map[string]bool{"us": true, "stripped": false} {
		s, announced := newStaticStore(Spec{Labels: "owner=us"}, schema.Resource{}), false
		s.announce = func(_, _ *unstructured.Unstructured) { announced = true }
		s.shards[0].Bookmark("9")
		child := version("1", "5")
		child.SetLabels(map[string]string{"owner": owner})
		if s.remember(child, false); announced != want {
			t.Errorf("owner=%s: announced: %v, want %v", owner, announced, want)
		}
	}
}

func TestALateAnswerHidesNoLaterWrite(t *testing.T) {
	latest := version("1", "7")
	for name, c := range map[string]struct {
		late ownWrite
		want *unstructured.Unstructured
	}{
		"an earlier write":             {ownWrite{obj: version("1", "5")}, latest},
		"the deletion of a forerunner": {ownWrite{obj: version("0", "3"), deleted: true}, latest},
		"its own deletion does":        {ownWrite{obj: version("1", "5"), deleted: true}, nil},
	} {
		s := newStaticStore(Spec{}, schema.Resource{})
		if err := s.shards[0].Replace([]any{version("1", "5")}, "5"); err != nil {
			t.Fatal(err)
		}
		s.remember(latest, false)
		s.remember(c.late.obj, c.late.deleted)
		if got := s.get("", "a"); got != c.want {
			t.Errorf("%s: read %v, want %v", name, got, c.want)
		}
	}
}

func version(uid, resourceVersion string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a", "uid": uid, "resourceVersion": resourceVersion}}}
}
