package stamp

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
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

func TestTheLimitersWindowSlidesForEachDependent(t *testing.T) {
	l := newLimiter(Limit{Count: 2, Per: time.Minute})
	busy, idle := types.NamespacedName{Name: "busy"}, types.NamespacedName{Name: "idle"}
	for _, step := range []struct{ at, want int64 }{{0, 0}, {20, 0}, {30, 30}, {60, 0}, {61, 19}, {200, 0}} {
		now := time.Unix(step.at, 0)
		if got := l.wait(busy, now); got != time.Duration(step.want)*time.Second || l.wait(idle, now) != 0 {
			t.Fatalf("at %d s one waits %s, want %d s, and another %s", step.at, got, step.want, l.wait(idle, now))
		}
		if step.want == 0 {
			l.count(busy, now)
		}
	}
}
