package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"knockon.dev/knockon/e2e/harness"
)

const groupKind = "Group.user.openshift.io"

// A snapshot is the cluster's objects, by [idOf].
type snapshot map[string]harness.Object

func (r *run) snapshot() snapshot {
	return r.snapshotOf(
		"ProjectQuota", "ProjectDefinition", "Namespace", "ResourceQuota", "LimitRange", "RoleBinding", groupKind,
		"ConfigMap", "Site", "Deployment", "StatefulSet", "DaemonSet", "Backup",
	)
}

func (r *run) snapshotOf(kinds ...string) snapshot {
	seen := snapshot{}
	for _, kind := range kinds {
		for _, o := range r.h.List(kind, "") {
			seen[idOf(o)] = o
			r.witness.saw(o)
		}
	}
	return seen
}

// expect compares fields, given as pairs of a path and a value.
func (s snapshot) expect(id string, pairs ...string) error {
	o, exists := s[id]
	if !exists {
		return fmt.Errorf("%s is missing", id)
	}
	var errs []error
	for pair := range slices.Chunk(pairs, 2) {
		if got := o.Field(pair[0]); got != pair[1] {
			errs = append(errs, fmt.Errorf("%s: %s is %q, want %q", id, pair[0], got, pair[1]))
		}
	}
	return errors.Join(errs...)
}

func (s snapshot) expectNo(id string) error {
	if _, exists := s[id]; exists {
		return fmt.Errorf("%s should not exist", id)
	}
	return nil
}

func (s snapshot) expectReady(id, status, reason string) error {
	if err := s.expect(id); err != nil {
		return err
	}
	return s[id].CheckCondition("Ready", status, reason)
}

func label(key string) string { return "metadata.labels." + strings.ReplaceAll(key, ".", `\.`) }

// checkSafety finds what no wait can mend.
func (r *run) checkSafety(seen snapshot) error {
	var errs []error
	for _, f := range r.followers {
		errs = append(errs, f.checkNotTooOften(r.witness.stampsOf(f.id)))
	}
	writes := r.witness.since(r.checked)
	for _, w := range writes {
		if i := slices.IndexFunc(w.users, func(user string) bool { return r.gone[user] }); i >= 0 {
			errs = append(errs, fmt.Errorf("%s gave access back to %s", w, w.users[i]))
		}
	}
	for _, p := range r.projects {
		if p.namespaceUID != "" && !p.destroyed() {
			if err := seen.expect("Namespace "+p.name, "metadata.uid", string(p.namespaceUID), "metadata.deletionTimestamp", ""); err != nil {
				errs = append(errs, fmt.Errorf("a namespace was lost: %w", err))
			}
		}
		if i := slices.IndexFunc(writes, func(w write) bool { return w.project == p.name }); i >= 0 && p.leftAlone {
			errs = append(errs, fmt.Errorf("%s is suspended, yet: %s", p.name, writes[i]))
		}
	}
	return errors.Join(errs...)
}

// checkState finds what differs from the model.
func (r *run) checkState(seen snapshot) error {
	var errs []error
	for _, q := range slices.Concat(r.quotas, r.pinnedQuotas) {
		errs = append(errs, r.checkQuota(seen, q))
	}
	for _, p := range r.projects {
		errs = append(errs, r.checkProject(seen, p))
	}
	for _, s := range r.allSites() {
		errs = append(errs, r.checkSite(seen, s))
	}
	for _, f := range r.followers {
		errs = append(errs, f.checkHasLastChange(r.witness.stampsOf(f.id)), checkEnrolled(seen[f.id]))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return r.checkLeavers(seen)
}

// checkEnrolled keeps the first edit from coming before the first sight, which only records.
func checkEnrolled(o harness.Object) error {
	for key := range o.GetAnnotations() {
		if strings.HasPrefix(key, "knockon.dev/") && strings.Contains(key, "record") {
			return nil
		}
	}
	return fmt.Errorf("%s has no record", idOf(o))
}

func (m *model) checkQuota(seen snapshot, q *quota) error {
	id := "ProjectQuota " + q.name
	if q.deleted {
		return seen.expectNo(id)
	}
	projects := 0
	for _, p := range m.projects {
		if p.quota == q && !p.deleted {
			projects++
		}
	}
	return errors.Join(seen.expectReady(id, "True", "UpToDate"), seen.expect(id, "status.projects", strconv.Itoa(projects)))
}

func (m *model) checkSite(seen snapshot, s *site) error {
	errs := []error{seen.expectReady("Site shop/"+s.name, "True", "Applied")}
	var pages []string
	for _, page := range s.pages() {
		id := fmt.Sprintf("ConfigMap shop/%s-%s", s.name, page)
		pages, errs = append(pages, id), append(errs, seen.expect(id, "data.copy", m.theme.used))
	}
	for id, o := range seen {
		if o.Label("site") == s.name && !slices.Contains(pages, id) {
			errs = append(errs, fmt.Errorf("%s was not pruned", id))
		}
	}
	return errors.Join(errs...)
}

// checkLeavers asks the API server's own authorizer about each user who was removed.
func (r *run) checkLeavers(seen snapshot) error {
	var errs []error
	for user, p := range r.leaving {
		if p.suspended && !p.deleted {
			continue
		}
		var groups []string
		for _, o := range seen {
			if o.GetKind() == "Group" && slices.Contains(usersNamedBy(o), user) {
				groups = append(groups, o.GetName())
			}
		}
		if r.h.Can(user, "get", "pods", p.name, groups...) {
			errs = append(errs, fmt.Errorf("%s was removed from %s, and still has access", user, p.name))
		}
	}
	return errors.Join(errs...)
}

// advance makes a state that has passed the checks the base of the next round.
func (r *run) advance(seen snapshot) {
	r.checked = r.witness.mark()
	for _, f := range r.followers {
		f.advance(r.witness.stampsOf(f.id))
	}
	maps.DeleteFunc(r.leaving, func(user string, p *project) bool {
		r.gone[user] = !p.suspended || p.deleted
		return r.gone[user]
	})
	r.projects = slices.DeleteFunc(r.projects, (*project).destroyed)
	for _, p := range r.projects {
		// The clean-up finds namespaces by their label, which a suspended or deleted project may have lost for good.
		if _, exists := seen["Namespace "+p.name]; exists && p.namespaceUID == "" {
			r.h.DeleteAtEnd("Namespace", p.name)
		}
		p.advance(seen)
	}
}
