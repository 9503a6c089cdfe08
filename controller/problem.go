package controller

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// Reasons that projects and templates share.
const (
	// ReasonDependencyNotReady is a dependency that is missing or lacks its condition.
	ReasonDependencyNotReady = "DependencyNotReady"
	// ReasonKindUnavailable is a kind that is missing, forbidden, failing or without the fields read.
	ReasonKindUnavailable = "KindUnavailable"
	// ReasonApplyFailed is a write that the API server refused. It is retried.
	ReasonApplyFailed = write.ReasonApplyFailed
	// ReasonContested is an object that another writer keeps changing back.
	ReasonContested = write.ReasonContested
)

// A Problem is why an object is not Ready.
type Problem struct {
	Reason string
	// Message names the object, the field and the cure.
	Message string
	// Retry is set when no event would announce the cure.
	Retry bool
}

// Problemf returns a Problem that only a change to some input can cure.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// Transient reports whether err will pass by itself in a moment, and so belongs in no condition.
func Transient(err error) bool {
	return errors.Is(err, write.ErrStale) || watch.StateOf(err) == watch.Pending
}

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

// Unsettled returns err, or nil if it is a Problem that another try would not cure.
func Unsettled(err error) error {
	if problem, ok := errors.AsType[*Problem](err); ok && !problem.Retry {
		return nil
	}
	return err
}

// Gravest picks, of the errors of one pass, the one to report: a failure before
// anything transient, that before a contest, and that before a wait. So whatever needs a retry gets it.
func Gravest(errs ...error) error {
	rank := func(err error) int {
		switch {
		case err == nil:
			return 0
		case errors.Is(err, write.ErrStale):
			return 4
		case watch.StateOf(err) == watch.Pending:
			return 3
		case write.IsContested(err):
			return 2
		case watch.StateOf(err) != "" || Unsettled(err) == nil:
			return 1
		}
		return 5
	}
	var gravest error
	for _, err := range errs {
		if rank(err) > rank(gravest) {
			gravest = err
		}
	}
	return gravest
}
