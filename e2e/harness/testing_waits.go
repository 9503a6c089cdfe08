package harness

import (
	"fmt"
	"slices"
	"time"
)

// Eventually waits until check returns nil, and else fails with its last error.
func (h *T) Eventually(check func() error) {
	h.tb.Helper()
	h.EventuallyWithin(DefaultTimeout, check)
}

// EventuallyWithin is Eventually with another timeout.
func (h *T) EventuallyWithin(timeout time.Duration, check func() error) {
	h.tb.Helper()
	h.Must(Poll(h.ctx, timeout, check))
}

// Consistently fails if check returns an error within the period. It is for showing that a
// timer, such as --restart-delay, brings nothing; otherwise [Operator.Settle] is enough.
func (h *T) Consistently(period time.Duration, check func() error) {
	h.tb.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(longestPause) {
		h.Must(check())
	}
	h.Must(check())
}

// WaitFor waits until an object exists and passes check, and returns it.
func (h *T) WaitFor(kind, key string, check func(Object) error) Object {
	h.tb.Helper()
	var object Object
	err := Poll(h.ctx, DefaultTimeout, func() (err error) {
		if object, err = h.TryGet(kind, key); err != nil {
			return err
		}
		return check(object)
	})
	if err != nil {
		h.tb.Fatalf("%s %s: %v\n%s", kind, key, err, object)
	}
	return object
}

// WaitExists waits until an object exists.
func (h *T) WaitExists(kind, key string) Object {
	h.tb.Helper()
	return h.WaitFor(kind, key, func(Object) error { return nil })
}

// WaitField waits until [Object.Field] has this value. "" waits for the field to go.
func (h *T) WaitField(kind, key, path, want string) Object {
	h.tb.Helper()
	return h.WaitFor(kind, key, func(o Object) error {
		if got := o.Field(path); got != want {
			return fmt.Errorf("%s is %q, want %q", path, got, want)
		}
		return nil
	})
}

// WaitCondition waits until [Object.CheckCondition] passes.
func (h *T) WaitCondition(kind, key, conditionType, status, reason string) Object {
	h.tb.Helper()
	return h.WaitFor(kind, key, func(o Object) error { return o.CheckCondition(conditionType, status, reason) })
}

// WaitGone is [Client.WaitGone].
func (h *T) WaitGone(kind, key string) {
	h.tb.Helper()
	h.Must(h.Cluster.WaitGone(h.ctx, kind, key))
}

// WaitEvent waits until an object has an Event with this reason, and returns it.
func (h *T) WaitEvent(kind, key, reason string) Event {
	h.tb.Helper()
	var found Event
	h.Eventually(func() error {
		events, err := h.Cluster.Events(h.ctx, kind, key)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(events, func(e Event) bool { return e.Reason == reason })
		if i < 0 {
			return fmt.Errorf("%s %s has no Event %s among %+v", kind, key, reason, events)
		}
		found = events[i]
		return nil
	})
	return found
}
