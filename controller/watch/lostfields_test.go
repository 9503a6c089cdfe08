package watch

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/schema"
)

const schemaDelay = 5 * time.Second

// followTeams watches spec.team of a hundred people. From then on each fetch of the schema is slow, and counted.
func followTeams(t *testing.T) (s *fakeServer, w *Watch, fetches *atomic.Int64) {
	s, fetches = newFakeServer(t), &atomic.Int64{}
	for i := range 100 {
		s.put(fmt.Sprint(i), map[string]string{"team": "red"})
	}
	w = s.follow(Spec{Reads: FixedFields([]schema.Path{schema.MustParsePath("spec.team")}, nil)})
	s.setIntercept(func(request *http.Request) (*http.Response, error) {
		if strings.HasPrefix(request.URL.Path, "/openapi") {
			fetches.Add(1)
			time.Sleep(schemaDelay)
		}
		return nil, nil
	})
	return s, w, fetches
}

func expectTeam(t *testing.T, w *Watch, name, want string) {
	t.Helper()
	obj, err := w.Get(t.Context(), "hr", name)
	all, _ := w.List(t.Context(), "", labels.Everything())
	if teamOf(obj) != want || !slices.Contains(all, obj) {
		t.Errorf("%s is in team %s (%v), want %s; a list agrees: %t", name, teamOf(obj), err, want, slices.Contains(all, obj))
	}
}

func TestASlowSchemaHoldsUpOnlyTheObjectsThatLostAField(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w, fetches := followTeams(t)
		for i := range 99 {
			s.put(fmt.Sprint(i), nil)
		}
		s.put("99", map[string]string{"team": "blue"})
		pass(time.Second)
		expectTeam(t, w, "0", "red")
		expectTeam(t, w, "99", "blue")

		s.with(func() { s.announced = nil })
		s.put("98", map[string]string{"team": "green"})
		pass(2 * schemaDelay)
		expectTeam(t, w, "0", "none")
		expectTeam(t, w, "97", "none")
		expectTeam(t, w, "98", "green")
		s.with(func() {
			if fetches.Load() > 2 || !slices.Contains(s.announced, "red to none") || !slices.Contains(s.announced, "red to green") {
				t.Errorf("%d fetches of the schema, and the listener heard %q", fetches.Load(), s.announced)
			}
		})
	})
}

func TestAFieldThatLeftTheSchemaNeverReadsAsEmptied(t *testing.T) {
	for name, rewrite := range map[string]func(*fakeServer, *Watch){
		"in an event": func(s *fakeServer, _ *Watch) { s.put("0", map[string]string{"squad": "red"}) },
		"in the answer to our own write": func(_ *fakeServer, w *Watch) {
			w.Wrote(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": "hr", "name": "0", "resourceVersion": "101"}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, w, _ := followTeams(t)
				s.with(func() { s.specFields = []string{"squad"} })
				rewrite(s, w)
				for second := range 30 {
					pass(time.Second)
					if obj, _ := w.LastKnown("hr", "0"); teamOf(obj) != "red" {
						t.Fatalf("after %d s the team is %s", second+1, teamOf(obj))
					}
				}
				if w.State() != Incompatible {
					t.Errorf("the watch is %s", w.State())
				}
			})
		})
	}
}
