package project

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// otherQuota is the type of the condition that names other ResourceQuotas in the namespace.
const otherQuota = "OtherQuota"

// noteOtherQuotas sets or retires that condition, and leaves out those that are going. It leaves it be where the pass cannot tell.
func (p *pass) noteOtherQuotas(going []string) {
	if !p.ours && !p.creates || p.liveQuotas.err != nil {
		return
	}
	var others []string
	for _, obj := range p.liveQuotas.objects {
		if obj.GetName() != limitsName && !slices.Contains(going, obj.GetName()) {
			others = append(others, obj.GetName())
		}
	}
	status := &p.Report.Status
	if len(others) == 0 {
		status.Retire = append(slices.Clip(status.Retire), otherQuota)
		return
	}
	status.Conditions = append(status.Conditions, metav1.Condition{
		Type: otherQuota, Status: metav1.ConditionTrue, Reason: "LowerLimitWins",
		Message: fmt.Sprintf("ResourceQuota %s also limits this namespace, and the lower limit wins; delete it, or list it in spec.replaces", strings.Join(others, ", ")),
	})
}
