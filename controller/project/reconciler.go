package project

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/template"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/mapping"
)

// ansibleConditions are what an Ansible operator leaves behind on the objects that it served.
var ansibleConditions = []string{"Running", "Successful", "Failure"}

type reconciler struct {
	Options
	kinds
	engine *controller.Engine
	writer *write.Client
	extras *template.Set
	ledger *ledger
	parsed parsedQuotas
}

// Add gives the engine the reconcilers for definitions and for quotas.
func Add(engine *controller.Engine, options Options) {
	r := &reconciler{Options: options, engine: engine, writer: engine.Writer, kinds: openKinds(engine, options), ledger: newLedger(engine.Metrics)}
	r.parsed.layout, r.parsed.paths = options.Layout, options.Layout.LimitsPaths()
	r.extras = template.NewSet(engine, options.Templates, engine.Namespaces)
	engine.Add(controller.Reconciler{
		Name: "project", Role: template.Role, Objects: r.definitions, Fields: template.OwnerFields(options.Templates),
		Reconcile: r.reconcile, Forget: func(key types.NamespacedName) { r.ledger.leave(key.Name) },
	})
	addQuotaReconciler(r)
}

// A pass is one reconcile of one project.
type pass struct {
	*reconciler
	reader     *mapping.Reader
	name       string
	definition *unstructured.Unstructured
	spec       spec

	// namespace is nil while it does not exist; ours says that we may write in it.
	namespace *unstructured.Unstructured
	ours      bool
	// previous is the namespace's record as the pass found it.
	previous namespaceRecord
	// rendering is nil unless the templates rendered.
	rendering *template.Rendering

	limits limitsOutcome
	again  time.Duration
}

func (r *reconciler) reconcile(ctx context.Context, reader *mapping.Reader, definition *unstructured.Unstructured) (time.Duration, error) {
	p := &pass{reconciler: r, reader: reader, name: definition.GetName(), definition: definition, spec: r.Layout.readDefinition(definition)}
	if definition.GetNamespace() != "" {
		// Whoever may write in one namespace must not get to grant access to another.
		return 0, p.report(ctx, controller.Problemf(reasonInvalidSpec, "%s is namespaced, and a definition kind must be cluster-scoped", definition.GetKind()))
	}
	if definition.GetDeletionTimestamp() != nil {
		defer r.ledger.leave(p.name)
		return 0, p.finalize(ctx)
	}

	// Joined before the quota is read, so the quota cannot be Ready without this project.
	r.ledger.join(p.name, p.spec.quotaName)
	var outcome error
	if p.spec.suspended {
		outcome = controller.Problemf(reasonSuspended, "%s is true; set it to false to resume", r.Layout.decoder(definition).path(inDefinition+"suspend"))
		p.limits.err = outcome
	} else {
		outcome = p.converge(ctx)
	}
	r.ledger.note(p.name, p.limits, outcome)
	if controller.Transient(outcome) {
		return 0, outcome
	}
	return p.again, controller.Gravest(controller.Unsettled(outcome), p.report(ctx, outcome))
}

// converge is the order of a project: limits before access, and revoking whatever else fails.
func (p *pass) converge(ctx context.Context) error {
	unmet := p.readNamespace(ctx)
	if unmet == nil {
		unmet = p.prepare(ctx)
	} else if p.limits.err = unmet; controller.Transient(unmet) {
		return unmet
	}
	accessErr := p.applyAccess(ctx, unmet == nil)
	// Beside a foreign Group the users are bound directly, so access is complete.
	bound := accessErr == nil || controller.NotReady(accessErr).Reason == reasonGroupConflict
	outcome := controller.Gravest(unmet, accessErr, p.applyDeletionPolicy(ctx, bound))
	if unmet == nil && bound {
		outcome = controller.Gravest(outcome, p.rendering.Prune(ctx), p.removeReplaced(ctx))
	}
	return outcome
}

// prepare does all that must hold before anybody is given access.
func (p *pass) prepare(ctx context.Context) error {
	if err := controller.Gravest(p.applyNamespace(ctx), p.adopt(ctx)); err != nil {
		p.limits.err = err
		return err
	}
	p.limits = p.applyLimits(ctx)
	return controller.Gravest(p.limits.err, p.applyExtras(ctx), p.awaitDependencies(ctx))
}

func (p *pass) report(ctx context.Context, outcome error) error {
	ready := metav1.Condition{Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonProvisioned, Message: "The namespace, its limits and its access are in place"}
	if outcome != nil {
		ready = controller.NotReady(outcome)
	}
	status := write.Status{Conditions: []metav1.Condition{ready}, Retire: ansibleConditions, Expected: p.spec.suspended}
	p.noteOtherQuotas(ctx, &status)
	if p.rendering != nil && p.rendering.Status != nil {
		status.Fields = p.rendering.Status
	}
	return p.writer.SetStatus(ctx, p.definitions, p.definition, status)
}
