package watch

import (
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func throttled(*http.Request) (*http.Response, error) {
	response := answer(http.StatusTooManyRequests, status(http.StatusTooManyRequests, "TooManyRequests"))
	response.Header.Set("Retry-After", "1")
	return response, nil
}

func onlyWatches(intercept interceptor) interceptor {
	return func(request *http.Request) (*http.Response, error) {
		if isWatchRequest(request) {
			return intercept(request)
		}
		return nil, nil
	}
}

func failToDial(cause error) interceptor {
	return func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: cause}
	}
}

func TestAWatchThatCannotBeRenewedIsNotSynced(t *testing.T) {
	for _, tc := range []struct {
		name      string
		intercept interceptor
		state     State
		logged    string
	}{
		{"every request gets 429", throttled, Failing, "429"},
		{"watches get 429", onlyWatches(throttled), Failing, "429"},
		{"watches end with a 429 event", onlyWatches(func(*http.Request) (*http.Response, error) {
			return answer(http.StatusOK, `{"type": "ERROR", "object": `+status(http.StatusTooManyRequests, "TooManyRequests")+"}"), nil
		}), Failing, "ends at once"},
		{"connections are refused", failToDial(syscall.ECONNREFUSED), Pending, "connection refused"},
		{"watches are refused", onlyWatches(failToDial(syscall.ECONNREFUSED)), Pending, "connection refused"},
		{"watches time out", onlyWatches(func(request *http.Request) (*http.Response, error) {
			time.Sleep(2 * time.Second)
			return failToDial(os.ErrDeadlineExceeded)(request)
		}), Failing, "i/o timeout"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(t)
				s.put("ann", map[string]string{"team": "red"})
				w := s.follow(Spec{})
				pass(time.Minute)
				s.setIntercept(tc.intercept)
				s.endWatches()
				s.put("ann", map[string]string{"team": "blue"})

				pass(20 * time.Second)
				for second := range 300 {
					if obj, err := w.Get(t.Context(), "hr", "ann"); w.State() != tc.state || err == nil {
						t.Fatalf("after %d s the watch is %s and reads %s; want %s", 20+second, w.State(), teamOf(obj), tc.state)
					}
					pass(time.Second)
				}
				s.with(func() {
					if s.resets = 0; !strings.Contains(s.log.String(), tc.logged) {
						t.Errorf("the log does not say %q:\n%s", tc.logged, &s.log)
					}
				})

				s.setIntercept(nil)
				pass(10 * time.Second)
				obj, err := w.Get(t.Context(), "hr", "ann")
				s.with(func() {
					if teamOf(obj) != "blue" || s.resets != 1 {
						t.Errorf("afterwards it reads %s (%v), and woke its readers %d times", teamOf(obj), err, s.resets)
					}
				})
			})
		})
	}
}

func TestACacheIsNotSyncedWhileItsNewListStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t)
		s.put("ann", nil)
		w := s.follow(Spec{})
		pass(time.Minute)
		s.setIntercept(func(request *http.Request) (*http.Response, error) {
			if isWatchRequest(request) {
				return answer(http.StatusGone, status(http.StatusGone, "Expired")), nil
			}
			<-request.Context().Done()
			return nil, request.Context().Err()
		})
		s.endWatches()
		if pass(20 * time.Second); w.State() == Synced {
			t.Error("the watch is synced")
		}
	})
}

func TestShortOutagesAndSlowListsKeepTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(t)
		s.put("ann", nil)
		s.setIntercept(func(request *http.Request) (*http.Response, error) {
			if request.URL.Query().Has("limit") {
				time.Sleep(20 * time.Second)
			}
			return nil, nil
		})
		w := s.follow(Spec{})
		pass(25 * time.Second)
		for range 5 {
			s.setIntercept(onlyWatches(throttled))
			s.endWatches()
			pass(5 * time.Second)
			s.setIntercept(nil)
			pass(5 * time.Second)
		}
		s.with(func() {
			if w.State() != Synced || s.resets != 1 {
				t.Errorf("the watch is %s, and woke its readers %d times; want only the first sync:\n%s", w.State(), s.resets, &s.log)
			}
		})
	})
}
