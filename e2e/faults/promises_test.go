package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The faults in this file are judged while they last, since all looks well once they have
// ended. Each works on pinned objects, which no random edit touches.

// pauseControllerManager freezes every ResourceQuota's status.hard, and then asks for new
// limits in three ways. None of them can be enforced, so nothing may say Ready or give access.
func pauseControllerManager(r *run, f *fault) func() {
	resume, mark := r.h.PauseControllerManager(), r.witness.mark()
	r.managerPaused = true
	f.hits.Add(1)

	old, q := r.lagging, r.lagging.quota
	q.hard, old.overrides = r.freshLimit("pods"), r.freshLimit("services")
	edited := map[string]revision{"ProjectQuota " + q.name: r.apply(q.manifest()), "ProjectDefinition " + old.name: r.apply(old.manifest())}
	created := r.addPinnedProject(r.fresh("team"), q)
	edited["ProjectDefinition "+created.name] = 0

	f.until = func() error {
		for _, w := range r.witness.since(mark) {
			if edit, ok := edited[w.object]; ok && w.ready && w.revision > edit {
				r.t.Errorf("%s said Ready before status.hard had its limits: %s", w.object, w)
			}
			if kind, _, _ := strings.Cut(w.object, " "); w.project == created.name && (kind == "RoleBinding" || kind == "Group") {
				r.t.Errorf("%s gave access before status.hard had its limits: %s", created.name, w)
			}
		}
		if r.t.Failed() {
			r.t.FailNow()
		}
		return errors.Join(r.readyReason(old, "QuotaPending"), r.readyReason(created, "QuotaPending"))
	}
	return func() {
		resume()
		if r.managerPaused = false; r.managerRestartOwed {
			r.restartControllerManager()
		}
	}
}

func (r *run) freshLimit(resource string) quantities {
	r.serial++
	return quantities{resource: {strconv.Itoa(r.serial), strconv.Itoa(r.serial)}}
}

func (r *run) readyReason(p *project, reason string) error {
	return r.h.Get("ProjectDefinition", p.name).CheckCondition("Ready", "False", reason)
}

// refuseAllButRevoking takes two users off a project in which all else fails: a dependency of
// one binding is missing, and writes in its namespace are forbidden. Those to its bindings
// are forbidden only at first.
func refuseAllButRevoking(r *run, f *fault) func() {
	p := r.audited
	var toBindings atomic.Int64
	detach := attach(&hook{request: func(req *http.Request, next roundTrip) (*http.Response, error) {
		if !isWrite(req) || !strings.Contains(req.URL.Path, "/namespaces/"+p.name+"/") ||
			strings.Contains(req.URL.Path, "/rolebindings") && toBindings.Add(1) > 2 {
			return next(req)
		}
		f.hits.Add(1)
		return failure(http.StatusForbidden, metav1.StatusReasonForbidden)
	}}, r.replicas.proxies()...)
	r.remove("ConfigMap", "platform/on-call")
	r.tamper("ResourceQuota", p.name+"/default", `spec: {hard: {pods: "9999"}}`)

	var leavers []string
	for _, level := range []string{"admin", auditor} {
		leaver := p.users[level][0]
		leavers, r.leaving[leaver] = append(leavers, leaver), p
		p.users[level] = append(p.users[level][1:], r.fresh("user"))
	}
	r.apply(p.manifest())

	f.until = func() error {
		for role, users := range r.snapshotOf("RoleBinding", groupKind).holders(p.name) {
			if i := slices.IndexFunc(users, func(user string) bool { return slices.Contains(leavers, user) }); i >= 0 {
				return fmt.Errorf("%s was removed from %s, and keeps the role %s while something else fails", users[i], p.name, role)
			}
		}
		return nil
	}
	return func() {
		detach()
		r.apply(onCall)
	}
}

// A battleground is a field that a rival keeps changing back.
type battleground struct{ ownerKind, ownerKey, kind, key, patch string }

// fight has a rival undo every repair of a project's object and of a template's child. Both
// owners must say so, with a Warning, and the repairs must back off.
func fight(r *run, f *fault) func() {
	p, s := r.contested.name, r.contestedSite.name
	grounds := []battleground{
		pick(r.random, []battleground{
			{"ProjectDefinition", p, "ResourceQuota", p + "/default", `spec: {hard: {pods: "9999"}}`},
			{"ProjectDefinition", p, "RoleBinding", p + "/" + p + "-admin", "subjects: [{kind: User, name: rival}]"},
			{"ProjectDefinition", p, groupKind, p + "-admin", "users: [rival]"},
			{"ProjectDefinition", p, "Namespace", p, "metadata: {labels: {" + quotaLabel + ": rival}}"},
		}),
		{"Site", "shop/" + s, "ConfigMap", "shop/" + s + "-home", "data: {copy: rival}"},
	}
	began, mark, starts := time.Now(), r.witness.mark(), r.replicas.starts
	ctx, stop := context.WithCancel(r.t.Context())
	var rivals sync.WaitGroup
	for _, g := range grounds {
		rivals.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				// Most of these change nothing, and some meet an API server that is away.
				// A cancelled request could still land later, so each runs to its end.
				_, _ = r.h.Cluster.Patch(r.t.Context(), g.kind, g.key, g.patch)
			}
		})
	}

	var reported time.Time
	f.until = func() error {
		var errs []error
		f.hits.Store(0)
		for _, g := range grounds {
			repairs := len(slices.DeleteFunc(r.witness.since(mark), func(w write) bool { return w.object != strings.Split(g.kind, ".")[0]+" "+g.key }))
			f.hits.Add(int64(repairs))
			if allowed := allowedRepairs(time.Since(began), 1+r.replicas.starts-starts); repairs > allowed {
				r.t.Fatalf("%s %s was written %d times in a fight of %s; want at most %d", g.kind, g.key, repairs, time.Since(began).Round(time.Second), allowed)
			}
			errs = append(errs, r.h.Get(g.ownerKind, g.ownerKey).CheckCondition("Ready", "False", "Contested"))
			if !r.witness.sentEvent("Warning", "Contested", g.ownerKind) {
				errs = append(errs, fmt.Errorf("%s %s got no Warning", g.ownerKind, g.ownerKey))
			}
		}
		if reported.IsZero() {
			if err := errors.Join(errs...); err != nil {
				return err
			}
			reported = time.Now()
		}
		if time.Since(reported) < 2*time.Second {
			return errors.New("the fight goes on, to show that the repairs have slowed")
		}
		return nil
	}
	return func() {
		stop()
		rivals.Wait()
	}
}

// allowedRepairs bounds the writes to one object in a fight. Each process makes five prompt
// repairs and five while it backs off to one in 30 s. A few more come from lost replies and
// from changes to the object's inputs.
func allowedRepairs(fought time.Duration, processes int) int {
	const prompt, slowing, others = 5, 5, 10
	return processes*(prompt+slowing) + int(fought/(30*time.Second)) + others
}
