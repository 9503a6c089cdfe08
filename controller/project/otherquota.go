package project

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/write"
)

// otherQuota is the type of the condition that names other ResourceQuotas in the namespace.
const otherQuota = "OtherQuota"

// noteOtherQuotas sets or retires that condition. It leaves it be where the pass cannot tell.
func (p *pass) noteOtherQuotas(ctx context.Context, status *write.Status) {
	if !p.ours {
		return
	}
	resourceQuotas, err := p.inNamespace(ctx, p.resourceQuotas)
	if err != nil {
		return
	}
	var others []string
	for _, obj := range resourceQuotas {
		if obj.GetName() != limitsName {
			others = append(others, obj.GetName())
		}
	}
	if len(others) == 0 {
		status.Retire = append(slices.Clip(status.Retire), otherQuota)
		return
	}
	status.Conditions = append(status.Conditions, metav1.Condition{
		Type: otherQuota, Status: metav1.ConditionTrue, Reason: "LowerLimitWins",
		Message: fmt.Sprintf("ResourceQuota %s also limits this namespace, and the lower limit wins; delete it, or list it in spec.replaces", strings.Join(others, ", ")),
	})
}
