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
	engine      *controller.Engine
	writer      *write.Client
	extras      *template.Set
	ledger      *ledger
	parsed      parsedQuotas
	waits       waits
	roleChecker roleChecker
}

// Add gives the engine the reconcilers for definitions and for quotas.
func Add(engine *controller.Engine, options Options) {
	r := &reconciler{Options: options, engine: engine, writer: engine.Writer, kinds: openKinds(engine, options), ledger: newLedger(engine.Metrics)}
	r.parsed.layout, r.parsed.paths = options.Layout, options.Layout.LimitsPaths()
	r.extras = template.NewSet(engine, options.Templates, engine.Namespaces)
	r.roleChecker.watches, r.roleChecker.answers = engine.Watches, map[string]roleAnswer{}
	loop := engine.Add(controller.Reconciler{
		Name: "project", Role: template.Role, Objects: r.definitions, Fields: template.OwnerFields(options.Templates),
		Reconcile: r.reconcile, Forget: func(key types.NamespacedName) { r.forget(key.Name) }, Cleanup: r.cleanup(),
	})
	r.waits.wake = func(project string) { loop.WakeAfter(types.NamespacedName{Name: project}, 0) }
	addQuotaReconciler(r)
}

func (r *reconciler) forget(project string) {
	r.ledger.leave(project)
	r.waits.end(project)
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
	// switching is set while the limits in force are those of a quota that the definition named before.
	switching bool
	// pending is a wait for kube-controller-manager, and pendingLasts says that it is time to report it.
	pending      error
	pendingLasts bool
	// withheld keeps new users out, though nothing has failed. Blocked is a failure that will keep them out for some time.
	withheld, blocked bool
	// setback is a problem that holds nothing else back.
	setback error
	again   time.Duration
}

func (p *pass) repeatWithin(period time.Duration) {
	if period > 0 && (p.again == 0 || period < p.again) {
		p.again = period
	}
}

func (r *reconciler) reconcile(ctx context.Context, reader *mapping.Reader, definition *unstructured.Unstructured) (time.Duration, error) {
	p := &pass{reconciler: r, reader: reader, name: definition.GetName(), definition: definition, spec: r.Layout.readDefinition(definition)}
	if definition.GetNamespace() != "" {
		// Whoever may write in one namespace must not get to grant access to another.
		return 0, p.report(ctx, controller.Problemf(reasonInvalidSpec, "%s is namespaced, and a definition kind must be cluster-scoped", definition.GetKind()))
	}
	if definition.GetDeletionTimestamp() != nil {
		defer r.forget(p.name)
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
	if p.limits.pending && p.pendingLasts && p.limits.err == nil {
		p.limits.err = p.pending
	}
	r.ledger.noteLimits(p.name, p.limits)
	if controller.Transient(outcome) {
		return 0, outcome
	}
	if p.pending == nil {
		r.waits.end(p.name)
	}
	outcome, report := p.withPending(outcome)
	if !report {
		return p.again, nil
	}
	r.ledger.noteReady(p.name, outcome)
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
	p.pendingLasts = p.pending != nil && (p.writer.Previews() || p.waits.lasts(p.name))
	p.blocked = unmet != nil && !controller.Transient(unmet) || p.withheld && p.pendingLasts

	mayAdd := unmet == nil && !p.withheld
	accessErr := p.applyAccess(ctx, mayAdd)
	// Beside a foreign Group the users are bound directly, so access is complete.
	bound := (accessErr == nil || controller.NotReady(accessErr).Reason == reasonGroupConflict) && !p.accessIsImminent()
	errs := []error{unmet, accessErr, p.applyDeletionPolicy(ctx, bound)}
	if mayAdd && bound {
		errs = append(errs, p.removeSuperseded(ctx))
	}
	if p.rendering != nil {
		errs = append(errs, p.rendering.Setback)
	}
	return controller.Gravest(append(errs, p.setback)...)
}

// prepare does all that must hold before anybody is given access.
func (p *pass) prepare(ctx context.Context) error {
	want := p.readWantedLimits(ctx)
	if err := controller.Gravest(p.applyNamespace(ctx, want), p.adopt(ctx)); err != nil {
		p.limits.err = err
		return err
	}
	return controller.Gravest(p.applyLimits(ctx, want), p.applyExtras(ctx), p.awaitDependencies(ctx))
}

// accessIsImminent reports whether access waits only for an enforcement that should come within moments.
func (p *pass) accessIsImminent() bool { return p.withheld && p.pending != nil && !p.pendingLasts }

// removeSuperseded prunes, and deletes what the project replaces once all that takes its place is in force.
func (p *pass) removeSuperseded(ctx context.Context) error {
	pruneErr, roleErr := p.rendering.Prune(ctx), p.requireRoles(ctx)
	if roleErr != nil || p.pending != nil || p.limits.err != nil {
		return controller.Gravest(pruneErr, roleErr)
	}
	return controller.Gravest(pruneErr, p.removeReplaced(ctx))
}

func (p *pass) report(ctx context.Context, outcome error) error {
	ready := metav1.Condition{Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonProvisioned, Message: "The namespace, its limits and its access are in place"}
	if outcome != nil {
		ready = controller.NotReady(outcome)
	}
	status := write.Status{Conditions: []metav1.Condition{ready}, Retire: ansibleConditions, Expected: p.spec.suspended || ready.Reason == reasonQuotaPending}
	p.noteOtherQuotas(ctx, &status)
	if p.rendering != nil && p.rendering.Status != nil {
		status.Fields = p.rendering.Status
	}
	return p.writer.SetStatus(ctx, p.definitions, p.definition, status)
}
