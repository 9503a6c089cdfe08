package write

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"
)

// isStale reports whether the server rejected a write because our cache was behind.
func isStale(err error, change Change) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		change.Before != nil && apierrors.IsNotFound(err) && namesObject(err, change.Before) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
		slices.Contains(faultyFields(err), "metadata.uid")
}

// A cache catches up within moments. A write that is still stale after so many
// tries, over so long, has another cause, such as a namespace that is stuck in Terminating.
const (
	staleTries   = 6
	staleTimeout = 3 * time.Second
	// staleTTL outlasts the slowest retry.
	staleTTL = time.Minute
)

// staleWrites counts, for each object, the writes in a row that were rejected as stale.
type staleWrites struct{ byObject *cache.Expiring }

type staleRun struct {
	since time.Time
	tries int
}

// persists counts one more, and reports whether it is time to call that a failure.
func (s staleWrites) persists(object string) bool {
	stored, _ := s.byObject.Get(object)
	run, running := stored.(staleRun)
	if !running {
		run.since = time.Now()
	}
	run.tries++
	s.byObject.Set(object, run, staleTTL)
	return run.tries >= staleTries && time.Since(run.since) >= staleTimeout
}

// namesObject tells a missing object from a missing thing that it refers to, such as a binding's role.
func namesObject(err error, obj *unstructured.Unstructured) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return !ok || status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == "" || status.ErrStatus.Details.Name == obj.GetName()
}

func faultyFields(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Field != "" {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// A requestError is a failed request.
type requestError struct {
	action string
	cause  error
	// redact withholds the server's message, which may quote a value.
	redact bool
}

// redactIf has a requestError within err withhold the server's message, and returns err.
func redactIf(sensitive bool, err error) error {
	if failed, ok := errors.AsType[*requestError](err); ok && sensitive {
		failed.redact = true
	}
	return err
}

func (e *requestError) Unwrap() error { return e.cause }

func (e *requestError) Error() string {
	status, fromServer := errors.AsType[*apierrors.StatusError](e.cause)
	if apierrors.HasStatusCause(e.cause, corev1.NamespaceTerminatingCause) {
		return e.action + ": its namespace is Terminating, and takes no new objects; the namespace's conditions say what holds it"
	}
	if !e.redact || !fromServer {
		return fmt.Sprintf("%s: %v", e.action, e.cause)
	}
	text := fmt.Sprintf("%s: refused with status %d %s", e.action, status.ErrStatus.Code, status.ErrStatus.Reason)
	if fields := faultyFields(e.cause); len(fields) > 0 {
		for i, field := range fields {
			fields[i], _, _ = strings.Cut(field, "[") // a key may come from a value too
		}
		text += " at " + strings.Join(fields, ", ")
	}
	return text + "; the server's message is withheld, as it may quote a Secret"
}

// Reasons for a write that failed.
const (
	ReasonApplyFailed = "ApplyFailed"
	ReasonContested   = "Contested"
)

// ReasonOf returns the reason that a condition or an Event gives for the error of a write.
func ReasonOf(err error) string {
	if IsContested(err) {
		return ReasonContested
	}
	return ReasonApplyFailed
}

// Redact has the error of a request that may have held a Secret's values withhold the server's message, and returns it.
func Redact(err error) error { return redactIf(true, err) }
