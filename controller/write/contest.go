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
	immediateRepairs = 5
	firstBackoff     = time.Second
	longestBackoff   = 30 * time.Second
	// minQuietPeriod is the least time that a repair must last for a contest to be over.
	minQuietPeriod = 3 * time.Second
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

// A repairHistory is the repairs in a row of one part of one object.
type repairHistory struct {
	// desiredHash is a digest of what is written. A write with another one is no repair.
	desiredHash uint64
	repairs     int
	lastWrite   time.Time
	// lasted is how long it took the other writer to undo a write, the last time that it did.
	lasted time.Duration
	// undone is set once the write at lastWrite is known to be undone.
	undone bool
	// message describes the contest. It is empty until there is one.
	message string
	// namesWriter is set if the message was made while the object existed, and so could name the other writer.
	namesWriter bool
}

func (h repairHistory) nextRepair() time.Time {
	if h.repairs < immediateRepairs {
		return h.lastWrite
	}
	return h.lastWrite.Add(min(firstBackoff<<min(h.repairs-immediateRepairs, 8), longestBackoff))
}

// contestEnds is when the contest counts as ended. It allows for another writer that backs off as we do.
func (h repairHistory) contestEnds() time.Time {
	return h.lastWrite.Add(min(2*h.lasted, longestBackoff) + minQuietPeriod)
}

// A repairLimiter backs off one reconciler's repairs of one part of one object.
type repairLimiter struct {
	histories *cache.Expiring
	id        uint64
	preview   bool // a write that was not sent cannot be undone, so none is recorded
}

var seed = maphash.MakeSeed()

// limiterFor returns the limiter for a part of obj. The empty part is all that Apply and Delete decide.
func (c *Client) limiterFor(ctx context.Context, w *watch.Watch, obj *unstructured.Unstructured, part string) repairLimiter {
	id := struct {
		writer any
		names  [5]string
	}{ctx.Value(writerKey{}), [...]string{w.Kind().Group, w.Kind().Kind, obj.GetNamespace(), obj.GetName(), part}}
	return repairLimiter{histories: c.repairs, id: maphash.Comparable(seed, id), preview: c.Previews()}
}

func hashOf(values ...any) uint64 {
	encoded, _ := json.Marshal(values) //nolint:errchkjson // What cannot be encoded cannot be sent either.
	return maphash.Bytes(seed, encoded)
}

func (l repairLimiter) load() repairHistory {
	stored, _ := l.histories.Get(l.id)
	h, _ := stored.(repairHistory)
	return h
}

// store keeps h until the object has been left alone for longer than any backoff.
func (l repairLimiter) store(h repairHistory, from time.Time) {
	l.histories.Set(l.id, h, time.Until(from)+longestBackoff+2*minQuietPeriod)
}

// allow returns a ContestedError if a write of desiredHash is a repair that has to wait.
// Describe says who changed what, and makes a request to find out if the object exists.
func (l repairLimiter) allow(desiredHash uint64, exists bool, describe func() string) error {
	h := l.load()
	if h.desiredHash != desiredHash {
		return nil
	}
	justUndone := !h.undone
	if justUndone {
		h.undone, h.lasted = true, time.Since(h.lastWrite)
	}
	// A writer that replaces the object is first seen between its two requests.
	if h.repairs >= immediateRepairs && (h.message == "" || exists && (justUndone || !h.namesWriter)) {
		h.message = fmt.Sprintf("%s; Knockon now repairs it less often, down to once in %s. Stop one of the two writers, or make them agree", describe(), longestBackoff)
		h.namesWriter = exists
	}
	l.store(h, h.lastWrite.Add(max(h.lasted, h.nextRepair().Sub(h.lastWrite))))
	if wait := time.Until(h.nextRepair()); wait > 0 {
		return &ContestedError{message: h.message, RetryAfter: wait}
	}
	return nil
}

// recordWrite notes a write that the server accepted.
func (l repairLimiter) recordWrite(desiredHash uint64) {
	h := l.load()
	if h.repairs++; h.desiredHash != desiredHash {
		h = repairHistory{desiredHash: desiredHash}
	}
	if h.lastWrite, h.undone = time.Now(), false; !l.preview {
		l.store(h, h.lastWrite)
	}
}

// recordInSync notes that the object is as it should be. It returns a ContestedError until the
// last repair has lasted for a while, so that a condition does not flap with each round.
func (l repairLimiter) recordInSync() error {
	h := l.load()
	if h.message == "" {
		return nil
	}
	if wait := time.Until(h.contestEnds()); wait > 0 {
		return &ContestedError{message: h.message, RetryAfter: wait}
	}
	l.store(repairHistory{desiredHash: h.desiredHash, lastWrite: h.lastWrite}, h.lastWrite)
	return nil
}
