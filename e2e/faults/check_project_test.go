package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (m *model) checkProject(seen snapshot, p *project) error {
	definition := "ProjectDefinition " + p.name
	switch {
	case p.destroyed():
		return errors.Join(seen.expectNo(definition), p.checkAccessWithin(seen, nil), p.checkNamespaceGoes(seen))
	case p.deleted:
		return errors.Join(seen.expectNo(definition), p.checkAccessWithin(seen, nil), p.checkLimitsStay(seen))
	case p.suspended:
		return seen.expectReady(definition, "False", "Suspended")
	case p.quota.deleted:
		return errors.Join(seen.expectReady(definition, "False", "QuotaNotFound"), p.checkAccessWithin(seen, p.users), p.checkLimitsStay(seen))
	}
	return errors.Join(
		seen.expectReady(definition, "True", "Provisioned"),
		seen.expect(definition, "metadata.finalizers[*]", map[string]string{"Delete": "knockon.dev/delete-namespace"}[p.policy]),
		p.checkNamespace(seen), p.checkLimits(seen), p.checkAccess(seen), p.checkAccessWithin(seen, p.users),
		seen.expect("ConfigMap "+p.name+"/ca-bundle", "data.copy", m.bundle.used, label(projectLabel), p.name),
	)
}

func (p *project) checkNamespace(seen snapshot) error {
	want := []string{label(projectLabel), p.name, label(quotaLabel), p.quota.name, label("theirs"), p.theirLabel, "metadata.ownerReferences", ""}
	for _, key := range definitionLabels {
		want = append(want, label(key), p.labels[key])
	}
	return seen.expect("Namespace "+p.name, want...)
}

func (p *project) checkNamespaceGoes(seen snapshot) error {
	if namespace, exists := seen["Namespace "+p.name]; exists && namespace.GetDeletionTimestamp() == nil {
		return fmt.Errorf("%s was deleted with the policy Delete, and its namespace stays", p.name)
	}
	return nil
}

func (p *project) checkLimits(seen snapshot) error {
	hard := map[string]string{}
	for _, layer := range []quantities{p.quota.hard, p.overrides} {
		for name, q := range layer {
			hard[name] = q.stored
		}
	}
	err := seen.expect("ResourceQuota "+p.name+"/default",
		"spec.hard", asJSON(hard), "status.hard", asJSON(hard), "spec.scopes[*]", strings.Join(p.quota.scopes, " "), label(projectLabel), p.name)

	limitRange, cpu := "LimitRange "+p.name+"/default", p.quota.defaultCPU.stored
	if cpu == "" {
		return errors.Join(err, seen.expectNo(limitRange))
	}
	return errors.Join(err, seen.expect(limitRange,
		"spec.limits[*].default.cpu", cpu, "spec.limits[*].defaultRequest.cpu", cpu, label(projectLabel), p.name))
}

// checkLimitsStay checks that a lost input has removed nothing.
func (p *project) checkLimitsStay(seen snapshot) error {
	if !p.hasLimits {
		return nil
	}
	return seen.expect("ResourceQuota " + p.name + "/default")
}

// checkAccess checks that everybody who is listed is bound, through the level's Group.
func (p *project) checkAccess(seen snapshot) error {
	var errs []error
	for _, level := range levels {
		name := p.name + "-" + level
		group, binding := "Group "+name, "RoleBinding "+p.name+"/"+name
		if len(p.users[level]) == 0 {
			errs = append(errs, seen.expectNo(group), seen.expectNo(binding))
			continue
		}
		errs = append(errs,
			seen.expect(group, label(projectLabel), p.name),
			seen.expect(binding, "roleRef.name", roles[level], "subjects[*].kind", "Group", "subjects[*].name", name, label(projectLabel), p.name))
	}
	for level, role := range roles {
		if got, want := slices.Sorted(slices.Values(seen.holders(p.name)[role])), slices.Sorted(slices.Values(p.users[level])); !slices.Equal(got, want) {
			errs = append(errs, fmt.Errorf("%s: the role %s is held by %v, want %v", p.name, role, got, want))
		}
	}
	return errors.Join(errs...)
}

// checkAccessWithin checks that nobody has access who is not listed for it.
func (p *project) checkAccessWithin(seen snapshot, listed map[string][]string) error {
	allowed := map[string][]string{}
	for level, users := range listed {
		allowed[roles[level]] = users
	}
	var errs []error
	for role, users := range seen.holders(p.name) {
		for _, user := range users {
			if !slices.Contains(allowed[role], user) {
				errs = append(errs, fmt.Errorf("%s: %s holds the role %s, and is not listed for it", p.name, user, role))
			} else if p.admitted != nil && !p.admitted[user] {
				errs = append(errs, fmt.Errorf("%s: %s was given access while the quota was missing", p.name, user))
			}
		}
	}
	return errors.Join(errs...)
}

// holders returns the users who hold each role in a namespace, by any binding, directly or through a Group.
func (s snapshot) holders(namespace string) map[string][]string {
	holders := map[string][]string{}
	for _, binding := range s {
		if binding.GetKind() != "RoleBinding" || binding.GetNamespace() != namespace {
			continue
		}
		role := binding.Field("roleRef.name")
		holders[role] = append(holders[role], usersNamedBy(binding)...)
		for _, name := range binding.Fields(`subjects[?(@.kind=="Group")].name`) {
			if group, exists := s["Group "+name]; exists {
				holders[role] = append(holders[role], usersNamedBy(group)...)
			}
		}
	}
	return holders
}

func (p *project) advance(seen snapshot) {
	if namespace, exists := seen["Namespace "+p.name]; exists {
		p.namespaceUID = namespace.GetUID()
	}
	hasLimits := seen.expect("ResourceQuota "+p.name+"/default", "spec.scopes[*]", strings.Join(p.quota.scopes, " ")) == nil
	p.steady = steady{hasLimits: hasLimits, leftAlone: p.suspended && !p.deleted}
	switch {
	case p.provisioned() || p.deleted:
		p.settledPolicy = p.policy
	case !p.suspended:
		p.admitted = map[string]bool{}
		for _, user := range slices.Concat(slices.Collect(maps.Values(seen.holders(p.name)))...) {
			p.admitted[user] = true
		}
	}
}
