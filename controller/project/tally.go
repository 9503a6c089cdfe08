package project

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
)

// listedProjects is the most that a quota's status names.
const listedProjects = 20

// quotaStatus is the part of a quota's status beside its conditions.
type quotaStatus struct {
	Projects   int          `json:"projects"`
	Updated    int          `json:"updated"`
	NotUpdated []notUpdated `json:"notUpdated"`
}

type notUpdated struct {
	Name    string `json:"name"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// A tally counts a quota's projects against one edition of it.
type tally struct {
	quotaStatus
	// outdated have an earlier edition; unheard have not finished a first pass;
	// pending have waited long for their ResourceQuota to be enforced.
	failed, outdated, unheard, pending int
}

func (t *tally) add(project string, p progress, current edition) {
	t.Projects++
	entry := notUpdated{Name: project, Reason: reasonUpdating, Message: "waiting for its turn"}
	switch {
	case !p.reported, p.reason == reasonQuotaNotFound:
		t.unheard++
	case p.edition != current && p.edition != edition{}:
		t.outdated++
	case p.reason == "":
		t.Updated++
		return
	default:
		if entry.Reason, entry.Message = p.reason, p.message; p.reason == reasonQuotaPending {
			t.pending++
		} else if p.reason != reasonSuspended {
			t.failed++
		}
	}
	i, _ := slices.BinarySearchFunc(t.NotUpdated, entry, failuresFirst)
	if i < listedProjects {
		t.NotUpdated = slices.Insert(t.NotUpdated, i, entry)
		t.NotUpdated = t.NotUpdated[:min(len(t.NotUpdated), listedProjects)]
	}
}

func failuresFirst(a, b notUpdated) int {
	rank := func(n notUpdated) int {
		return slices.Index([]string{reasonQuotaPending, reasonUpdating, reasonSuspended}, n.Reason)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
}

func (t *tally) condition(invalid error) metav1.Condition {
	progress := fmt.Sprintf("%d of %d projects updated", t.Updated, t.Projects)
	switch {
	case invalid != nil:
		return decide.NotReady(invalid)
	case t.pending > 0:
		return decide.NotReady(decide.Problemf(reasonQuotaPending,
			"%s; %d wait for kube-controller-manager to enforce their ResourceQuota, which by default it does for 20 a second", progress, t.pending))
	case t.outdated > 0:
		return decide.NotReady(decide.Problemf(reasonUpdating, "%s", progress))
	case t.failed > 0:
		first := t.NotUpdated[0]
		return decide.NotReady(decide.Problemf(reasonUpdateFailed, "%s; see status.notUpdated. %s: %s", progress, first.Name, first.Message))
	case t.Updated < t.Projects:
		progress += "; the rest are suspended"
	}
	return metav1.Condition{Type: write.Ready, Status: metav1.ConditionTrue, Reason: reasonUpToDate, Message: progress}
}
