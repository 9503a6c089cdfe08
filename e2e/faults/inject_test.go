package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/e2e/harness"
)

// A faultKind is one thing that can go wrong.
type faultKind struct {
	name   string
	weight int
	// disrupts marks a fault that takes a process or its watches away. A round has one at most.
	disrupts bool
	// replicas is the number of operators that it needs, or 0 for any.
	replicas          int
	needsControlPlane bool
	begin             func(*run, *fault) (end func())
}

var faultKinds = []*faultKind{
	{name: "operator killed", weight: 6, disrupts: true, replicas: 1, begin: killLeader},
	{name: "leader killed", weight: 1, disrupts: true, replicas: 2, begin: killLeader},
	{name: "lagging standby takes over", weight: 2, disrupts: true, replicas: 2, begin: handOverToLaggard},
	{name: "API server restarted", weight: 3, disrupts: true, needsControlPlane: true, begin: restartAPIServer},
	{name: "watches expired", weight: 4, disrupts: true, needsControlPlane: true, begin: expireWatches},
	{name: "429", weight: 6, begin: failRequests(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, anyRequest)},
	{name: "500", weight: 7, begin: failRequests(http.StatusInternalServerError, metav1.StatusReasonInternalError, anyRequest)},
	{name: "conflicts", weight: 7, begin: failRequests(http.StatusConflict, metav1.StatusReasonConflict, isWrite)},
	{name: "delays", weight: 7, begin: delayRequests},
	{name: "lost replies", weight: 9, begin: loseReplies},
	{name: "dropped watches", weight: 6, begin: dropWatches},
	{name: "stalled watches", weight: 7, begin: stallWatches},
	{name: "admission refusals", weight: 6, begin: refuseAtAdmission},
	{name: "refused writes", weight: 4, begin: refuseAllButRevoking},
	{name: "controller manager paused", weight: 2, needsControlPlane: true, begin: pauseControllerManager},
	{name: "fight", weight: 2, begin: fight},
}

// resources are those that the operator watches, apart from ConfigMaps. Every fault that
// picks some of them adds ConfigMaps, so that [run.prod] can make it strike.
var resources = []string{
	"projectdefinitions", "projectquotas", "namespaces", "resourcequotas", "limitranges", "rolebindings", "groups",
	"secrets", "deployments", "statefulsets", "daemonsets", "databases", "backups", "sites",
}

func (r *run) someResources() []string { return append(some(r.random, resources...), "configmaps") }

// A fault is one occurrence of a kind.
type fault struct {
	*faultKind
	end func()
	// hits counts the processes, requests or events that it has struck.
	hits atomic.Int64
	// until, if set, returns nil once the operator has done what it must while the fault lasts.
	until func() error
}

var errNoHit = errors.New("it has not struck")

// mayEnd returns nil once the fault has had its effect.
func (f *fault) mayEnd() error {
	if f.until != nil {
		return f.until()
	}
	if f.hits.Load() == 0 {
		return errNoHit
	}
	return nil
}

var errInjected = errors.New("injected fault")

// dice are a fault's own, so that the operator's timing cannot alter the run's later draws.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func (r *run) newDice() *dice { return &dice{random: rand.New(rand.NewPCG(r.random.Uint64(), 0))} }

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(sides)
}

// killLeader kills the operator that reconciles, and starts it again at the end.
func killLeader(r *run, f *fault) func() {
	victim := r.replicas.awaitLeader()
	r.replicas.kill(victim)
	f.hits.Add(1)
	return func() { r.replicas.start(victim) }
}

// handOverToLaggard stops the leader while the standby's caches of some kinds are behind
// what the leader has already acted on.
func handOverToLaggard(r *run, f *fault) func() {
	leader := r.replicas.awaitLeader()
	standbys := slices.DeleteFunc(r.replicas.proxies(), func(p *proxy) bool { return p == leader.proxy })
	release := hold(f, r.someResources(), nil, standbys...)
	return func() {
		leader.proxy.setHooks(nil) // so that it can release the Lease; killLeader covers the wait
		r.replicas.stop(leader)
		r.replicas.awaitLeader()
		time.Sleep(quietTime) // it acts on what it has
		release()
		r.replicas.start(leader)
	}
}

func restartAPIServer(r *run, f *fault) func() {
	r.h.RestartAPIServer()
	f.hits.Add(1)
	// Kubernetes' own controllers would back off for up to a minute.
	return r.restartControllerManager
}

// restartControllerManager waits for the end of a pause, which a new process would cut short.
func (r *run) restartControllerManager() {
	if r.managerRestartOwed = r.managerPaused; !r.managerPaused {
		r.h.RestartControllerManager()
	}
}

