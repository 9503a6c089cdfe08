package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A follower is a workload that is restarted, or an object that is touched. Either is a stamp.
type follower struct {
	id string
	// It follows all the data of some sources, and one field of others.
	whole, usedField []*source

	// changes counts those that call for a stamp, since the last checkpoint.
	changes    int
	lastChange revision
	// stamps is how many it had at the last checkpoint.
	stamps int
	// oneMore allows for a race. A stamp for one change may land just after the next change,
	// and so pass for its stamp at the checkpoint, while the real one is still on a timer.
	oneMore bool
}

func (f *follower) follows(s *source) bool {
	return slices.Contains(f.whole, s) || slices.Contains(f.usedField, s)
}

// touched tells the followers for which a source's coming and going is a change.
func (f *follower) touched() bool { return strings.HasPrefix(f.id, "Backup ") }

func (f *follower) changed(at revision) {
	f.changes++
	f.lastChange = max(f.lastChange, at)
}

// checkNotTooOften holds at every moment.
func (f *follower) checkNotTooOften(stamps []revision) error {
	allowed := f.changes
	if f.oneMore {
		allowed++
	}
	if recent := stamps[f.stamps:]; len(recent) > allowed {
		return fmt.Errorf("%s was restarted or touched %d times for %d changes, at revisions %v", f.id, len(recent), f.changes, recent)
	}
	return nil
}

// checkHasLastChange holds at rest.
func (f *follower) checkHasLastChange(stamps []revision) error {
	if f.lastChange > 0 && (len(stamps) == 0 || slices.Max(stamps) < f.lastChange) {
		return fmt.Errorf("%s was not restarted or touched after its last change, at revision %d", f.id, f.lastChange)
	}
	return nil
}

func (f *follower) advance(stamps []revision) {
	f.oneMore = f.changes > 0 && len(stamps)-f.stamps < f.changes
	f.changes, f.stamps = 0, len(stamps)
}

func (m *model) mayBeStampedAgain() []string {
	var ids []string
	for _, f := range m.followers {
		if f.oneMore {
			ids = append(ids, f.id)
		}
	}
	return ids
}

func TestTheModelJudgesStamps(t *testing.T) {
	type round struct{ changes, stamps []revision }
	for _, test := range []struct {
		name   string
		rounds []round
		want   string
	}{
		{"one stamp for one change is right", []round{{[]revision{1}, []revision{2}}}, ""},
		{"one stamp for two changes is right", []round{{[]revision{1, 2}, []revision{3}}}, ""},
		{"a stamp with no change is wrong", []round{{nil, []revision{1}}}, "1 times for 0 changes"},
		{"two stamps for one change are wrong", []round{{[]revision{1}, []revision{2, 3}}}, "2 times for 1 changes"},
		{"a change with no stamp is lost", []round{{[]revision{1}, nil}}, "after its last change"},
		{"a change after the last stamp is lost", []round{{[]revision{1, 3}, []revision{2}}}, "after its last change"},
		{"the stamp for a second change may come a round late", []round{{[]revision{1, 2}, []revision{3}}, {nil, []revision{4}}}, ""},
		{"merged changes excuse no stamp after that", []round{{[]revision{1, 2}, []revision{3}}, {}, {nil, []revision{4}}}, "1 times for 0 changes"},
		{"a delivered change excuses no later stamp", []round{{[]revision{1}, []revision{2}}, {nil, []revision{3}}}, "1 times for 0 changes"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var (
				f      follower
				stamps []revision
				errs   []error
			)
			for _, round := range test.rounds {
				for _, at := range round.changes {
					f.changed(at)
				}
				stamps = append(stamps, round.stamps...)
				errs = append(errs, f.checkNotTooOften(stamps), f.checkHasLastChange(stamps))
				f.advance(stamps)
			}
			if err := errors.Join(errs...); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
