package decide

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// Reasons that reconcilers share.
const (
	// ReasonDependencyNotReady is a dependency that is missing or lacks its condition.
	ReasonDependencyNotReady = "DependencyNotReady"
	// ReasonKindUnavailable is a kind that is missing, forbidden, failing or without the fields read.
	ReasonKindUnavailable = "KindUnavailable"
	// ReasonRenderFailed is an expression or template that could not be evaluated.
	ReasonRenderFailed = "RenderFailed"
	// ReasonApplyFailed is a write that the API server rejected. It is retried.
	ReasonApplyFailed = write.ReasonApplyFailed
	// ReasonContested is an object that another writer keeps changing back.
	ReasonContested = write.ReasonContested
)

// A Problem is why an object is not Ready.
type Problem struct {
	Reason string
	// Message names the object, the field and the fix.
	Message string
	// Retry is set when no event would announce the fix.
	Retry bool
	// Expected is set for a wait that is no cause for a Warning.
	Expected bool
	// Brief is set for a wait that should end within moments. The status stays as it is meanwhile.
	Brief bool
}

// Problemf returns a Problem that only a change to some input can fix.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// As lets errors.As find a Problem as the released type controller.Problem, which this package cannot import.
func (p *Problem) As(target any) bool {
	into, problem := reflect.ValueOf(target).Elem(), reflect.ValueOf(p)
	if !problem.CanConvert(into.Type()) {
		return false
	}
	into.Set(problem.Convert(into.Type()))
	return true
}

// Transient reports whether err comes from a cache that is behind or filling. It is retried, and belongs in no condition.
func Transient(err error) bool {
	return errors.Is(err, write.ErrStale) || watch.StateOf(err) == watch.Pending
}

// IsBrief reports whether err is a Brief Problem.
func IsBrief(err error) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Brief
}

// Lasting reports whether err is one that will not pass by itself within moments.
func Lasting(err error) bool { return err != nil && !Transient(err) && !IsBrief(err) }

// NotReady is the Ready condition that reports err.
func NotReady(err error) metav1.Condition {
	condition := metav1.Condition{Type: write.Ready, Status: metav1.ConditionFalse, Reason: write.ReasonOf(err), Message: err.Error()}
	if problem, ok := errors.AsType[*Problem](err); ok {
		condition.Reason = problem.Reason
	} else if watch.StateOf(err) != "" {
		condition.Reason = ReasonKindUnavailable
	}
	return condition
}

// IfRetryable returns err, or nil if it is a Problem that another try would not fix.
func IfRetryable(err error) error {
	if problem, ok := errors.AsType[*Problem](err); ok && !problem.Retry {
		return nil
	}
	return err
}

// MostSevere picks the error to report, and of equals the first. Whatever needs a retry outranks what does not.
func MostSevere(errs ...error) error {
	var worst error
	for _, err := range errs {
		if err != nil && (worst == nil || severity(err) > severity(worst)) {
			worst = err
		}
	}
	return worst
}

func severity(err error) int {
	problem, _ := errors.AsType[*Problem](err)
	switch {
	case errors.Is(err, write.ErrStale):
		return 4
	case watch.StateOf(err) == watch.Pending:
		return 3
	case write.IsContested(err):
		return 2
	case problem != nil && problem.Expected:
		return 0
	case watch.StateOf(err) != "" || IfRetryable(err) == nil:
		return 1
	}
	return 5
}
