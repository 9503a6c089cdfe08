package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"knockon.dev/knockon/e2e/harness"
)

const (
	editsPerRound = 20
	longestPause  = 150 * time.Millisecond
	// quietTime without a write counts as rest.
	quietTime = 500 * time.Millisecond
	// restTimeout outlasts a Lease and the slowest retry. The operator has no periodic
	// resync, so no wait, however long, can hide a lost event.
	restTimeout = 2 * time.Minute
)

// A run is one timeline of edits and faults. Only the proxies work beside it.
type run struct {
	*model
	t        *testing.T
	h        *harness.T
	random   *rand.Rand
	witness  *witness
	replicas *replicas

	managerPaused, managerRestartOwed bool

	faults []*fault
	edits  int
	prods  int
	// diary has the steps since the last checkpoint.
	diary []string
}

func newRun(t *testing.T, h *harness.T, seed uint64) *run {
	return &run{model: newModel(), t: t, h: h, random: rand.New(rand.NewPCG(seed, 0)), witness: newWitness()}
}

func (r *run) note(format string, args ...any) {
	r.diary = append(r.diary, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// play makes the round's edits. Each fault begins among the first of them, and ends among
// the last or after them all.
func (r *run) play(round round) {
	r.replicas.scale(round.replicas)
	begins, ends := map[int][]*fault{}, map[int][]*fault{}
	for _, kind := range round.faults {
		f := &fault{faultKind: kind}
		begin, end := r.random.IntN(editsPerRound/3), min(editsPerRound, editsPerRound/2+r.random.IntN(editsPerRound))
		begins[begin], ends[end] = append(begins[begin], f), append(ends[end], f)
		r.faults = append(r.faults, f)
	}

	var idle []*fault
	for step := range editsPerRound + 1 {
		for _, f := range begins[step] {
			r.note("BEGIN %s", f.name)
			f.end = f.begin(r, f)
		}
		if step < editsPerRound {
			r.edit()
		} else {
			r.restoreSources()
		}
		time.Sleep(time.Duration(r.random.Int64N(int64(longestPause))))
		for _, f := range ends[step] {
			if f.mayEnd() != nil {
				idle = append(idle, f)
			} else {
				r.finish(f)
			}
		}
	}
	r.provoke(idle)
}

// provoke gives the operator work until each of the faults has had its effect, and ends them.
func (r *run) provoke(idle []*fault) {
	r.h.EventuallyWithin(restTimeout, func() error {
		r.replicas.revive()
		var errs []error
		idle = slices.DeleteFunc(idle, func(f *fault) bool {
			err := f.mayEnd()
			if err != nil {
				errs = append(errs, fmt.Errorf("under the fault %q: %w", f.name, err))
				return false
			}
			r.finish(f)
			return true
		})
		err := errors.Join(errs...)
		if errors.Is(err, errNoHit) {
			r.prod()
		}
		return err
	})
}

func (r *run) finish(f *fault) {
	r.note("END %s, after %d hits", f.name, f.hits.Load())
	f.end()
}

// checkpoint waits until the operator rests, with the cluster as the model has it.
func (r *run) checkpoint() {
	for deadline := time.Now().Add(restTimeout); ; {
		r.replicas.revive()
		mark := r.witness.mark()
		time.Sleep(quietTime)

		var seen snapshot
		err := r.replicas.ready()
		if err == nil && (r.witness.mark() == mark || time.Now().After(deadline)) {
			seen = r.snapshot()
			if broken := r.checkSafety(seen); broken != nil {
				r.t.Fatal(broken)
			}
			err = r.checkState(seen)
		}
		if writes := r.witness.since(mark); len(writes) > 0 {
			err = errors.Join(err, fmt.Errorf("writes have not stopped: %v", writes))
		}
		if err == nil {
			r.advance(seen)
			r.diary = nil
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%s after the last fault:\n%v", restTimeout, err)
		}
	}
}

// expectSilence replaces the operators with a new one, which reconciles every object and
// so would send whatever the old ones still had on a timer.
func (r *run) expectSilence() {
	mark, owed := r.witness.mark(), r.mayBeStampedAgain()
	r.replicas.scale(0)
	r.replicas.scale(1)
	r.replicas.settle()
	r.checkpoint()
	writes := slices.DeleteFunc(r.witness.since(mark), func(w write) bool { return slices.Contains(owed, w.object) })
	if len(writes) > 0 {
		r.t.Errorf("a restart at rest wrote: %v", writes)
	}
}

// expectNothingLeft checks the clean-up. With -count=2 the next run uses the same names on the
// same cluster, and its quotas would count a leftover project that its model does not have.
func (r *run) expectNothingLeft() {
	for _, p := range r.projects {
		for _, kind := range []string{"ProjectDefinition", "Namespace"} {
			if o, err := r.h.TryGet(kind, p.name); err == nil && o.GetDeletionTimestamp() == nil {
				r.t.Errorf("%s outlived the test", idOf(o))
			}
		}
	}
}

func (r *run) summary(kinds []*faultKind) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\thits")
	for _, kind := range kinds {
		var times, hits int64
		for _, f := range r.faults {
			if f.faultKind == kind {
				times, hits = times+1, hits+f.hits.Load()
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%d\n", kind.name, times, hits)
	}
	r.h.Must(table.Flush())
	fmt.Fprintf(&text, "%d faults, %d edits, %d writes by the operator, %d watches expired",
		len(r.faults), r.edits, r.witness.mark(), r.witness.expired.Load())
	return text.String()
}

// leaveEvidence explains a failure, and offers the operators' logs to "go test -artifacts".
func (r *run) leaveEvidence() {
	if r.t.Failed() {
		r.t.Logf("Since the last checkpoint:\n%s", strings.Join(r.diary, "\n"))
	}
	if r.replicas == nil {
		return
	}
	for i, replica := range r.replicas.all {
		path := filepath.Join(r.t.ArtifactDir(), fmt.Sprintf("operator-%d.log", i))
		if err := os.WriteFile(path, []byte(replica.Logs()), 0o600); err != nil {
			r.t.Log(err)
		}
	}
}
