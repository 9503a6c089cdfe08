package project

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

func TestWhatAPassOverAProvisionedProjectDoes(t *testing.T) {
	const (
		annAndCy = `admins: [ann, cy], `
		small    = `quota: {quotaName: small}`
		binding  = "write RoleBinding atlas-admin"
	)
	// The project has the admins ann and bob, and the quota small.
	for _, c := range []struct {
		name     string
		edit     func(*world)
		rejected string
		writes   []string
		reason   string
		admins   string
	}{
		{name: "nothing has changed", edit: func(*world) {}, admins: "ann bob"},
		{name: "one admin takes another's place in one write", edit: func(w *world) { w.define(annAndCy + small) }, writes: []string{binding}, admins: "ann cy"},
		{
			name: "a quota edit writes the limit and reports nothing", edit: func(w *world) { w.setQuota("small", "pods: 1") },
			writes: []string{"write " + quotaKey}, admins: "ann bob",
		},
		{
			name: "a new generation is not Ready during that edit, though it may add a user", edit: func(w *world) { w.setQuota("small", "pods: 1"); w.define(annAndCy + small) },
			writes: []string{"write " + quotaKey, binding}, reason: reasonQuotaPending, admins: "ann cy",
		},
		{
			name: "a new user waits for new overrides", edit: func(w *world) { w.define(annAndCy + `quota: {quotaName: small, overrides: {pods: 1}}`) },
			writes: []string{"write " + quotaKey, binding}, reason: reasonQuotaPending, admins: "ann",
		},
		{
			name: "a new user waits for another quota", edit: func(w *world) { w.setQuota("tiny", "pods: 1"); w.define(annAndCy + `quota: {quotaName: tiny}`) },
			writes: []string{"write Namespace atlas", "write " + quotaKey, binding}, reason: reasonQuotaPending, admins: "ann",
		},
		{
			name: "a new user waits for an override to go", edit: func(w *world) {
				w.define(`admins: [ann, bob], quota: {quotaName: small, overrides: {pods: 50}}`)
				w.settle()
				w.define(annAndCy + small)
			},
			writes: []string{"write Namespace atlas", "write " + quotaKey, binding}, reason: reasonQuotaPending, admins: "ann",
		},
		{
			name: "an override cannot go while the quota is invalid", edit: func(w *world) {
				w.define(`admins: [ann, bob], quota: {quotaName: small, overrides: {pods: 50}}`)
				w.settle()
				w.setQuota("small", "request.cpu: 2")
				w.define(`admins: [ann, bob], ` + small)
			},
			writes: []string{"write Namespace atlas"}, reason: reasonInvalidSpec, admins: "ann bob",
		},
		{
			name: "a deleted ResourceQuota is no edit of the quota, so its wait is reported", edit: func(w *world) { delete(w.objects, quotaKey) },
			writes: []string{"write " + quotaKey}, reason: reasonQuotaPending, admins: "ann bob",
		},
		{
			name: "with the finalizer on, the witness stands in while a new admin waits", edit: func(w *world) {
				w.define(`admins: [ann], deletionPolicy: Delete, ` + small)
				w.settle()
				w.define(`admins: [cy], deletionPolicy: Delete, quota: {quotaName: small, overrides: {pods: 1}}`)
				w.objects[definitionKey].SetFinalizers([]string{wellknown.DeleteFinalizer})
			},
			writes: []string{"write " + quotaKey, "delete RoleBinding atlas-admin", "write RoleBinding " + witnessName}, reason: reasonQuotaPending,
		},
		{
			name: "a rejected limit only lets access shrink", edit: func(w *world) { w.setQuota("small", "pods: 1"); w.define(annAndCy + small) }, rejected: "ResourceQuota",
			writes: []string{binding}, reason: decide.ReasonApplyFailed, admins: "ann",
		},
		{
			name: "a missing quota removes no limit", edit: func(w *world) { delete(w.objects, "ProjectQuota small"); w.define(annAndCy + small) },
			writes: []string{binding}, reason: reasonQuotaNotFound, admins: "ann",
		},
		{
			name: "an invalid quota stops nothing", edit: func(w *world) { w.setQuota("small", "request.cpu: 2"); w.define(annAndCy + small) },
			writes: []string{binding}, admins: "ann cy",
		},
		{
			name: "an invalid definition only revokes", edit: func(w *world) { w.define(annAndCy + `quota: {overrides: {"two words": 1}}`) },
			writes: []string{binding}, reason: reasonInvalidSpec, admins: "ann",
		},
		{
			name: "a dependency of a kind that is not watched only revokes", edit: func(w *world) { w.define(annAndCy + small + `, dependsOn: [{apiVersion: v1, kind: Pod, name: gate}]`) },
			writes: []string{binding}, reason: reasonKindNotWatched, admins: "ann",
		},
		{name: "a suspended project is left alone", edit: func(w *world) { w.define(annAndCy + `suspend: true`) }, reason: reasonSuspended, admins: "ann bob"},
		{
			name: "with Delete and nobody left, the witness comes before the finalizer", edit: func(w *world) { w.define(small + `, deletionPolicy: Delete`) },
			writes: []string{"delete RoleBinding atlas-admin", "write RoleBinding " + witnessName, "write " + definitionKey},
		},
		{
			name: "no finalizer without a binding", edit: func(w *world) { w.define(small + `, deletionPolicy: Delete`) }, rejected: "RoleBinding " + witnessName,
			writes: []string{"delete RoleBinding atlas-admin"}, reason: decide.ReasonApplyFailed,
		},
		{
			name: "what is replaced stays until the new limits are enforced", edit: func(w *world) {
				w.put(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: old, namespace: atlas}}`)
				w.setQuota("small", "pods: 1")
				w.define(`admins: [ann, bob], replaces: [{kind: ResourceQuota, name: old}], ` + small)
			},
			writes: []string{"write " + quotaKey}, reason: reasonQuotaPending, admins: "ann bob",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, GroupsNone)
			w.setQuota("small", "pods: 10")
			w.define(`admins: [ann, bob], ` + small)
			w.settle()
			c.edit(w)
			writes, problem := w.pass(slices.DeleteFunc([]string{c.rejected}, func(prefix string) bool { return prefix == "" })...)
			reason := ""
			if problem != nil {
				reason = decide.NotReady(problem).Reason
			}
			if admins := strings.Join(w.holders("admin"), " "); !slices.Equal(writes, c.writes) || reason != c.reason || admins != c.admins {
				t.Errorf("got the writes %q, the problem %v and the admins %q\nwant %q, %q and %q", writes, problem, admins, c.writes, c.reason, c.admins)
			}
		})
	}
}

func TestLimitsComeBeforeAccessAndRevokingNeverWaits(t *testing.T) {
	users := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"ann", "bob", "cy", "oidc:di"}), rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.SampledFrom([]GroupMode{GroupsNone, GroupsOpenShift}).Draw(t, "groups"))
		define := func(label, quota string) map[string][]string {
			listed, spec := map[string][]string{}, "quota: "+quota
			for _, level := range Levels {
				listed[level] = users.Draw(t, label+" "+level)
				spec += fmt.Sprintf(", %ss: [%s]", level, strings.Join(listed[level], ", "))
			}
			w.define(spec)
			return listed
		}
		w.setQuota("small", "pods: 10")
		w.setQuota("tiny", "pods: 1")
		w.setQuota("invalid", "request.cpu: 2")
		before := map[string][]string{}
		if rapid.Bool().Draw(t, "provisioned") {
			before = define("before", "{quotaName: small}")
			w.settle()
		}
		// The pods that each allows. Those that cannot be read allow none.
		quotas := map[string]string{"{quotaName: small}": "10", "{quotaName: tiny}": "1", "{quotaName: small, overrides: {pods: 2}}": "2", "{quotaName: invalid}": "none", "{quotaName: missing}": "none"}
		quota := rapid.SampledFrom(sortedKeys(quotas)).Draw(t, "quota")
		after := define("after", quota)

		for range 3 {
			rejected := rapid.SliceOfN(rapid.SampledFrom([]string{"Namespace", "ResourceQuota", "LimitRange", "Group", "Group atlas-admin", "RoleBinding atlas-member"}), 0, 2).Draw(t, "rejected")
			_, problem := w.pass(rejected...)
			inForce := w.objects["LimitRange default"] != nil && w.enforcedPods() == quotas[quota]
			for _, level := range Levels {
				holders, had, wanted := sets.New(w.holders(level)...), sets.New(before[level]...), sets.New(after[level]...)
				switch {
				case !had.IsSuperset(holders) && !inForce:
					t.Fatalf("%v became %s before the limits were enforced", sets.List(holders.Difference(had)), level)
				case !wanted.IsSuperset(holders) && !slices.Contains(rejected, "RoleBinding atlas-"+level):
					t.Fatalf("%v is still %s", sets.List(holders.Difference(wanted)), level)
				case !holders.IsSuperset(had.Intersection(wanted)):
					t.Fatalf("only %v is %s, though nobody else was taken off", sets.List(holders), level)
				case problem == nil && (!holders.Equal(wanted) || !inForce):
					t.Fatalf("Ready with %v as %s; limits in force: %t", sets.List(holders), level, inForce)
				}
			}
			if rapid.Bool().Draw(t, "enforced") {
				w.enforce()
			}
		}
	})
}
