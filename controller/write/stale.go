package write

import (
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// A cache catches up within moments. A write that is still stale after so many
// tries, over so long, has another cause, such as a namespace that is stuck in Terminating.
const (
	staleTries    = 6
	stalePatience = 3 * time.Second
	// staleMemory outlasts the slowest retry.
	staleMemory = time.Minute
)

// staleWrites counts, for each object, the writes in a row that were rejected as stale.
type staleWrites struct{ runs *cache.Expiring }

type staleRun struct {
	since time.Time
	tries int
}

// lasts counts one more, and reports whether it is time to call that a failure.
func (s staleWrites) lasts(object string) bool {
	stored, _ := s.runs.Get(object)
	run, running := stored.(staleRun)
	if !running {
		run.since = time.Now()
	}
	run.tries++
	s.runs.Set(object, run, staleMemory)
	return run.tries >= staleTries && time.Since(run.since) >= stalePatience
}
