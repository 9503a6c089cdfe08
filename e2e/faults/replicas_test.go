package faults

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

const leaderElect = "--leader-elect"

var operatorFlags = []string{
	"--config=testdata/watches.yaml", "--restarts",
	// No limit holds a change back for long, and workloads queue for their turn.
	"--restart-limit=0", "--trigger-limit=0", "--restart-delay=100ms", "--max-concurrent-restarts=2", "--restart-timeout=2s",
}

// A replica is one operator, which reaches the API server through a proxy of its own.
type replica struct {
	*harness.Operator
	proxy *proxy
	// up says that it is meant to be running.
	up bool
}

// replicas stands in for the operator's Deployment and its kubelet.
type replicas struct {
	t    *testing.T
	h    *harness.T
	all  []*replica
	want int
	// starts counts the processes that were started again.
	starts int
}

// startReplicas starts one operator. It holds no election, so it works as soon as it starts.
func startReplicas(t *testing.T, h *harness.T, w *witness) *replicas {
	rs := &replicas{t: t, h: h, want: 1}
	rs.add(w, operatorFlags)
	return rs
}

func (rs *replicas) add(w *witness, flags []string) {
	p := startProxy(rs.t, rs.h.Cluster.Config, w)
	operator := rs.h.StartOperatorWith(harness.OperatorOptions{Flags: flags, Server: p.url, NoWait: true})
	rs.all = append(rs.all, &replica{Operator: operator, proxy: p, up: true})
}

// scale replaces the operators with none, one, or an elected pair.
func (rs *replicas) scale(n int) {
	if n == rs.want {
		return
	}
	for _, r := range rs.running() {
		rs.stop(r)
	}
	rs.want = n
	flags := operatorFlags
	if n > 1 {
		flags = append(slices.Clip(flags), leaderElect)
	}
	// The last first: the install that comes with a new replica has the rights on the Lease.
	for i := n - 1; i >= 0; i-- {
		if i >= len(rs.all) {
			rs.add(rs.all[0].proxy.witness, flags)
			continue
		}
		rs.all[i].Options.Flags = flags
		rs.start(rs.all[i])
	}
	if n > 0 {
		rs.await(rs.ready)
	}
}

func (rs *replicas) running() []*replica {
	return slices.DeleteFunc(slices.Clone(rs.all), func(r *replica) bool { return !r.up })
}

func (rs *replicas) start(r *replica) {
	r.Start()
	r.up = true
	rs.starts++
}

func (rs *replicas) kill(r *replica) {
	r.Signal(syscall.SIGKILL)
	rs.reap(r, -1)
}

func (rs *replicas) stop(r *replica) {
	r.Signal(syscall.SIGTERM)
	rs.reap(r, 0)
}

// reap accepts one more way to end than the expected one: a leader must exit when it has lost its Lease.
func (rs *replicas) reap(r *replica, expected ...int) {
	r.up = false
	if code := r.WaitExit(); !slices.Contains(expected, code) && !strings.Contains(r.Instance.Logs(), "lost the Lease") {
		rs.t.Fatalf("the operator exited with status %d", code)
	}
}

func (rs *replicas) revive() {
	for _, r := range rs.running() {
		if !r.Running() {
			rs.reap(r)
			rs.start(r)
		}
	}
}

func (rs *replicas) await(check func() error) {
	rs.h.EventuallyWithin(restTimeout, func() error {
		rs.revive()
		return check()
	})
}

// leader returns the replica that reconciles.
func (rs *replicas) leader() (*replica, error) {
	for _, r := range rs.running() {
		if metrics, err := r.Instance.Metrics(rs.t.Context()); err == nil && metrics.Sum("knockon_leader") == 1 {
			return r, nil
		}
	}
	return nil, errors.New("no operator leads")
}

func (rs *replicas) awaitLeader() (leader *replica) {
	rs.await(func() (err error) {
		leader, err = rs.leader()
		return err
	})
	return leader
}

func (rs *replicas) ready() error {
	_, err := rs.leader()
	for _, r := range rs.running() {
		err = errors.Join(err, r.Probe("/readyz"))
	}
	return err
}

func (rs *replicas) settle() { rs.awaitLeader().Settle() }

func (rs *replicas) proxies() []*proxy {
	var proxies []*proxy
	for _, r := range rs.all {
		proxies = append(proxies, r.proxy)
	}
	return proxies
}
