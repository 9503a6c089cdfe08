package decide

import (
	"errors"
	"fmt"
	"testing"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

func TestTheMostSevereErrorKeepsItsRetry(t *testing.T) {
	var (
		missing   = Problemf("QuotaNotFound", "no quota")
		forbidden = &watch.Unavailable{State: watch.Forbidden}
		pending   = &watch.Unavailable{State: watch.Pending}
		stale     = fmt.Errorf("updating: %w", write.ErrStale)
		refused   = errors.New("denied by a policy")
		conflict  = &Problem{Reason: "Conflict", Retry: true}
	)
	for name, c := range map[string]struct {
		errs               []error
		reason             string
		transient, settled bool
	}{
		"the first of two waits is reported":        {[]error{nil, missing, forbidden}, "QuotaNotFound", false, true},
		"an unavailable kind has its own reason":    {[]error{forbidden, missing}, ReasonKindUnavailable, false, false},
		"a refused revocation is not hidden":        {[]error{missing, refused}, ReasonApplyFailed, false, false},
		"a stale revocation is tried again":         {[]error{missing, pending, stale}, ReasonApplyFailed, true, false},
		"nothing is said while a cache is filling":  {[]error{missing, pending}, ReasonKindUnavailable, true, false},
		"a problem that no event cures is retried":  {[]error{missing, conflict}, "Conflict", false, false},
		"a refusal is reported despite a stale one": {[]error{stale, refused}, ReasonApplyFailed, false, false},
	} {
		err := MostSevere(c.errs...)
		if reason := NotReady(err).Reason; reason != c.reason || Transient(err) != c.transient || (IfRetryable(err) == nil) != c.settled {
			t.Errorf("%s: got %v with reason %s, transient %v", name, err, reason, Transient(err))
		}
	}
}
