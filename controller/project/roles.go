package project

import (
	"fmt"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"knockon.dev/knockon/internal/decide"
)

// How long an answer about a ClusterRole holds. Watching them would take a right that an earlier install lacks.
const (
	roleFoundFor     = time.Minute
	roleMissingFor   = time.Second
	roleForbiddenFor = 10 * time.Minute
)

// stockRoles are put back by the API server itself, so finding one once is enough.
var stockRoles = []string{"admin", "edit", "view", "cluster-admin"}

// roleChecker asks whether the configured ClusterRoles exist. The server accepts a binding to one that does not.
type roleChecker struct {
	mu      sync.Mutex // guards answers, and is held over a request so that all projects share it
	answers map[string]roleAnswer
}

type roleAnswer struct {
	missing bool
	// until is zero for an answer that holds for good.
	until time.Time
}

func (c *roleChecker) check(reader *decide.Reader, role string) (roleAnswer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, asked := c.answers[role]
	if asked && (last.until.IsZero() || time.Now().Before(last.until)) {
		return last, nil
	}
	var answer roleAnswer
	switch missing, err := reader.Lacks(rbacv1.SchemeGroupVersion.WithResource("clusterroles"), role); {
	case apierrors.IsForbidden(err):
		answer.until = time.Now().Add(roleForbiddenFor)
	case err != nil && !asked:
		return answer, fmt.Errorf("looking for ClusterRole %s: %w", role, err)
	case err != nil:
		answer = roleAnswer{missing: last.missing, until: time.Now().Add(roleMissingFor)}
	case missing:
		answer = roleAnswer{missing: true, until: time.Now().Add(roleMissingFor)}
	case !slices.Contains(stockRoles, role):
		answer.until = time.Now().Add(roleFoundFor)
	}
	c.answers[role] = answer
	return answer, nil
}

// requireRoles fails if a level that has anybody in it is bound to a ClusterRole that does not exist.
func (p *pass) requireRoles() error {
	for _, l := range p.spec.levels {
		if len(l.users)+len(l.groups) == 0 {
			continue
		}
		role := p.Roles[l.name]
		answer, err := p.roleChecker.check(p.reader, role)
		switch {
		case err != nil:
			return err
		case answer.missing:
			return &decide.Problem{Reason: reasonRoleNotFound, Retry: true, Message: fmt.Sprintf(
				"ClusterRole %s does not exist, so the %ss can do nothing; create it, or correct --role %[2]s=%[1]s", role, l.name)}
		case !slices.Contains(stockRoles, role):
			p.AgainWithin(roleFoundFor)
		}
	}
	return nil
}
