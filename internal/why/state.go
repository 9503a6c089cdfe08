package why

import (
	"cmp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/action"
	"knockon.dev/knockon/internal/action/templates"
)

// States beside the reasons of Ready conditions.
const (
	stateExists   = "Exists"
	stateMissing  = "Missing"
	stateNoMatch  = "NoMatch"
	stateUnknown  = "Unknown"
	stateOverdue  = "Overdue"
	stateNotReady = "NotReady"
)

// A Status is how an object is doing.
type Status struct {
	// State is the reason of its Ready condition, or one of a few words of our own.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	Problem bool   `json:"problem"`
}

// status trusts the running operator first: only it can see a write refused.
func (v *vertex) status() Status {
	switch {
	case v.object != nil:
	case v.unread != "":
		return Status{stateUnknown, v.unread, true}
	case v.set:
		return Status{State: stateNoMatch}
	case v.overdue != "":
		return Status{stateMissing, "Knockon has yet to create it", true}
	default:
		return Status{State: stateMissing, Problem: v.awaited()}
	}

	ready := write.ConditionOf(v.object, write.Ready)
	current := ready.ObservedGeneration == 0 || ready.ObservedGeneration >= v.object.GetGeneration()
	switch awaited := health.Awaited(v.object); {
	case ready.Status == metav1.ConditionFalse && current:
		return Status{cmp.Or(ready.Reason, stateNotReady), ready.Message, true}
	case v.problem != nil && v.problem.Reason != templates.ReasonProgressing:
		return Status{v.problem.Reason, v.problem.Message, true}
	case v.overdue != "":
		return Status{stateOverdue, "Knockon has yet to " + v.overdue + " it", true}
	case awaited != "":
		return Status{stateNotReady, awaited, true}
	}
	return Status{State: cmp.Or(ready.Reason, stateExists), Message: v.lastAction}
}

// awaited tells a missing object that holds something up from one that is optional.
func (v *vertex) awaited() bool {
	for dependent := range v.dependents {
		if dependent.problem != nil && mentions(dependent.problem.Message, v.id.Key.Name) {
			return true
		}
	}
	return false
}

// explainActions notes what was last done to each object. Where several actions have acted, the last in the list is shown.
func (g *graph) explainActions(actions []action.Action) {
	for _, v := range g.vertices {
		for _, a := range actions {
			if v.object != nil {
				v.lastAction = cmp.Or(a.Explain(v.object), v.lastAction)
			}
		}
	}
}

func mentions(message, name string) bool {
	return slices.Contains(strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(" /:;,", r) }), name)
}

func verbOf(change write.Change) string {
	switch {
	case change.Before == nil:
		return "create"
	case change.After == nil:
		return "delete"
	}
	return "update"
}

// onlyWeCannotRead reports whether a pass failed for the user's lack of rights, which says nothing of the operator.
func onlyWeCannotRead(err error) bool {
	return watch.StateOf(err) == watch.Forbidden || apierrors.IsForbidden(err)
}
