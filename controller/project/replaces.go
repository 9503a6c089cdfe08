package project

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
)

// removeReplaced deletes the objects in spec.replaces. Ours are in force by now.
func (p *pass) removeReplaced(ctx context.Context) error {
	watches := map[string]*watch.Watch{"ResourceQuota": p.resourceQuotas, "LimitRange": p.limitRanges, "RoleBinding": p.roleBindings}
	for _, r := range p.spec.replaces {
		w := watches[r.Kind]
		objects, err := p.inNamespace(ctx, w)
		if err != nil {
			return err
		}
		old := named(objects, r.Name)
		if old == nil || p.isOwnChild(old) {
			continue
		}
		if err := p.tolerateContest(old, p.writer.Delete(ctx, w, old)); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) isOwnChild(obj *unstructured.Unstructured) bool {
	owner := p.extrasOwner()
	return owner.Reserved(obj) || p.extras.Made(owner, obj)
}
