package projects

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// admitsPods creates pods in a project until one is rejected, and returns how many got in.
func (s scene) admitsPods(project string, tries int) int {
	s.t.Helper()
	s.WaitExists("ServiceAccount", project+"/default")
	for i := range tries {
		err := s.TryApply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: pod-%d}, spec: {containers: [{name: app, image: app}]}}`, project, i))
		if err != nil && strings.Contains(err.Error(), "exceeded quota") {
			return i
		}
		s.Must(err)
	}
	return tries
}

func TestNothingIsReadyUntilTheControllerManagerEnforcesIt(t *testing.T) {
	s := withoutGroups(t)
	edited, small := s.quota(tenPods), s.quota(`resourceQuota: {hard: {pods: 1}}`)
	untouched := s.project(`admins: [ann], quota: {quotaName: %s}`, edited)
	growing := s.project(`admins: [ann, bob], quota: {quotaName: %s}`, edited)
	switching := s.project(`admins: [ann], quota: {quotaName: %s}`, s.quota(tenPods))
	overriding := s.project(`admins: [ann], quota: {quotaName: %s}`, s.quota(tenPods))
	adopted := s.foreignNamespace(`annotations: {knockon.dev/adopt: %[1]s}`)
	s.Createf(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: old}, spec: {hard: {pods: 1}}}`, adopted)
	s.waitUpdated(edited, 2)
	mark := s.quietMark()

	resume := s.PauseControllerManager()
	fresh := s.Name("fresh")
	s.define(fresh, `admins: [ann], quota: {quotaName: %s}, deletionPolicy: Delete`, small)
	s.define(adopted, `quota: {quotaName: %s}, replaces: [{kind: ResourceQuota, name: old}]`, small)
	s.Patch(quotaKind, edited, `spec: {resourceQuota: {hard: {pods: 2}}}`)
	s.WaitField("ResourceQuota", growing+"/default", "spec.hard.pods", "2")
	s.Patch(definitionKind, growing, `spec: {admins: [ann, cy]}`)
	s.Patchf(definitionKind, switching, `spec: {admins: [ann, cy], quota: {quotaName: %s}}`, small)
	s.Patch(definitionKind, overriding, `spec: {admins: [ann, cy], quota: {overrides: {pods: 1}}}`)

	for _, p := range []string{fresh, adopted, growing, switching, overriding} {
		s.waitNotReady(p, "QuotaPending", "kube-controller-manager", p+"/default")
	}
	s.waitMessage(quotaKind, edited, "Ready", "False", "QuotaPending", "kube-controller-manager", "0 of 2")
	expectWaiting := func() {
		s.expectAccess(fresh, "")
		s.expectAccess(growing, "admin=ann,cy")
		s.expectAccess(switching, "admin=ann")
		s.expectAccess(overriding, "admin=ann")
		s.Get("ResourceQuota", adopted+"/old")
	}
	expectWaiting()
	s.op.Restart()
	s.expectNone("write to a definition that only follows the quota", s.requestsSince(mark).Writes().On("projectdefinitions/status").Named(untouched))
	expectWaiting()

	resume()
	s.waitUpdated(edited, 2)
	for _, p := range []string{fresh, adopted, growing, switching, overriding} {
		s.waitReady(p)
	}
	s.expectAccess(fresh, "admin=ann")
	s.expectAccess(switching, "admin=ann,cy")
	s.expectAccess(overriding, "admin=ann,cy")
	s.expectAbsent("ResourceQuota", adopted+"/old")
	if got := s.admitsPods(fresh, 3); got != 1 {
		t.Errorf("%d pods were admitted under pods: 1", got)
	}
}

func TestReadyMeansEnforcedAtTheStockRate(t *testing.T) {
	const followers = 50 // more than the controller manager's burst
	s := withoutGroups(t)
	quota := s.quota(`resourceQuota: {hard: {pods: 10}}`)
	var projects []string
	for range followers {
		projects = append(projects, s.Name("follower"))
		s.define(projects[len(projects)-1], `quota: {quotaName: %s}`, quota)
	}
	s.waitUpdated(quota, followers)
	s.UseStockControllerManager()

	mark := s.quietMark()
	s.Patch(quotaKind, quota, `spec: {resourceQuota: {hard: {pods: 1}}}`)
	fresh := s.project(`admins: [ann], quota: {quotaName: %s}`, quota)
	s.expectField("ResourceQuota", fresh+"/default", "status.hard.pods", "1")
	s.waitUpdated(quota, followers+1)
	for _, live := range s.List("ResourceQuota", "") {
		if got := live.Field("status.hard.pods"); slices.Contains(projects, live.GetNamespace()) && got != "1" {
			t.Errorf("the quota is Ready, and %s still enforces %s pods", live.Key(), got)
		}
	}
	if writes := s.requestsSince(mark).Writes().On("projectdefinitions/status"); len(writes) != len(writes.Named(fresh)) {
		t.Errorf("the edit wrote to definitions:\n%s", writes)
	}
}

func TestProjectsCarryOnWhileTheirQuotaIsInvalid(t *testing.T) {
	s := withoutGroups(t)
	quota := s.quota(tenPods)
	p, empty := s.project(`admins: [ann, bob], quota: {quotaName: %s}`, quota), s.project(`quota: {quotaName: %s}`, quota)
	moving := s.project(`admins: [ann], quota: {quotaName: %s}`, s.quota(`resourceQuota: {hard: {pods: 99}}`))
	mark := s.quietMark()
	s.Patch(quotaKind, quota, `spec: {resourceQuota: {hard: {request.cpu: "2"}}}`)
	s.waitMessage(quotaKind, quota, "Ready", "False", "InvalidSpec", "request.cpu")
	s.expectNone("write but the quota's reports", withoutReports(s.requestsSince(mark).Writes()))

	fresh := s.Name("fresh")
	s.define(fresh, `admins: [ann], quota: {quotaName: %s}`, quota)
	s.define(moving, `admins: [ann, cy], quota: {quotaName: %s}`, quota)
	s.waitNotReady(moving, "InvalidSpec", quota, "request.cpu")
	s.whileDown(func() {
		s.Patch(definitionKind, p, `spec: {admins: [ann, cy]}`)
		s.Patch(definitionKind, empty, `spec: {admins: [cy]}`)
	})
	s.waitReady(p)
	s.waitReady(empty)
	s.waitNotReady(fresh, "InvalidSpec", quota, "request.cpu")
	s.settle()
	s.expectAccess(p, "admin=ann,cy")
	s.expectAccess(empty, "admin=cy")
	s.expectAccess(fresh, "")
	s.expectAccess(moving, "admin=ann")
	s.expectField("ResourceQuota", p+"/default", "spec.hard", `{"pods":"10"}`)
}
