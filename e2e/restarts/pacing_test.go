package restarts_test

import (
	"testing"
	"time"
)

func TestChangesWithinTheDelayMakeOneRestart(t *testing.T) {
	const delay = 3 * time.Second
	// A restart that comes a whole delay after the last edit began has that edit in it, so no other is pending.
	wantOneAfter := func(a *app, lastEdit time.Time) {
		a.t.Helper()
		if waited := a.parseTime(a.waitRestartedAt("Deployment", "")).Sub(lastEdit); waited < delay {
			a.t.Errorf("restarted %s after the last edit, want at least %s", waited, delay)
		}
		a.wantRollouts(1)
	}

	newSite(t).start("--restarts", "--restart-delay="+delay.String()).run(scenarios{
		"five edits 100 ms apart": func(a *app) {
			a.enrol(usual)
			var lastEdit time.Time
			for range 5 {
				lastEdit = time.Now()
				a.edit("ConfigMap", "a")
				time.Sleep(100 * time.Millisecond)
			}
			wantOneAfter(a, lastEdit)
		},
		"a ConfigMap and a Secret changed together": func(a *app) {
			a.enrol(usual)
			a.edit("ConfigMap", "a")
			lastEdit := time.Now()
			a.edit("Secret", "a")
			wantOneAfter(a, lastEdit)
			a.waitEvent("Normal", "Restarted", "ConfigMap", "Secret")
		},
	})
}

func TestAFlappingSourceIsHeldToTheLimit(t *testing.T) {
	const period = 8 * time.Second
	s := newSite(t).start("--restarts", "--restart-limit=2/"+period.String())
	a := s.app("api")
	a.enrol(usual)

	var stamps []string
	for last := ""; len(stamps) < 2; stamps = append(stamps, last) {
		a.edit("Secret", "a")
		last = a.waitRestartedAt("Deployment", last)
		a.replicaSets()
	}
	for range 5 {
		a.edit("Secret", "a")
	}
	a.waitEvent("Warning", "RestartLimited", "--restart-limit")

	t.Log("the last change still arrives")
	third := a.waitRestartedAt("Deployment", stamps[1])
	a.wantRollouts(3)
	if gap := s.parseTime(third).Sub(s.parseTime(stamps[0])); gap < period {
		t.Errorf("three restarts within %s, want at most two in %s", gap, period)
	}
}

func (s *site) parseTime(stamp string) time.Time {
	s.t.Helper()
	at, err := time.Parse(time.RFC3339Nano, stamp)
	s.Must(err)
	return at
}
