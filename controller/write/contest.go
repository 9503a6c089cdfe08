package write

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"

	"knockon.dev/knockon/controller/watch"
)

// A repair is a write that repeats the last one to the same object, because somebody
// undid that. The first few in a row are sent at once. The rest back off, or two
// writers that disagree would keep the API server busy for as long as they run.
const (
	promptRepairs  = 5
	firstBackoff   = time.Second
	longestBackoff = 30 * time.Second
	// shortestCalm is the least time that a repair must last for a contest to be over.
	shortestCalm = 3 * time.Second
)

// A ContestedError says that another writer keeps changing an object back.
type ContestedError struct {
	message string
	// RetryAfter is when the next repair is due, or the contest may be over.
	RetryAfter time.Duration
}

func (e *ContestedError) Error() string { return e.message }

// IsContested reports whether err is a [*ContestedError].
func IsContested(err error) bool {
	_, contested := errors.AsType[*ContestedError](err)
	return contested
}

type writerKey struct{}

// WithWriter marks the writes made under ctx as one reconciler's, named by any comparable value.
// If two reconcilers disagree about an object, each then sees its own writes undone.
func WithWriter(ctx context.Context, writer any) context.Context {
	return context.WithValue(ctx, writerKey{}, writer)
}

// A streak is the repairs in a row of one part of one object.
type streak struct {
	// intent is a digest of what is written. A write with another one is no repair.
	intent  uint64
	repairs int
	wrote   time.Time
	// lasted is how long it took the other writer to undo a write, the last time that it did.
	lasted time.Duration
	// undone is set once the write at wrote is known to be undone.
	undone bool
	// message describes the contest. It is empty until there is one.
	message string
	// named is set if the message was made while the object existed, and so could name the other writer.
	named bool
}

func (s streak) due() time.Time {
	if s.repairs < promptRepairs {
		return s.wrote
	}
	return s.wrote.Add(min(firstBackoff<<min(s.repairs-promptRepairs, 8), longestBackoff))
}

// over is when the contest counts as ended. It allows for another writer that backs off as we do.
func (s streak) over() time.Time {
	return s.wrote.Add(min(2*s.lasted, longestBackoff) + shortestCalm)
}

// A claim is one reconciler's interest in one part of one object.
type claim struct {
	streaks *cache.Expiring
	id      uint64
}

var seed = maphash.MakeSeed()

// claimOn returns the claim on a part of obj. The empty part is all that Apply and Delete decide.
func (c *Client) claimOn(ctx context.Context, w *watch.Watch, obj *unstructured.Unstructured, part string) claim {
	id := struct {
		writer any
		names  [5]string
	}{ctx.Value(writerKey{}), [...]string{w.Kind().Group, w.Kind().Kind, obj.GetNamespace(), obj.GetName(), part}}
	return claim{streaks: c.streaks, id: maphash.Comparable(seed, id)}
}

func intentOf(values ...any) uint64 {
	encoded, _ := json.Marshal(values) //nolint:errchkjson // What cannot be encoded cannot be sent either.
	return maphash.Bytes(seed, encoded)
}

func (c claim) load() streak {
	stored, _ := c.streaks.Get(c.id)
	s, _ := stored.(streak)
	return s
}

// store keeps s until the object has been left alone for longer than any backoff.
func (c claim) store(s streak, from time.Time) {
	c.streaks.Set(c.id, s, time.Until(from)+longestBackoff+2*shortestCalm)
}

// admit returns a ContestedError if a write with this intent is a repair that has to wait.
// Describe says who changed what, and makes a request to find out if the object exists.
func (c claim) admit(intent uint64, exists bool, describe func() string) error {
	s := c.load()
	if s.intent != intent {
		return nil
	}
	news := !s.undone
	if news {
		s.undone, s.lasted = true, time.Since(s.wrote)
	}
	// A writer that replaces the object is first seen between its two requests.
	if s.repairs >= promptRepairs && (s.message == "" || exists && (news || !s.named)) {
		s.message = fmt.Sprintf("%s; Knockon now repairs it less often, down to once in %s. Stop one of the two writers, or make them agree", describe(), longestBackoff)
		s.named = exists
	}
	c.store(s, s.wrote.Add(max(s.lasted, s.due().Sub(s.wrote))))
	if wait := time.Until(s.due()); wait > 0 {
		return &ContestedError{message: s.message, RetryAfter: wait}
	}
	return nil
}

// wrote notes a write that the server accepted.
func (c claim) wrote(intent uint64) {
	s := c.load()
	if s.repairs++; s.intent != intent {
		s = streak{intent: intent}
	}
	s.wrote, s.undone = time.Now(), false
	c.store(s, s.wrote)
}

// holds notes that the object is as it should be. It returns a ContestedError until the
// last repair has lasted for a while, so that a condition does not flap with each round.
func (c claim) holds() error {
	s := c.load()
	if s.message == "" {
		return nil
	}
	if wait := time.Until(s.over()); wait > 0 {
		return &ContestedError{message: s.message, RetryAfter: wait}
	}
	c.store(streak{intent: s.intent, wrote: s.wrote}, s.wrote)
	return nil
}
