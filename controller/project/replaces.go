package project

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
)

// removeSuperseded prunes once access is complete, and deletes the objects in spec.replaces once all that takes their place is in force.
func (p *pass) removeSuperseded(bound *decide.Step, limits limitSteps) {
	var replacing *decide.Step
	if !bound.Doomed() {
		p.rendering.Prune(p.Decision, bound)
		hasRoles := p.Fail(p.requireRoles(), decide.Done(bound))
		replacing = p.Add(nil, decide.Done(bound, hasRoles, limits.enforced), decide.Uncontested(limits.written...))
	}
	kinds := map[string]struct {
		watch *watch.Watch
		live  listed
	}{"ResourceQuota": {p.resourceQuotas, p.liveQuotas}, "LimitRange": {p.limitRanges, p.liveRanges}, "RoleBinding": {p.roleBindings, p.liveBindings}}

	var going []string
	for _, r := range p.spec.replaces {
		old := kinds[r.Kind].live.named(r.Name)
		if replacing == nil || old == nil || p.isOwnChild(old) {
			continue
		}
		if step := p.Add(decide.Delete{Watch: kinds[r.Kind].watch, Live: old}, decide.Done(replacing)); r.Kind == "ResourceQuota" && !step.Doomed() && old.GetFinalizers() == nil {
			going = append(going, r.Name)
		}
	}
	p.noteOtherQuotas(going)
}

func (p *pass) isOwnChild(obj *unstructured.Unstructured) bool {
	owner := p.extrasOwner()
	return owner.Reserved(obj) || p.extras.Made(owner, obj)
}
