package templates

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema/watches"
)

// Apply adds to d a step for each child that pick accepts, and returns those steps. One that fails holds back no other.
func (r *Rendering) Apply(d *decide.Decision, pick func(*unstructured.Unstructured) bool, after *decide.Step) []*decide.Step {
	if after.Doomed() {
		return nil
	}
	// Noted first, so that no child can exist whose kind a later process does not know of.
	if rendered, recorded := r.renderedKinds(), r.recordedKinds(); r.recording == nil && !recorded.IsSuperset(rendered) {
		r.recording = d.Add(r.recordKinds(rendered.Union(recorded)), decide.Done(after))
	}
	steps, ready := []*decide.Step{r.recording}, decide.Done(after, r.recording)
	for _, c := range r.children {
		if !pick(c.desired) {
			continue
		}
		switch action, err := r.apply(c); {
		case err == nil:
			c.step = d.Add(action, ready)
			steps = append(steps, c.step)
		case decide.NotReady(err).Reason == reasonRecursionLimit:
			d.Fail(err, ready) // which holds nothing back, so that a full tree can still be pruned
			d.AgainWithin(recountPeriod)
		default:
			steps = append(steps, d.Fail(err, ready))
		}
	}
	return steps
}

// StepOf returns the step that writes the child of obj's kind and name, or nil.
func (r *Rendering) StepOf(obj *unstructured.Unstructured) *decide.Step {
	if c := r.byID[decide.IDOf(obj)]; c != nil {
		return c.step
	}
	return nil
}

func (r *Rendering) apply(c *child) (decide.Action, error) {
	namespace, name := c.desired.GetNamespace(), c.desired.GetName()
	live, err := r.reader.Get(c.watch, namespace, name, decide.Child.Following())
	if live == nil && err == nil {
		if err := r.set.lineage.admit(r.reader, r.set, r.owner.Object, c); err != nil {
			return nil, err
		}
		// The cache holds only labelled objects: no stranger's, nor ours once its label is stripped.
		live, err = r.reader.Live(c.watch, namespace, name)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", decide.Describe(c.desired), err)
	}
	if live != nil && !r.mayWrite(live) {
		return nil, &decide.Problem{Reason: reasonConflict, Retry: true, Message: fmt.Sprintf(
			"%s belongs to somebody else; delete it, rename the child, or, if nothing controls it, annotate it %s=%s",
			decide.Describe(live), wellknown.AdoptAnnotation, r.owner.Object.GetName())}
	}

	desired := write.Desired{Object: c.desired.DeepCopy(), Sensitive: c.sensitive}
	if watches.IsBinding(c.watch.Kind()) && c.desired.Object["subjects"] == nil &&
		slices.ContainsFunc(r.grants(false), func(g watches.Grant) bool { return g.SubjectsKnown && !g.Off && g.MayBe(c.desired) }) {
		desired.EmptyLists = []string{"subjects"} // which the template states, as an empty optional
	}
	labels := map[string]string{wellknown.InstallLabel: r.set.engine.Name, wellknown.OwnerLabel: r.owner.ID}
	maps.Copy(labels, r.owner.Labels)
	for key, value := range labels {
		if err := unstructured.SetNestedField(desired.Object.Object, value, "metadata", "labels", key); err != nil {
			return nil, decide.Problemf(decide.ReasonRenderFailed, "%s: metadata.labels must be a map", decide.Describe(c.desired))
		}
	}
	if r.owner.Outlives == nil || !r.owner.Outlives(c.desired) {
		desired.Owner = &write.Owner{Watch: r.owner.Watch, Object: r.owner.Object, Controller: true}
	}
	return decide.Apply{Watch: c.watch, Live: live, Desired: desired}, nil
}

// mayWrite reports whether live is this owner's child, or is offered to it.
func (r *Rendering) mayWrite(live *unstructured.Unstructured) bool {
	owner, labels := r.owner.Object, live.GetLabels()
	if by := metav1.GetControllerOfNoCopy(live); by != nil {
		// Where the ID is not the UID, an owner of the same name is this one, created again.
		return by.UID == owner.GetUID() || r.set.Made(r.owner, live) && by.Kind == owner.GetKind() && by.Name == owner.GetName()
	}
	switch {
	case r.set.Made(r.owner, live),
		live.GetAnnotations()[wellknown.AdoptAnnotation] == owner.GetName(),
		slices.ContainsFunc(live.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == owner.GetUID() }):
		return true
	case labels[wellknown.OwnerLabel] != "" && labels[wellknown.OwnerLabel] != r.owner.ID:
		return false
	}
	// A child with no owner reference is known, without its labels, only by having been applied by us.
	return r.owner.Outlives != nil && write.AppliedBy(r.set.engine.Name, live)
}
