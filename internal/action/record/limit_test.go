package record

import (
	"testing"
	"time"
)

func TestALimitPrintsAsItIsWritten(t *testing.T) {
	for _, text := range []string{"0", "10/10m", "30/1m", "2/8s", "1/1m30s"} {
		var limit Limit
		if err := limit.Set(text); err != nil || limit.String() != text {
			t.Errorf("%s became %s, %v", text, &limit, err)
		}
	}
}

func TestABadLimitIsRefused(t *testing.T) {
	for _, text := range []string{"", "10", "10/", "/1m", "0/1m", "-1/1m", "10/0s", "10/-1m", "10/5", "1.5/1m"} {
		if new(Limit).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestTheLimitsWindowSlides(t *testing.T) {
	l := Limit{Count: 2, Per: time.Minute}
	var times []time.Time
	for _, step := range []struct{ at, want int64 }{{0, 0}, {20, 0}, {30, 30}, {60, 0}, {61, 19}, {200, 0}} {
		now := time.Unix(step.at, 0)
		if got := l.wait(times, now); got != time.Duration(step.want)*time.Second {
			t.Fatalf("at %d s one waits %s, want %d s", step.at, got, step.want)
		}
		if step.want == 0 {
			times = l.add(times, now)
		}
	}
}
