package restarts_test

import (
	"fmt"
	"testing"
	"time"
)

func TestChangesWithinTheDelayMakeOneRestart(t *testing.T) {
	const delay = 3 * time.Second
	wantOnly := func(a *app, rollouts int) {
		a.t.Helper()
		a.waitRollouts(rollouts)
		a.Consistently(delay, func() error {
			if got := a.replicaSets() - 1; got != rollouts {
				return fmt.Errorf("rolled %d times, want %d", got, rollouts)
			}
			return nil
		})
		a.wantRollouts(rollouts)
	}

	newSite(t).start("--restarts", "--restart-delay="+delay.String()).run(scenarios{
		"five edits 100 ms apart": func(a *app) {
			a.enrol(usual)
			for range 5 {
				a.edit("ConfigMap", "a")
				time.Sleep(100 * time.Millisecond)
			}
			wantOnly(a, 1)
		},
		"a ConfigMap and a Secret changed together": func(a *app) {
			a.enrol(usual)
			a.edit("ConfigMap", "a")
			a.edit("Secret", "a")
			wantOnly(a, 1)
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
