package harness

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// DefaultTimeout bounds every wait of [T].
	DefaultTimeout = time.Minute
	// startTimeout allows for a machine that is busy compiling while a server starts.
	startTimeout = 5 * time.Minute

	firstPause   = 10 * time.Millisecond
	longestPause = 200 * time.Millisecond
)

// hopeless marks an error that no further waiting can cure.
type hopeless struct{ error }

// Poll calls check until it returns nil. After the timeout it returns check's last error.
func Poll(ctx context.Context, timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := check()
		if err == nil {
			return nil
		}
		if fatal, ok := errors.AsType[hopeless](err); ok {
			return fatal.error
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", timeout, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}
