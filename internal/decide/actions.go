package decide

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
)

// An Action is what a step does: one of the types in this file. Where an earlier step
// has written an action's object, the action starts from the result of that write.
type Action interface{ isAction() }

// Apply makes Live, which is nil if absent, into Desired. It sends nothing if nothing differs.
type Apply struct {
	Watch   *watch.Watch
	Live    *unstructured.Unstructured
	Desired write.Desired
	// NoWake spares the pass that the event of this update would bring. For an Exact object only.
	NoWake bool
}

// Patch sends a merge patch that applies only to the state of Live that was read.
type Patch struct {
	Watch *watch.Watch
	Live  *unstructured.Unstructured
	Patch map[string]any
}

// Delete removes Live, if it is not nil, and no successor of its name.
type Delete struct {
	Watch *watch.Watch
	Live  *unstructured.Unstructured
	// IfUnchanged deletes only the state of Live that was read.
	IfUnchanged bool
}

// Await fails with what Check finds lacking in the object that an earlier step left, which may be nil.
type Await struct {
	Of    *Step
	Check func(*unstructured.Unstructured) error
}

// Event tells the people who look after Object.
type Event struct {
	Object          *unstructured.Unstructured
	Warning         bool
	Reason, Message string
}

// Effect is anything else that the world would notice: a log line, a metric, a process. No prediction runs it.
type Effect func(context.Context) error

// failure is a problem that was found while deciding.
type failure struct{ err error }

func (Apply) isAction()   {}
func (Patch) isAction()   {}
func (Delete) isAction()  {}
func (Await) isAction()   {}
func (Event) isAction()   {}
func (Effect) isAction()  {}
func (failure) isAction() {}

// SetAnnotation returns the merge patch that sets an annotation, or removes it if value is empty.
func SetAnnotation(key, value string) map[string]any {
	annotations := map[string]any{key: value}
	if value == "" {
		annotations[key] = nil
	}
	return map[string]any{"metadata": map[string]any{"annotations": annotations}}
}

// Do returns the Effect of a function that cannot fail.
func Do(effect func()) Effect {
	return func(context.Context) error {
		effect()
		return nil
	}
}

// Log returns the Effect of one line in the log.
func Log(message string, keysAndValues ...any) Effect {
	return func(ctx context.Context) error {
		logr.FromContextOrDiscard(ctx).Info(message, keysAndValues...)
		return nil
	}
}
