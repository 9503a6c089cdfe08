package templates

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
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
	lineage := &lineage{engine: engine, trees: cache.NewExpiring()}
	for _, group := range controller.ByKind(entries) {
		spec := engine.SubjectSpec(group...)
		spec.Verbs, spec.RecordsEvents = []string{"get", "patch"}, true
		for _, e := range group {
			spec.WritesStatus = spec.WritesStatus || e.ManageStatus || e.HasStatus
		}
		r := &reconciler{owners: engine.Watches.Open(spec), Set: NewSet(engine, group, spec.Namespaces)}
		r.besideProjects = spec.Kind.SameKind(namespaceKind) && engine.Has(Role, engine.Definition)
		engine.Add(controller.Reconciler{Name: "template", Role: Role, Objects: r.owners, Fields: OwnerFields(group), Decide: r.decide})
		r.lineage, lineage.members = lineage, append(lineage.members, r)
	}
}

// OwnerFields are the fields of an owner that call for another pass. The status
// that we write is not among them, unless an expression reads it.
func OwnerFields(entries []*watches.Entry) []schema.Path {
	fields := []schema.Path{schema.Content}
	for _, key := range []string{"generation", "labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp"} {
		fields = append(fields, schema.NewPath("metadata", key))
	}
	for _, e := range entries {
		fields = append(fields, e.Reads...)
	}
	return fields
}

func (r *reconciler) decide(reader *decide.Reader, obj *unstructured.Unstructured) *decide.Decision {
	selected, manageStatus := false, false
	for _, e := range r.entries {
		if r.engine.Covers(e.Entry, obj) {
			selected, manageStatus = true, manageStatus || e.ManageStatus
		}
	}
	// The garbage collector deletes children, so deletion needs no render and no finalizer.
	if !selected || obj.GetDeletionTimestamp() != nil {
		return &decide.Decision{}
	}

	rendering, err := r.Render(reader, Owner{
		Watch: r.owners, Object: obj, Home: obj.GetNamespace(), ID: string(obj.GetUID()), RecordWatch: r.owners, Record: obj,
		besideProject: r.besideProjects && (obj.GetLabels()[wellknown.ProjectLabel] != "" || obj.GetAnnotations()[wellknown.ManagedAnnotation] != ""),
	})
	d := &decide.Decision{Again: rendering.Period, Report: &decide.Report{Watch: r.owners, Object: obj, EventsOnly: !manageStatus}}
	rendered := d.Fail(err)
	applied := rendering.Apply(d, func(*unstructured.Unstructured) bool { return true }, rendered)
	rendering.revokeAll(d, rendered)
	rendering.Prune(d, d.Add(nil, decide.Done(rendered), decide.Done(applied...)))

	if rendering.Status != nil {
		d.Report.Fields = rendering.Status
	}
	if manageStatus {
		rendering.awaitHealth(d)
		d.Report.Conditions = []metav1.Condition{{Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonApplied, Message: "All children are applied and healthy"}}
	}
	return d
}

func (r *Rendering) awaitHealth(d *decide.Decision) {
	healthy := func(child *unstructured.Unstructured) error {
		if awaited := health.Awaited(child); awaited != "" {
			return &decide.Problem{Reason: ReasonProgressing, Expected: true, Message: fmt.Sprintf("waiting for %s: %s", decide.Describe(child), awaited)}
		}
		return nil
	}
	for _, c := range r.children {
		if c.step != nil {
			d.Add(decide.Await{Of: c.step, Check: healthy}, decide.Done(c.step))
		}
	}
}
