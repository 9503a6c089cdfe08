package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Limit allows Count touches or restarts of one dependent in any period of length Per, so
// that a flapping source or a cycle of triggers costs a bounded number of writes.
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

// wait returns how long from now the next delivery must wait, after those at the given times.
func (l *Limit) wait(times []time.Time, now time.Time) time.Duration {
	if l.Count > 0 && len(times) == l.Count {
		return max(0, times[0].Add(l.Per).Sub(now))
	}
	return 0
}

// add returns the times that still count after one more delivery.
func (l *Limit) add(times []time.Time, now time.Time) []time.Time {
	if l.Count == 0 {
		return nil
	}
	return append(slices.Clone(times[max(0, len(times)+1-l.Count):]), now)
}
