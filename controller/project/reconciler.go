package project

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/decide"
)

// ansibleConditions are what an Ansible operator leaves behind on the objects that it served.
var ansibleConditions = []string{"Running", "Successful", "Failure"}

type reconciler struct {
	Options
	kinds
	engine      *controller.Engine
	extras      *templates.Set
	states      *projectStates
	parsed      parsedQuotas
	waits       waits
	roleChecker roleChecker
}

// Add gives the engine the reconcilers for definitions and for quotas.
func Add(engine *controller.Engine, options Options) { add(engine, options) }

func add(engine *controller.Engine, options Options) *reconciler {
	r := &reconciler{Options: options, engine: engine, kinds: openKinds(engine, options), states: newProjectStates(engine.Metrics)}
	r.parsed.layout, r.parsed.paths = options.Layout, options.Layout.LimitsPaths()
	r.extras = templates.NewSet(engine, options.Templates, engine.Namespaces)
	r.roleChecker.answers = map[string]roleAnswer{}
	loop := engine.Add(controller.Reconciler{
		Name: "project", Role: templates.Role, Objects: r.definitions, Fields: templates.OwnerFields(options.Templates),
		Decide: r.decide, Forget: func(key types.NamespacedName) { r.forget(key.Name) }, Cleanup: r.cleanup(),
	})
	r.waits.wake = func(project string) { loop.WakeAfter(types.NamespacedName{Name: project}, 0) }
	addQuotaReconciler(r)
	return r
}

func (r *reconciler) forget(project string) {
	r.states.leave(project)
	r.waits.end(project)
}

// A pass makes the Decision for one project. Its methods that return steps add them to that Decision, and write nothing.
type pass struct {
	*reconciler
	*decide.Decision
	reader     *decide.Reader
	name       string
	definition *unstructured.Unstructured
	spec       spec
	found

	// finalizers are those that the definition has once finalizersSet, the last step to change them, has run.
	finalizers    []string
	finalizersSet *decide.Step
	// rendering has no children unless the templates rendered.
	rendering *templates.Rendering
}

func (r *reconciler) decide(reader *decide.Reader, definition *unstructured.Unstructured) *decide.Decision {
	p := &pass{
		reconciler: r, reader: reader, name: definition.GetName(), definition: definition,
		spec: r.Layout.readDefinition(definition), finalizers: definition.GetFinalizers(),
		Decision: &decide.Decision{Report: &decide.Report{Watch: r.definitions, Object: definition, Status: write.Status{Retire: ansibleConditions}}},
	}
	p.recordQuota()
	switch {
	case definition.GetNamespace() != "":
		// Whoever may write in one namespace must not get to grant access to another.
		p.Fail(decide.Problemf(reasonInvalidSpec, "%s is namespaced, and a definition kind must be cluster-scoped", definition.GetKind()))
	case definition.GetDeletionTimestamp() != nil:
		p.finalize()
		p.Remember(func(*decide.Outcome) { r.forget(p.name) })
	default:
		// Joined before the quota is read, so the quota cannot be Ready without this project.
		r.states.join(p.name, p.spec.quotaName)
		p.provision()
		p.Remember(func(o *decide.Outcome) { r.states.noteReady(p.name, o.Problem) })
	}
	return p.Decision
}

// provision is the order of a project: limits before access, and revoking whatever else fails.
func (p *pass) provision() {
	if p.spec.suspended {
		message := p.Layout.decoder(p.definition).path(inDefinition+"suspend") + " is true; set it to false to resume"
		p.trackLimits(edition{}, nil, p.Fail(&decide.Problem{Reason: reasonSuspended, Message: message, Expected: true}))
		return
	}
	if p.gather(); decide.Transient(p.namespaceErr) {
		p.Fail(p.namespaceErr)
		return
	}
	want := p.readWantedLimits()

	adopted := p.adopt()
	namespace := p.applyNamespace(want)
	prepared := append([]*decide.Step{namespace}, adopted...)
	inPlace := p.Add(nil, decide.Done(prepared...))
	limits := p.applyLimits(want, inPlace)
	extras := p.applyExtras(inPlace)
	prerequisites := slices.Concat(prepared, limits.beforeAccess, extras, p.awaitDependencies(inPlace))

	ready := p.Add(nil, decide.Done(prerequisites...))
	access := p.applyAccess(ready, prerequisites)
	p.applyDeletionPolicy(namespace, access, prerequisites)
	p.removeSuperseded(p.Add(nil, decide.Done(ready), decide.NotFailed(access.steps...)), limits)

	p.trackLimits(want.edition, limits.enforced, append(prepared, limits.written...)...)
	p.timeWaits(append(extras, limits.enforced))
	p.Report.Conditions = append([]metav1.Condition{{
		Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonProvisioned, Message: "The namespace, its limits and its access are in place",
	}}, p.Report.Conditions...)
}