// expireWatches lets watches fall behind, compacts away what they missed, and ends them
// cleanly, so that the operator tries to resume them.
func expireWatches(r *run, f *fault) func() {
	cut := hold(f, r.someResources(), io.EOF, r.replicas.proxies()...)
	return func() {
		r.h.CompactEtcd()
		cut()
	}
}

// stallWatches has the operator see some kinds late, its own writes too.
func stallWatches(r *run, f *fault) func() {
	return hold(f, r.someResources(), nil, r.replicas.proxies()...)
}

// hold keeps back the events of these resources. On release they arrive, or with an error are lost.
func hold(f *fault, resources []string, outcome error, proxies ...*proxy) (release func()) {
	released := make(chan struct{})
	detach := attach(&hook{event: func(ctx context.Context, resource string) error {
		if !slices.Contains(resources, resource) {
			return nil
		}
		f.hits.Add(1)
		select {
		case <-released:
			return outcome
		case <-ctx.Done():
			return ctx.Err()
		}
	}}, proxies...)
	return func() {
		detach()
		close(released)
	}
}

// dropWatches ends or breaks watches with an event on its way.
func dropWatches(r *run, f *fault) func() {
	d := r.newDice()
	return attach(&hook{event: func(context.Context, string) error {
		if d.roll(8) > 0 {
			return nil
		}
		f.hits.Add(1)
		return []error{io.EOF, errInjected}[d.roll(2)]
	}}, r.replicas.proxies()...)
}

func anyRequest(*http.Request) bool { return true }

// onOneInThree hands that share of the matching requests to strike.
func onOneInThree(r *run, f *fault, match func(*http.Request) bool, strike func(*dice, *http.Request, roundTrip) (*http.Response, error)) func() {
	d := r.newDice()
	return attach(&hook{request: func(req *http.Request, next roundTrip) (*http.Response, error) {
		if !match(req) || d.roll(3) > 0 {
			return next(req)
		}
		f.hits.Add(1)
		return strike(d, req, next)
	}}, r.replicas.proxies()...)
}

func failRequests(code int, reason metav1.StatusReason, match func(*http.Request) bool) func(*run, *fault) func() {
	return func(r *run, f *fault) func() {
		return onOneInThree(r, f, match, func(*dice, *http.Request, roundTrip) (*http.Response, error) {
			return failure(code, reason)
		})
	}
}

// delayRequests holds up a request on its way there, or its answer on the way back.
func delayRequests(r *run, f *fault) func() {
	return onOneInThree(r, f, anyRequest, func(d *dice, req *http.Request, next roundTrip) (*http.Response, error) {
		delay := time.Duration(d.roll(800)) * time.Millisecond
		if d.roll(2) == 0 {
			time.Sleep(delay)
		} else {
			defer time.Sleep(delay)
		}
		return next(req)
	})
}

// loseReplies lets a write through, and then breaks the stream or reports a timeout.
func loseReplies(r *run, f *fault) func() {
	// Or the watch would tell the operator what happened before it could retry.
	endLag := attach(&hook{event: func(context.Context, string) error {
		time.Sleep(200 * time.Millisecond)
		return nil
	}}, r.replicas.proxies()...)
	endLosses := onOneInThree(r, f, isWrite, func(d *dice, req *http.Request, next roundTrip) (*http.Response, error) {
		if response, err := next(req); err == nil {
			_ = response.Body.Close()
		}
		if d.roll(2) == 0 {
			return nil, errInjected
		}
		return failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
	})
	return func() {
		endLosses()
		endLag()
	}
}

func failure(code int, reason metav1.StatusReason) (*http.Response, error) {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: errInjected.Error(),
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if code == http.StatusTooManyRequests {
		header.Set("Retry-After", "1")
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	}
	body, err := json.Marshal(status)
	return &http.Response{StatusCode: code, Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}, err
}

// refuseAtAdmission has the API server itself refuse the operator's writes to some kinds.
func refuseAtAdmission(r *run, f *fault) func() {
	const message = "refused for a while"
	detach := attach(&hook{request: func(req *http.Request, next roundTrip) (*http.Response, error) {
		response, err := next(req)
		if err == nil && response.StatusCode == http.StatusUnprocessableEntity {
			if body, _ := peek(response); bytes.Contains(body, []byte(message)) {
				f.hits.Add(1)
			}
		}
		return response, err
	}}, r.replicas.proxies()...)
	// A wait would hold up the edits, and let the operator recover from the round's other faults.
	lift := r.h.Refuse(harness.Refusal{Resources: r.someResources(), Username: r.replicas.all[0].Install.Username, Message: message, NoWait: true})
	return func() {
		lift()
		detach()
	}
}
