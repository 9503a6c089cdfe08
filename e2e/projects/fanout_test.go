package projects

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestQuotaEdit(t *testing.T) {
	const followers = 22 // more than a quota's status lists
	s := withoutGroups(t)
	quota := s.quota(tenPods)
	var projects []string
	for i := range followers {
		projects = append(projects, s.Name(fmt.Sprintf("follower%02d", i)))
		s.define(projects[i], `admins: [ann], quota: {quotaName: %s}`, quota)
	}
	for _, p := range projects {
		s.waitReady(p)
	}
	other := s.quota(tenPods)
	s.project(`quota: {quotaName: %s}`, other)
	s.waitUpdated(quota, followers)

	// edit patches the quota's spec, waits as a user would, and returns the operator's requests.
	edit := func(s scene, spec string) harness.Requests {
		mark := s.quietMark()
		s.Patchf(quotaKind, quota, `spec: {%s}`, spec)
		s.WaitCondition(quotaKind, quota, "Ready", "True", "UpToDate")
		return s.requestsSince(mark)
	}

	s.run("costs one write for each project, and no read", func(s scene) {
		requests := edit(s, `resourceQuota: {hard: {pods: 20}}`)
		writes := requests.Writes()
		if got := len(writes.On("resourcequotas")); got != followers || len(writes) > followers+10 {
			s.t.Errorf("want %d writes to ResourceQuotas and at most 10 more, got:\n%s", followers, writes)
		}
		s.expectNone("other write than the quota's reports", withoutReports(writes).Except("resourcequotas"))
		s.expectNone("reads", requests.Reads())
		if events := s.Events(definitionKind, projects[0]); len(events) > 1 || len(events) == 1 && events[0].Count > 1 {
			s.t.Errorf("want at most the Event of its provisioning on a project, got %+v", events)
		}
	})

	s.run("wakes no project of another quota", func(s scene) {
		before := s.projectPasses()
		s.Patch(quotaKind, other, `spec: {resourceQuota: {hard: {pods: 20}}}`)
		s.waitUpdated(other, 1)
		// One pass writes, and one sees the limits enforced. The event of its own write does not wake it.
		if passes := s.projectPasses() - before; passes != 2 {
			s.t.Errorf("an edit with one follower made %v passes", passes)
		}
	})

	s.run("of the LimitRange leaves the ResourceQuotas alone", func(s scene) {
		writes := withoutReports(edit(s, `limitRange: {limits: [{type: Container, default: {cpu: 1}}]}`).Writes())
		if len(writes) != followers || len(writes.On("limitranges")) != followers {
			s.t.Errorf("want %d writes, all to LimitRanges, got:\n%s", followers, writes)
		}
	})

	s.run("of the description writes only the quota's status", func(s scene) {
		before := s.projectPasses()
		writes := edit(s, `description: For experiments`).Writes()
		if len(writes) != 1 || len(writes.On("projectquotas/status")) != 1 {
			s.t.Errorf("want one write, to the quota's status, got:\n%s", writes)
		}
		if s.projectPasses() != before {
			s.t.Error("it woke a project")
		}
	})

	s.run("that only spells a quantity differently writes no child", func(s scene) {
		writes := edit(s, `resourceQuota: {hard: {pods: 20000m}}`).Writes()
		s.expectNone("write but the quota's status", writes.Except("projectquotas/status"))
	})

	s.run("has reached every project when kubectl wait returns", func(s scene) {
		for pods := 30; pods < 33; pods++ {
			s.Patchf(quotaKind, quota, `spec: {resourceQuota: {hard: {pods: %d}}}`, pods)
			s.Succeeds(s.Kubectl("wait", "--for=condition=Ready", "--timeout=60s", "projectquota/"+quota))
			for _, live := range s.List("ResourceQuota", "") {
				if got := live.Field("status.hard.pods"); slices.Contains(projects, live.GetNamespace()) && got != strconv.Itoa(pods) {
					s.t.Fatalf("%s has %s pods, want %d", live.Key(), got, pods)
				}
			}
		}
	})

	s.run("that one project refuses names it, reaches the others, and is retried", func(s scene) {
		stuck := projects[3]
		lift := s.refuse("resourcequotas", stuck)
		s.Patch(quotaKind, quota, `spec: {resourceQuota: {hard: {pods: 40}}}`)
		s.WaitCondition(quotaKind, quota, "Ready", "False", "UpdateFailed")
		s.WaitField(quotaKind, quota, "status.updated", strconv.Itoa(followers-1))
		s.expectField(quotaKind, quota, "status.notUpdated[*]['name','reason']", stuck+" ApplyFailed")
		s.waitNotReady(stuck, "ApplyFailed", "ResourceQuota", "frozen by policy")
		s.WaitEvent(definitionKind, stuck, "ApplyFailed")
		s.WaitEvent(quotaKind, quota, "UpdateFailed")

		lift()
		s.waitUpdated(quota, followers)
		s.waitReady(stuck)
		s.expectField(quotaKind, quota, "status.notUpdated", "")
	})

	s.run("that every project refuses lists the first 20, and removes nothing", func(s scene) {
		lift := s.refuse("limitranges", "follower")
		s.Patch(quotaKind, quota, `spec: {limitRange: {limits: [{type: Container, default: {cpu: 2}}]}}`)
		s.WaitCondition(quotaKind, quota, "Ready", "False", "UpdateFailed")
		s.WaitField(quotaKind, quota, "status.updated", "0")
		s.WaitFor(quotaKind, quota, func(o harness.Object) error {
			if got, want := fmt.Sprint(o.Fields("status.notUpdated[*].name")), fmt.Sprint(projects[:20]); got != want {
				return fmt.Errorf("notUpdated is %s, want %s", got, want)
			}
			return nil
		})
		s.waitNotReady(projects[0], "ApplyFailed", "LimitRange", "frozen by policy")
		s.expectField("LimitRange", projects[0]+"/default", "spec.limits[0].default.cpu", "1")
		s.expectAccess(projects[0], "admin=ann")

		lift()
		s.setQuota(quota, tenPods)
		s.waitUpdated(quota, followers)
	})

	s.run("that is invalid names the field, writes no child and stops no other quota", func(s scene) {
		mark := s.quietMark()
		s.Patch(quotaKind, quota, `spec: {resourceQuota: {hard: {"two words": 1}}, limitRange: null}`)
		s.waitMessage(quotaKind, quota, "Ready", "False", "InvalidSpec", `spec.resourceQuota.hard["two words"]`)
		s.expectNone("write to a project", s.requestsSince(mark).Writes().On("resourcequotas", "limitranges", "rolebindings", "projectdefinitions/status"))
		s.Patch(quotaKind, other, `spec: {resourceQuota: {hard: {pods: 21}}}`)
		s.waitUpdated(other, 1)

		s.Patch(quotaKind, quota, `spec: {resourceQuota: {hard: {"two words": null}}}`)
		s.setQuota(quota, tenPods)
		s.waitUpdated(quota, followers)
	})

	s.run("is not held back by a suspended project, which catches up later", func(s scene) {
		s.Patch(definitionKind, projects[0], `spec: {suspend: true}`)
		s.waitNotReady(projects[0], "Suspended")
		edit(s, `resourceQuota: {hard: {pods: 50}}`)
		s.expectField("ResourceQuota", projects[0]+"/default", "spec.hard.pods", "10")

		s.Patch(definitionKind, projects[0], `spec: {suspend: null}`)
		s.WaitField("ResourceQuota", projects[0]+"/default", "spec.hard.pods", "50")
	})

	s.run("skips a project that overrides the edited limit", func(s scene) {
		s.Patch(definitionKind, projects[1], `spec: {quota: {overrides: {pods: 5}}}`)
		s.waitReady(projects[1])
		s.expectNone("write to it", edit(s, `resourceQuota: {hard: {pods: 60}}`).Writes().In(projects[1]))
		s.waitUpdated(quota, followers)
	})

	s.run("made while the operator is down arrives after its start", func(s scene) {
		s.whileDown(func() { s.Patch(quotaKind, quota, `spec: {resourceQuota: {hard: {pods: 70}}}`) })
		s.waitUpdated(quota, followers)
		s.expectField("ResourceQuota", projects[followers-1]+"/default", "spec.hard.pods", "70")
	})

	s.run("counts no project that has left or is gone", func(s scene) {
		s.Patch(definitionKind, projects[0], `spec: {quota: null}`)
		s.Delete(definitionKind, projects[1])
		s.waitUpdated(quota, followers-2)
		s.waitUpdated(s.quota(tenPods), 0)
	})
}

// withoutReports drops what tells of a quota's progress: its status and Events.
func withoutReports(writes harness.Requests) harness.Requests {
	return writes.Except("projectquotas/status", "events")
}

// waitUpdated waits until the quota is ready, with this many projects, all updated.
func (s scene) waitUpdated(quota string, projects int) {
	s.t.Helper()
	s.WaitFor(quotaKind, quota, func(o harness.Object) error {
		want := strconv.Itoa(projects)
		if o.Field("status.projects") != want || o.Field("status.updated") != want {
			return fmt.Errorf("want %[1]s of %[1]s projects updated", want)
		}
		return o.CheckCondition("Ready", "True", "UpToDate")
	})
}

// projectPasses lets the operator settle and counts its reconciles of projects so far.
func (s scene) projectPasses() float64 {
	s.t.Helper()
	s.settle()
	return s.op.Metrics().Sum("knockon_reconciles_total", "controller=project")
}
