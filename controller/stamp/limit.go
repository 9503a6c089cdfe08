package stamp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A Limit allows Count stamps on one dependent in any period of length Per.
// The zero Limit allows any number. It is a flag value, written as "10/5m".
type Limit struct {
	Count int
	Per   time.Duration
}

// Set parses "COUNT/DURATION", or "0" for no limit.
func (l *Limit) Set(text string) error {
	if text == "0" {
		*l = Limit{}
		return nil
	}
	count, period, _ := strings.Cut(text, "/")
	n, countErr := strconv.Atoi(count)
	per, periodErr := time.ParseDuration(period)
	if countErr != nil || periodErr != nil || n < 1 || per <= 0 {
		return fmt.Errorf("want COUNT/DURATION, such as 10/5m, or 0 for no limit; got %q", text)
	}
	*l = Limit{Count: n, Per: per}
	return nil
}

func (l *Limit) String() string {
	if l.Count == 0 {
		return "0"
	}
	per := l.Per.String()
	if strings.HasSuffix(per, "m0s") {
		per = strings.TrimSuffix(per, "0s")
	}
	return fmt.Sprintf("%d/%s", l.Count, per)
}

// Type names the value in help text.
func (*Limit) Type() string { return "COUNT/DURATION" }

// A limiter applies a Limit to each dependent, so that a flapping source or a
// cycle of triggers costs a bounded number of writes.
type limiter struct {
	limit Limit

	mu     sync.Mutex // guards recent
	recent map[types.NamespacedName][]time.Time
}

func newLimiter(limit Limit) *limiter {
	return &limiter{limit: limit, recent: map[types.NamespacedName][]time.Time{}}
}

// wait returns how long from now the next stamp must wait.
func (l *limiter) wait(key types.NamespacedName, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if times := l.recent[key]; l.limit.Count > 0 && len(times) == l.limit.Count {
		return max(0, times[0].Add(l.limit.Per).Sub(now))
	}
	return 0
}

func (l *limiter) count(key types.NamespacedName, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent[key] = append(l.recent[key], now)
	if len(l.recent[key]) > l.limit.Count {
		l.recent[key] = slices.Delete(l.recent[key], 0, 1)
	}
}

func (l *limiter) forget(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.recent, key)
}
