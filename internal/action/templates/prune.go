package templates

import (
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
)

// maxPruneFailures ends a search early, as each kind that has left the templates costs requests.
const maxPruneFailures = 3

// Prune adds to d the deletion of the owner's children that were not rendered. It comes after Apply and Revoke.
func (r *Rendering) Prune(d *decide.Decision, after *decide.Step) {
	if after.Doomed() {
		return
	}
	ready := decide.Done(after)
	places, err := r.places(func(apischema.GroupKind) bool { return true })
	if d.Fail(err, ready) != nil {
		return
	}
	remaining, failures := r.renderedKinds(), 0
	deletions := slices.Concat(slices.Collect(maps.Values(r.revoking))...)
	for _, at := range places {
		if at.watch == nil && failures >= maxPruneFailures {
			remaining.Insert(at.String())
			continue
		}
		w, leftOver, err := r.leftOverIn(at)
		if err != nil {
			remaining.Insert(at.String())
			d.Fail(pruneFailed(at.kind.GroupKind(), err), ready)
			failures++
		}
		for _, obj := range leftOver {
			deletions = append(deletions, prune(d, w, obj, ready))
		}
	}

	recorded := r.recordedKinds()
	if r.recording != nil {
		recorded = recorded.Union(r.renderedKinds())
	}
	if !remaining.Equal(recorded) {
		d.Add(r.recordKinds(remaining), ready, decide.NotFailed(deletions...))
	}
}

func prune(d *decide.Decision, w *watch.Watch, obj *unstructured.Unstructured, needs ...decide.Need) *decide.Step {
	step := d.Add(decide.Delete{Watch: w, Live: obj}, needs...)
	step.Explain = func(err error) error { return pruneFailed(obj.GroupVersionKind().GroupKind(), err) }
	return step
}

func pruneFailed(kind apischema.GroupKind, err error) error {
	if decide.Transient(err) || write.IsContested(err) {
		return err
	}
	message := fmt.Sprintf("pruning children of kind %s: %v", kind, err)
	if watch.StateOf(err) == watch.Forbidden || apierrors.IsForbidden(err) {
		message += "; `knockon manifests --prune-kind " + kind.String() + "` prints the rights that it takes"
	}
	return &decide.Problem{Reason: reasonPruneFailed, Retry: true, Message: message}
}

func (r *Rendering) leftOverIn(at place) (*watch.Watch, []*unstructured.Unstructured, error) {
	w, found, err := r.childrenIn(at)
	found = slices.DeleteFunc(found, func(obj *unstructured.Unstructured) bool {
		return !r.isLeftOver(obj) || r.revoking[decide.IDOf(obj)] != nil
	})
	if len(found) == 0 {
		return w, nil, err
	}
	for _, input := range r.inputs {
		if err := r.reader.Confirm(input); err != nil {
			return w, nil, err
		}
	}
	return w, found, nil
}

func (r *Rendering) isLeftOver(obj *unstructured.Unstructured) bool {
	return r.byID[decide.IDOf(obj)] == nil && obj.GetDeletionTimestamp() == nil && r.made(obj)
}

// made does not go by labels alone: people copy them along with a child,
// and so do controllers, as from a Service to its Endpoints.
func (r *Rendering) made(obj *unstructured.Unstructured) bool {
	return r.mayWrite(obj) && write.AppliedBy(r.set.engine.Name, obj)
}
