package project

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
)

// countingPoll is how often to ask whether a new ResourceQuota is in force. The cache holds no status.
const countingPoll = 500 * time.Millisecond

// removeReplaced deletes the objects in spec.replaces. Ours have been written by now.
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
		if w == p.resourceQuotas {
			if inForce, err := p.quotaInForce(ctx); err != nil {
				return err
			} else if !inForce {
				p.again = countingPoll
				continue
			}
		}
		if err := p.writer.Delete(ctx, w, old); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) isOwnChild(obj *unstructured.Unstructured) bool {
	owner := p.extrasOwner()
	return owner.Reserved(obj) || p.extras.Made(owner, obj)
}

// quotaInForce reports whether admission enforces our ResourceQuota, which it
// does only for the limits that the quota controller has copied into its status.
func (p *pass) quotaInForce(ctx context.Context) (bool, error) {
	if p.writer.Previews() {
		return true, nil
	}
	ours, err := p.resourceQuotas.Live(ctx, p.name, limitsName)
	if err != nil || ours == nil {
		return err == nil, err
	}
	wanted, _, _ := unstructured.NestedMap(ours.Object, "spec", "hard")
	enforced, _, _ := unstructured.NestedMap(ours.Object, "status", "hard")
	return slices.Equal(sortedKeys(wanted), sortedKeys(enforced)), nil
}
