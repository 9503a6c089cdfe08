package watch

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAnExpiredContinueTokenLosesNoObject(t *testing.T) {
	const objects = 1250
	for _, tc := range []struct {
		name     string
		content  Content
		expiries int64
		// unpaged is whether the list may be asked for in one piece, which can take much memory.
		unpaged bool
	}{
		{"metadata, once", Metadata, 1, false},
		{"metadata, every time", Metadata, objects, true},
		{"whole objects, every time", Whole, objects, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(t)
				for i := range objects {
					s.put(fmt.Sprint("person-", i), nil)
				}
				var continued atomic.Int64
				s.setIntercept(func(request *http.Request) (*http.Response, error) {
					query := request.URL.Query()
					if continued.Load() > 0 && !isWatchRequest(request) && !query.Has("limit") && !tc.unpaged {
						t.Errorf("not paged: %s", request.URL)
					}
					if query.Has("continue") && continued.Add(1) <= tc.expiries {
						return answer(http.StatusGone, status(http.StatusGone, "Expired")), nil
					}
					return nil, nil
				})
				w := s.follow(Spec{Content: tc.content})
				if got := len(w.Keys()); w.State() != Synced || got != objects || continued.Load() == 0 {
					t.Errorf("the watch is %s with %d of %d objects, after %d continue tokens", w.State(), got, objects, continued.Load())
				}
			})
		})
	}
}
