package project

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/internal/decide"
)

// projectStates is what the project passes tell the quota passes. It lives in
// memory, so a quota edit needs no write to the definitions; after a start, the
// first pass over each project fills it again.
type projectStates struct {
	metrics *metrics.Metrics
	// changed is told of a quota whose tally may differ now. It is set before any pass.
	changed func(quota string)

	mu       sync.Mutex // guards both maps and their entries
	projects map[string]*projectState
	byQuota  map[string]map[string]*projectState
}

// A projectState is what is remembered of one project.
type projectState struct {
	quota string
	progress
	// enforced is the edition that the project was last seen to enforce.
	enforced edition
	// notReady is the reason of a Ready condition that is False.
	notReady string
	// namespace is the one that was last ours, and stays so whatever is stripped from it.
	namespace types.UID
	// leaving are revoked, and may still be in a binding that a template made.
	leaving []subject
}

type progress struct {
	// reported is false until a pass has ended for the current quota.
	reported bool
	// edition is that of the quota as the pass read it; zero if it did not get that far.
	edition edition
	// reason and message are set if the project does not have those limits.
	reason, message string
}

func newProjectStates(m *metrics.Metrics) *projectStates {
	return &projectStates{metrics: m, projects: map[string]*projectState{}, byQuota: map[string]map[string]*projectState{}}
}

// join notes which quota, if any, a project names.
func (l *projectStates) join(project, quota string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.stateOf(project)
	if s.quota == quota {
		return
	}
	l.detach(project, s)
	s.quota, s.progress = quota, progress{}
	if quota != "" {
		if l.byQuota[quota] == nil {
			l.byQuota[quota] = map[string]*projectState{}
		}
		l.byQuota[quota][project] = s
	}
}

// noteReady records the Ready condition that a pass reports.
func (l *projectStates) noteReady(project string, outcome error) {
	if outcome != nil && !decide.Lasting(outcome) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	reason := ""
	if outcome != nil {
		reason = decide.NotReady(outcome).Reason
	}
	l.setNotReady(l.stateOf(project), reason)
}

// noteLimits records how far a pass got with the limits. Whatever was transient leaves the earlier word standing.
func (l *projectStates) noteLimits(project string, of edition, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.stateOf(project)
	if decide.Transient(err) || s.quota == "" {
		return
	}
	now := progress{reported: true, edition: of}
	if err == nil {
		s.enforced = of
	}
	if decide.Lasting(err) {
		failure := decide.NotReady(err)
		now.reason, now.message = failure.Reason, failure.Message
	} else if err != nil && now != s.progress {
		// A short wait is news only in the middle of an edit. A new project's would cost its quota two writes.
		if !s.reported || s.reason == reasonQuotaNotFound {
			return
		}
		now.edition = pendingEdition
	}
	if now != s.progress {
		s.progress = now
		l.changed(s.quota)
	}
}

// isMidEdit reports whether the project was last seen to enforce another edition of its quota.
func (l *projectStates) isMidEdit(project string, current edition) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	enforced := l.stateOf(project).enforced
	return enforced != edition{} && enforced != current
}

func (l *projectStates) leave(project string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.projects[project]; s != nil {
		l.detach(project, s)
		l.setNotReady(s, "")
		delete(l.projects, project)
	}
}

func (l *projectStates) holdNamespace(project string, uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stateOf(project).namespace = uid
}

func (l *projectStates) heldNamespace(project string) types.UID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stateOf(project).namespace
}

func (l *projectStates) setLeaving(project string, leaving []subject) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stateOf(project).leaving = leaving
}

func (l *projectStates) leaving(project string) []subject {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stateOf(project).leaving
}

func (l *projectStates) knows(project string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.projects[project] != nil
}

// eachMember visits the projects that name quota, in no order. Visit must not call back.
func (l *projectStates) eachMember(quota string, visit func(project string, p progress)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for project, s := range l.byQuota[quota] {
		visit(project, s.progress)
	}
}

func (l *projectStates) stateOf(project string) *projectState {
	if l.projects[project] == nil {
		l.projects[project] = &projectState{}
	}
	return l.projects[project]
}

func (l *projectStates) detach(project string, s *projectState) {
	if s.quota == "" {
		return
	}
	if delete(l.byQuota[s.quota], project); len(l.byQuota[s.quota]) == 0 {
		delete(l.byQuota, s.quota)
	}
	l.changed(s.quota)
}

func (l *projectStates) setNotReady(s *projectState, reason string) {
	if s.notReady == reason {
		return
	}
	if s.notReady != "" {
		l.metrics.ProjectsNotReady.WithLabelValues(s.notReady).Dec()
	}
	if s.notReady = reason; reason != "" {
		l.metrics.ProjectsNotReady.WithLabelValues(reason).Inc()
	}
}
