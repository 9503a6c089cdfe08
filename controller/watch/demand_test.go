package watch

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"knockon.dev/knockon/schema"
)

var personSpec = Spec{Kind: schema.MustParseKind("Person.example.com")}

// A demandServer is a fakeServer that holds ann, counts lists, and is a DemandListener.
type demandServer struct {
	*fakeServer
	set    *Set
	needed atomic.Bool
	lists  atomic.Int32
}

func (s *demandServer) Needs(*Watch) bool { return s.needed.Load() }

func newDemandServer(t *testing.T) *demandServer {
	s := &demandServer{fakeServer: newFakeServer(t)}
	s.put("ann", map[string]string{"team": "red"})
	s.setIntercept(func(request *http.Request) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/people") && !isWatchRequest(request) {
			s.lists.Add(1)
		}
		return nil, nil
	})
	clients, err := NewClients(&rest.Config{Host: "http://127.0.0.1", QPS: -1}, &http.Client{Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	s.set = NewSet(clients, s)
	t.Cleanup(func() { time.Sleep(2 * time.Minute) }) // client-go sits out a backoff even when it is stopped
	return s
}

func (s *demandServer) run() {
	go s.set.Run(s.t.Context())
	pass(time.Second)
}

// expectAnn checks ann's team, or the state in which the read is unknown.
func (s *demandServer) expectAnn(w *Watch, want string) {
	s.t.Helper()
	ann, err := w.Get(s.t.Context(), "hr", "ann")
	got := teamOf(ann)
	if err != nil {
		got = string(StateOf(err))
	}
	if got != want {
		s.t.Errorf("ann is %s, want %s", got, want)
	}
}

func (s *demandServer) takeResets() (resets int) {
	s.with(func() { resets, s.resets = s.resets, 0 })
	return resets
}

func TestADemandIsPendingUntilItSyncsAndThenWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDemandServer(t)
		s.run()
		answered := make(chan struct{})
		s.setIntercept(func(*http.Request) (*http.Response, error) { <-answered; return nil, nil })
		w := s.set.Demand(t.Context(), personSpec)
		s.expectAnn(w, "pending")
		close(answered)
		pass(time.Second)
		s.expectAnn(w, "red")
		if resets := s.takeResets(); resets != 1 {
			t.Errorf("%d resets, want 1", resets)
		}
		if declared := s.set.All(); len(declared) != 0 {
			t.Errorf("RBAC and readiness would see %v", declared)
		}
	})
}

func TestADemandBeforeRunStartsWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDemandServer(t)
		w := s.set.Demand(t.Context(), personSpec)
		s.run()
		s.expectAnn(w, "red")
	})
}

func TestOnlyAnUnusedWatchCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDemandServer(t)
		s.run()
		expectOpen := func(want int, when string) {
			t.Helper()
			if got := len(s.set.OnDemand()); got != want {
				t.Fatalf("%d watches %s, want %d", got, when, want)
			}
		}
		w := s.set.Demand(t.Context(), personSpec)
		for range 5 {
			pass(DefaultIdleTimeout - time.Second)
			if s.set.Demand(t.Context(), personSpec) != w {
				t.Fatal("a watch closed between two reads")
			}
		}
		s.needed.Store(true)
		pass(10 * DefaultIdleTimeout)
		expectOpen(1, "while a dependent follows it")

		s.needed.Store(false)
		pass(DefaultIdleTimeout - time.Second)
		expectOpen(1, "just after the last dependent left")
		s.takeResets()
		pass(DefaultIdleTimeout + time.Second)
		expectOpen(0, "after two timeouts")
		if s.takeResets() != 1 {
			t.Error("a reader that raced with the closing would not be woken")
		}
		s.put("ann", map[string]string{"team": "blue"})
		pass(time.Second)
		s.with(func() {
			if len(s.announced) > 0 {
				t.Errorf("a closed watch announced %v", s.announced)
			}
		})

		// Even a read through the closed watch opens a new one.
		_, _ = w.Resource()
		expectOpen(1, "after another read")
		pass(time.Second)
		s.expectAnn(w, "blue")
	})
}

func TestDemandsRaceWithClosingAndCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDemandServer(t)
		s.set.IdleTimeout = time.Second
		s.run()
		var wg sync.WaitGroup
		for i := range 4 {
			wg.Go(func() {
				for range 10 {
					time.Sleep(time.Duration(2+i%2) * time.Second) // just as the idle check runs
					ann, err := s.set.Demand(t.Context(), personSpec).Get(t.Context(), "hr", "ann")
					if teamOf(ann) != "red" && StateOf(err) != Pending {
						t.Errorf("ann is %s, %v", teamOf(ann), err)
					}
					s.set.CatchUp(t.Context())
				}
			})
		}
		wg.Wait()
	})
}

func TestASnapshotAnswersADemandWithOneList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDemandServer(t)
		s.set.Snapshot(t.Context())
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() { s.expectAnn(s.set.Demand(t.Context(), personSpec), "red") })
		}
		wg.Wait()
		if lists := s.lists.Load(); lists != 1 {
			t.Errorf("%d lists, want 1", lists)
		}
	})
}

func TestWhichWatchADemandGets(t *testing.T) {
	set := NewSet(nil, nil)
	declared := set.Open(personSpec)
	demand := func(spec Spec) *Watch { return set.Demand(t.Context(), spec) }
	reading := func(field string) Spec {
		return Spec{Kind: personSpec.Kind, Reads: FixedFields(nil, []schema.Path{schema.MustParsePath(field)})}
	}
	if w := demand(Spec{Kind: personSpec.Kind, Verbs: []string{"patch"}}); w != declared || w.Spec().Verbs != nil {
		t.Error("a declared watch must be shared, and gain no rights")
	}
	team := demand(reading("spec.team"))
	if team == declared || team != demand(reading("spec.team")) || team == demand(reading("spec.desk")) {
		t.Error("demands must share a watch only if they read the same fields")
	}
	if team.State() != Absent {
		t.Errorf("without a cluster the kind is %s", team.State())
	}
	for _, kind := range []string{"Secret", "ConfigMap"} {
		if demand(Spec{Kind: schema.MustParseKind(kind)}).Spec().Content != Bodies {
			t.Errorf("every %s would be cached whole", kind)
		}
	}
}
