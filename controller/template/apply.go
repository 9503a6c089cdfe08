package template

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
)

// Apply writes the children that pick accepts. One that fails holds back no other.
func (r *Rendering) Apply(ctx context.Context, pick func(*unstructured.Unstructured) bool) error {
	// Noted first, so that no child can exist whose kind a later process does not know of.
	if rendered, recorded := r.renderedKinds(), r.recordedKinds(); !recorded.IsSuperset(rendered) {
		if err := r.recordKinds(ctx, rendered.Union(recorded)); err != nil {
			return err
		}
	}
	growth := growth{Rendering: r}
	defer growth.end()
	var errs []error
	for _, c := range r.children {
		if pick(c.desired) {
			errs = append(errs, r.apply(ctx, c, &growth))
		}
	}
	return controller.Gravest(errs...)
}

func (r *Rendering) apply(ctx context.Context, c *child, growth *growth) error {
	namespace, name := c.desired.GetNamespace(), c.desired.GetName()
	live, err := r.reader.Get(ctx, c.watch, namespace, name)
	if live == nil && err == nil {
		if allowed, err := growth.admit(ctx, c); !allowed {
			return err
		}
		// The cache holds only labelled objects: no stranger's, nor ours once its label is stripped.
		live, err = c.watch.Live(ctx, namespace, name)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", controller.Describe(c.desired), err)
	}
	if live != nil && !r.mayWrite(live) {
		return &controller.Problem{Reason: reasonConflict, Retry: true, Message: fmt.Sprintf(
			"%s belongs to somebody else; delete it, rename the child, or, if nothing controls it, annotate it %s=%s",
			controller.Describe(live), wellknown.AdoptAnnotation, r.owner.Object.GetName())}
	}

	desired := write.Desired{Object: c.desired.DeepCopy(), Sensitive: c.sensitive}
	labels := map[string]string{wellknown.InstallLabel: r.set.engine.Name, wellknown.OwnerLabel: r.owner.ID}
	maps.Copy(labels, r.owner.Labels)
	for key, value := range labels {
		if err := unstructured.SetNestedField(desired.Object.Object, value, "metadata", "labels", key); err != nil {
			return controller.Problemf(controller.ReasonRenderFailed, "%s: metadata.labels must be a map", controller.Describe(c.desired))
		}
	}
	if r.owner.Outlives == nil || !r.owner.Outlives(c.desired) {
		desired.Owner = &write.Owner{Watch: r.owner.Watch, Object: r.owner.Object, Controller: true}
	}
	c.applied, err = r.set.engine.Writer.Apply(ctx, c.watch, live, desired)
	if c.applied == nil {
		return err
	}
	return r.tolerateContest(err)
}

// tolerateContest turns a contest into the Setback, and returns any other error.
func (r *Rendering) tolerateContest(err error) error {
	if !write.IsContested(err) {
		return err
	}
	r.Setback = controller.Gravest(r.Setback, err)
	return nil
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
