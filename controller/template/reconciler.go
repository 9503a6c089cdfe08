package template

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Role is the controller.Reconciler.Role of whatever renders templates.
const Role = "children"

type reconciler struct {
	*Set
	owners *watch.Watch
	// besideProjects is set if the owners are Namespaces, and the install provisions projects too.
	besideProjects bool
}

// Add gives the engine a reconciler for each kind that has templates among entries.
func Add(engine *controller.Engine, entries []*watches.Entry) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *watches.Entry) bool { return !e.Renders })
	var all []*reconciler
	for _, group := range controller.ByKind(entries) {
		spec := engine.SubjectSpec(group...)
		spec.Verbs, spec.RecordsEvents = []string{"get", "patch"}, true
		for _, e := range group {
			spec.WritesStatus = spec.WritesStatus || e.ManageStatus || e.HasStatus
		}
		r := &reconciler{owners: engine.Watches.Open(spec), Set: NewSet(engine, group, spec.Namespaces)}
		r.besideProjects = spec.Kind.SameKind(schema.MustParseKind("Namespace")) && engine.Has(Role, engine.Definition)
		engine.Add(controller.Reconciler{Name: "template", Role: Role, Objects: r.owners, Fields: OwnerFields(group), Reconcile: r.reconcile})
		all = append(all, r)
	}
	linkLineages(all)
}

// OwnerFields are the fields of an owner that call for another pass. The status
// that we write is not among them, unless an expression reads it.
func OwnerFields(entries []*watches.Entry) []schema.Path {
	fields := []schema.Path{schema.Content}
	for _, key := range []string{"generation", "labels", "annotations", "finalizers", "deletionTimestamp"} {
		fields = append(fields, schema.NewPath("metadata", key))
	}
	for _, e := range entries {
		fields = append(fields, e.Reads...)
	}
	return fields
}

func (r *reconciler) reconcile(ctx context.Context, reader *mapping.Reader, obj *unstructured.Unstructured) (time.Duration, error) {
	selected, manageStatus := false, false
	for _, e := range r.entries {
		if r.engine.Covers(e.Entry, obj) {
			selected, manageStatus = true, manageStatus || e.ManageStatus
		}
	}
	// The garbage collector deletes children, so deletion needs no render and no finalizer.
	if !selected || obj.GetDeletionTimestamp() != nil {
		return 0, nil
	}

	rendering, err := r.converge(ctx, reader, Owner{
		Watch: r.owners, Object: obj, Home: obj.GetNamespace(), ID: string(obj.GetUID()), LedgerWatch: r.owners, Ledger: obj,
		besideProject: r.besideProjects && (obj.GetLabels()[wellknown.ProjectLabel] != "" || obj.GetAnnotations()[wellknown.ManagedAnnotation] != ""),
	})
	obj, period, status := rendering.owner.Ledger, rendering.Period, write.Status{Fields: rendering.Status}
	if controller.Transient(err) {
		return 0, err
	}

	switch {
	case err != nil && manageStatus:
		status.Conditions = []metav1.Condition{controller.NotReady(err)}
	case err != nil:
		r.engine.Writer.Event(obj, true, controller.NotReady(err).Reason, err.Error())
	case manageStatus:
		status.Conditions, status.Expected = []metav1.Condition{rendering.health()}, true
	}
	if status.Conditions == nil && rendering.Status == nil {
		return period, controller.Unsettled(err)
	}
	return period, controller.Gravest(controller.Unsettled(err), r.engine.Writer.SetStatus(ctx, r.owners, obj, status))
}

// converge applies, revokes and prunes. If the render fails, the Rendering is empty, and it only revokes.
func (r *reconciler) converge(ctx context.Context, reader *mapping.Reader, owner Owner) (*Rendering, error) {
	rendering, err := r.Render(ctx, reader, owner)
	if err != nil {
		rendering = &Rendering{set: r.Set, owner: owner, reader: reader}
		return rendering, controller.Gravest(err, rendering.revoke(ctx, !controller.Transient(err)))
	}
	err = rendering.Apply(ctx, func(*unstructured.Unstructured) bool { return true })
	revokeErr := rendering.revoke(ctx, false)
	if err == nil {
		err = rendering.Prune(ctx)
	}
	return rendering, controller.Gravest(err, revokeErr, rendering.Setback)
}

func (r *Rendering) health() metav1.Condition {
	for _, c := range r.children {
		if awaited := health.Awaited(c.applied); awaited != "" {
			return metav1.Condition{Type: write.Ready, Status: metav1.ConditionFalse, Reason: ReasonProgressing,
				Message: fmt.Sprintf("waiting for %s: %s", controller.Describe(c.desired), awaited)}
		}
	}
	return metav1.Condition{Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonApplied, Message: "All children are applied and healthy"}
}
