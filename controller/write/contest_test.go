package write

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// repair waits as a reconciler would, writes, and returns how long it had to wait.
func repair(c repairLimiter, desiredHash uint64) time.Duration {
	began := time.Now()
	for {
		contest, contested := errors.AsType[*ContestedError](c.allow(desiredHash, true, func() string { return "another writer" }))
		if !contested {
			c.recordWrite(desiredHash)
			return time.Since(began)
		}
		time.Sleep(contest.RetryAfter)
	}
}

func TestRepairsInARowBackOffToOneInThirtySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := repairLimiter{histories: cache.NewExpiring()}
		var waits []float64
		for range 13 {
			waits = append(waits, repair(c, 1).Seconds())
		}
		if want := []float64{0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 30, 30}; !slices.Equal(waits, want) {
			t.Errorf("waited %v, want %v", waits, want)
		}
		if !IsContested(c.recordInSync()) {
			t.Error("the contest is over as soon as a repair is made")
		}
		if wait := repair(c, 2); wait != 0 || c.recordInSync() != nil {
			t.Errorf("a change to the inputs waited %s, and then: %v", wait, c.recordInSync())
		}
	})
}

func TestAContestEndsOnceARepairLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := repairLimiter{histories: cache.NewExpiring()}
		for range 12 {
			repair(c, 1)
		}
		time.Sleep(minQuietPeriod)
		if err := c.recordInSync(); err != nil {
			t.Fatal(err)
		}
		if wait := repair(c, 1); wait != 0 {
			t.Errorf("the next single edit waited %s", wait)
		}
	})
}

func TestAContestGoesOnAgainstAWriterThatBacksOffToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := repairLimiter{histories: cache.NewExpiring()}, repairLimiter{histories: cache.NewExpiring()}
		for round := range 20 {
			repair(ours, 1)
			repair(theirs, 2)
			if round > immediateRepairs && (!IsContested(ours.recordInSync()) || !IsContested(theirs.recordInSync())) {
				t.Fatalf("in round %d one of the two has stopped warning", round)
			}
		}
	})
}

func TestEditsThatAreFarApartAreNoContest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := repairLimiter{histories: cache.NewExpiring()}
		for range 20 {
			if wait := repair(c, 1); wait != 0 || c.recordInSync() != nil {
				t.Fatalf("waited %s, and then: %v", wait, c.recordInSync())
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestAStaleWriteBecomesAFailureOnlyIfItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := staleWrites{cache.NewExpiring()}
		for range 3 * staleTries {
			if s.persists("busy") {
				t.Fatal("a burst of conflicts is a failure")
			}
		}
		time.Sleep(staleTimeout)
		if s.persists("other") || !s.persists("busy") {
			t.Error("want a failure for the object that is still stale, and for no other")
		}
	})
}
