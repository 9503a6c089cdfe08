// Package leader lets one of several processes reconcile, by a Lease.
package leader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	// With client-go's jitter, a standby looks at the Lease at least every 2.2 s.
	retryPeriod = time.Second
)

// errLost means that the process held the Lease and no longer does.
var errLost = errors.New("lost the Lease")

// An Election is one process's candidacy.
type Election struct {
	lock *lock
}

// New prepares a candidacy for the named Lease. EnsureNamespace is called if its namespace is missing.
func New(config *rest.Config, namespace, name string, ensureNamespace func(context.Context) error) (*Election, error) {
	config = rest.CopyConfig(config)
	// A renewal must not queue behind a fan-out, nor one slow request use up the deadline.
	config.RateLimiter, config.Timeout = nil, renewDeadline/2
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("lease client: %w", err)
	}
	host, _ := os.Hostname() // the random part alone would do
	return &Election{lock: &lock{ensureNamespace: ensureNamespace, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(8)},
	}}}, nil
}

// Run waits for the Lease and then calls lead, whose context ends if the Lease is
// lost. It gives the Lease up only after lead has returned, so that no worker
// outlives it. If stop closes first, it returns without having led.
func (e *Election) Run(ctx context.Context, stop <-chan struct{}, lead func(context.Context)) error {
	campaign, resign := context.WithCancel(ctx)
	defer resign()
	e.lock.deposed = resign

	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(campaign)
	}()

	select {
	case <-stop:
	case leading := <-elected:
		logr.FromContextOrDiscard(ctx).Info("Leading", "identity", e.lock.Identity())
		lead(leading)
		if leading.Err() != nil {
			err = errLost
		}
	}
	resign()
	<-ended
	return err
}

// Fence wraps a transport so that it refuses to write unless the Lease is
// known to be ours. The elector alone would notice too late: after a pause of
// the whole process, its deadline only begins to run.
func (e *Election) Fence(next http.RoundTripper) http.RoundTripper {
	return fence{next: next, lock: e.lock}
}

type fence struct {
	next http.RoundTripper
	lock *lock
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if renewed := f.lock.renewed.Load(); request.Method != http.MethodGet && (renewed == nil || time.Since(*renewed) > renewDeadline) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errLost
	}
	return f.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }

// A lock notes when the Lease was last ours for certain.
type lock struct {
	resourcelock.Interface
	ensureNamespace func(context.Context) error
	// deposed is called on seeing our Lease in other hands.
	deposed func()
	renewed atomic.Pointer[time.Time]
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && l.renewed.Swap(nil) != nil {
		l.deposed()
	}
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.write(ctx, record, l.Interface.Create)
	if apierrors.IsNotFound(err) {
		if err = l.ensureNamespace(ctx); err == nil {
			err = l.write(ctx, record, l.Interface.Create)
		}
	}
	return err
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	began := time.Now()
	if record.HolderIdentity != l.Identity() {
		l.renewed.Store(nil)
		return send(ctx, record)
	}
	err := send(ctx, record)
	if err == nil {
		l.renewed.Store(&began)
	}
	return err
}
