package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// maxOutage is how long a cache counts as synced without an open watch. It is long
	// enough that a busy server is not sent a new list for every few 429s.
	maxOutage = 10 * time.Second
	// minWatchDuration is how long a watch must stay open to count. The server may accept one and then send an error.
	minWatchDuration = time.Second
)

var (
	errNoWatch     = errors.New("no watch has been open")
	errThrottled   = errors.New("the API server answers 429 Too Many Requests")
	errEndsAtOnce  = errors.New("each watch ends at once")
	errWatchIsOver = errors.New("the last watch ended and was not renewed")
)

// An outageTimer reports an informer that has had no open watch for too long. client-go
// retries a watch that gets 429, a refused connection or a timeout for ever, and calls no
// error handler. So the timer is driven from the transport, which sees every attempt.
type outageTimer struct {
	limit time.Duration
	fail  func(error)

	mu    sync.Mutex  // guards the rest
	timer *time.Timer // nil unless there is an outage
	cause error
	// filled is set once the informer has begun a list or kept a watch open.
	filled bool
}

type outageKey struct{}

// withOutageTimer returns the context for the requests of one informer.
func withOutageTimer(ctx context.Context, limit time.Duration, fail func(error)) context.Context {
	return context.WithValue(ctx, outageKey{}, &outageTimer{limit: limit, fail: fail})
}

// start notes the latest cause, and starts the timer unless it is running.
func (o *outageTimer) start(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cause = cause; o.timer == nil {
		o.timer = time.AfterFunc(o.limit, o.expire)
	}
}

// stop ends an outage. With onlyIfEmpty it does not where there is a cache to go stale.
func (o *outageTimer) stop(onlyIfEmpty bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if onlyIfEmpty && o.filled {
		return
	}
	if o.filled = true; o.timer != nil {
		o.timer.Stop()
		o.timer = nil
	}
}

func (o *outageTimer) expire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fail(fmt.Errorf("%w for %s: %w", errNoWatch, o.limit, o.cause))
}

// outageTransport drives the timer in a request's context, if there is one.
type outageTransport struct{ next http.RoundTripper }

func (t outageTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	outage, timed := request.Context().Value(outageKey{}).(*outageTimer)
	if !timed {
		return t.next.RoundTrip(request)
	}
	if request.URL.Query().Get("watch") != "true" {
		outage.stop(true) // a first list may take long
		return t.next.RoundTrip(request)
	}
	response, err := t.next.RoundTrip(request)
	switch {
	case err != nil:
		outage.start(err)
	case response.StatusCode == http.StatusTooManyRequests:
		outage.start(errThrottled)
	case response.StatusCode == http.StatusOK:
		response.Body = &watchBody{ReadCloser: response.Body, outage: outage, proof: time.AfterFunc(minWatchDuration, func() { outage.stop(false) })}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t outageTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// A watchBody starts the timer when its watch ends.
type watchBody struct {
	io.ReadCloser
	outage *outageTimer
	proof  *time.Timer
	closed sync.Once
}

func (b *watchBody) Close() error {
	b.closed.Do(func() {
		if b.proof.Stop() {
			b.outage.start(errEndsAtOnce)
		} else {
			b.outage.start(errWatchIsOver)
		}
	})
	return b.ReadCloser.Close()
}
