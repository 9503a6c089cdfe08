package faults

import (
	"slices"
	"strconv"
)

// An edit changes the model and the cluster alike. What it draws depends on the model
// alone, so a seed gives the same edits whatever the operator has got to.
type edit struct {
	weight int
	make   func(*run)
}

var edits = []edit{
	{3, (*run).editQuota},
	{1, (*run).deleteOrRestoreQuota},
	{10, (*run).editDefinition},
	{2, (*run).deleteOrRestoreDefinition},
	{7, (*run).editSource},
	{1, (*run).deleteSource},
	{3, (*run).editSite},
	{6, (*run).disturbProject},
	{1, (*run).disturbSite},
}

func (r *run) edit() {
	r.edits++
	weighted(r.random, edits, func(e edit) int { return e.weight }).make(r)
}

func (r *run) oneIn(n int) bool { return r.random.IntN(n) == 0 }

func (r *run) drawQuantities() quantities {
	pods := strconv.Itoa(1 + r.random.IntN(500))
	all := quantities{"pods": {pods, pods}, "requests.cpu": pick(r.random, cpus), "requests.memory": pick(r.random, memories)}
	for _, name := range some(r.random, "requests.cpu", "requests.memory") {
		delete(all, name)
	}
	return all
}

func (r *run) drawQuota(q *quota) {
	q.hard, q.defaultCPU = r.drawQuantities(), quantity{}
	if !r.oneIn(3) {
		q.defaultCPU = pick(r.random, cpus)
	}
}

func (r *run) editQuota() {
	q := pick(r.random, r.quotas)
	r.drawQuota(q)
	if r.oneIn(5) {
		q.scopes = some(r.random, "NotTerminating", "NotBestEffort")
		for _, p := range r.projects {
			p.hasLimits = false // new scopes take a deletion and a creation
		}
	}
	r.applyQuota(q)
}

func (r *run) applyQuota(q *quota) {
	q.deleted = false
	r.apply(q.manifest())
	for _, p := range r.projects {
		if p.quota == q {
			p.admitted = nil
		}
	}
}

func (r *run) deleteOrRestoreQuota() {
	if i := slices.IndexFunc(r.quotas, func(q *quota) bool { return q.deleted }); i >= 0 {
		r.applyQuota(r.quotas[i])
		return
	}
	q := pick(r.random, r.quotas)
	q.deleted = true
	r.remove("ProjectQuota", q.name)
}

func (r *run) addProject() {
	p := &project{name: r.fresh("team"), quota: pick(r.random, r.quotas), users: map[string][]string{}, labels: map[string]string{}}
	p.policy = pick(r.random, []string{"Retain", "Retain", "Delete"})
	for _, level := range levels {
		for range r.random.IntN(3) {
			p.users[level] = append(p.users[level], r.fresh("user"))
		}
	}
	r.create(p)
}

// addPinnedProject gives the project two users at the level admin, and at each of the others named.
func (r *run) addPinnedProject(name string, q *quota, more ...string) *project {
	p := &project{name: name, quota: q, users: map[string][]string{}, policy: "Retain", pinned: true}
	for _, level := range append(more, "admin") {
		p.users[level] = []string{r.fresh("user"), r.fresh("user")}
	}
	r.create(p)
	return p
}

func (r *run) create(p *project) {
	r.projects = append(r.projects, p)
	r.apply(p.manifest())
	r.h.DeleteAtEnd("ProjectDefinition", p.name)
}

// pickProject returns nil if none matches.
func (r *run) pickProject(match func(*project) bool) *project {
	matching := slices.DeleteFunc(slices.Clone(r.projects), func(p *project) bool { return p.pinned || !match(p) })
	if len(matching) == 0 {
		return nil
	}
	return pick(r.random, matching)
}

func (r *run) editDefinition() {
	p := r.pickProject(func(p *project) bool { return !p.deleted })
	if p == nil {
		return
	}
	level := pick(r.random, levels)
	switch draw := r.random.IntN(16); {
	case p.suspended && draw < 8:
		p.suspended, p.leftAlone = false, false
	case draw < 8 && r.random.IntN(3) < len(p.users[level]):
		user := p.users[level][0]
		if p.users[level] = p.users[level][1:]; r.oneIn(3) {
			to := pick(r.random, levels)
			p.users[to] = append(p.users[to], user)
		} else {
			r.leaving[user] = p
		}
	case draw < 8:
		p.users[level] = append(p.users[level], r.fresh("user"))
	case draw < 10:
		from := p.quota
		p.quota, p.admitted = pick(r.random, r.quotas), nil
		p.hasLimits = p.hasLimits && slices.Equal(from.scopes, p.quota.scopes)
	case draw < 12:
		p.overrides = pick(r.random, []quantities{nil, r.drawQuantities()})
	case draw < 14:
		clear(p.labels)
		for _, key := range some(r.random, definitionLabels...) {
			p.labels[key] = r.fresh("value")
		}
	case draw < 15:
		p.policy, p.settledPolicy = map[string]string{"Retain": "Delete", "Delete": "Retain"}[p.policy], ""
	default:
		p.suspended, p.settledPolicy = true, ""
	}
	r.apply(p.manifest())
}

// definitionLabels are the keys of namespaceLabels.
var definitionLabels = []string{"example.com/tier", "example.com/owner"}

// deleteOrRestoreDefinition keeps to the cases with one right outcome. It does not delete
// under a policy of Delete that the operator may not have seen, nor create a definition
// again while a finalizer may hold the old one.
func (r *run) deleteOrRestoreDefinition() {
	if p := r.pickProject(func(p *project) bool { return p.deleted && p.settledPolicy == "Retain" }); p != nil && !r.oneIn(4) {
		p.deleted, p.settledPolicy, p.leftAlone = false, "", false
		r.apply(p.manifest())
		return
	}
	p := r.pickProject(func(p *project) bool { return !p.deleted && (p.policy == "Retain" || p.settledPolicy == "Delete") })
	if p == nil {
		return
	}
	p.deleted, p.leftAlone = true, false
	r.remove("ProjectDefinition", p.name)
	if p.destroyed() {
		r.addProject()
	}
}

func (r *run) editSource() { r.changeSource(pick(r.random, r.sources)) }

// changeSource also creates a deleted source again.
func (r *run) changeSource(s *source) {
	before := *s
	*pick(r.random, []*string{&s.used, &s.used, &s.spare, &s.label}) = r.fresh("value")
	s.deleted = false
	at := r.apply(s.manifest())
	for _, f := range r.followers {
		if f.follows(s) && (s.used != before.used || before.deleted && f.touched()) || slices.Contains(f.whole, s) && s.spare != before.spare {
			f.changed(at)
		}
	}
}

func (r *run) deleteSource() {
	s := pick(r.random, r.sources)
	if s.deleted {
		return
	}
	s.deleted = true
	r.remove(s.kind, s.key)
	for _, f := range r.followers {
		if f.follows(s) && f.touched() {
			f.changes++
		}
	}
}

// restoreSources runs before each checkpoint. Whether a change that was deleted at once is
// delivered depends on timing; once the source is back, it must be.
func (r *run) restoreSources() {
	for _, s := range r.sources {
		if s.deleted {
			r.changeSource(s)
		}
	}
}

func (r *run) editSite() {
	s := pick(r.random, r.sites)
	s.more = some(r.random, "news", "about")
	r.apply(s.manifest())
}
