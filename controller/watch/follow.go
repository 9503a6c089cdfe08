package watch

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/schema"
)

const (
	// The backoff between attempts doubles from minBackoff to maxBackoff, which
	// is therefore how late a newly installed kind can be noticed.
	minBackoff = 250 * time.Millisecond
	maxBackoff = 3 * time.Second
	// rediscoveryInterval is how often a healthy watch of a custom kind repeats discovery.
	rediscoveryInterval = time.Minute
	// grace is how long a failure counts as Pending, so that a brief one is not written to every dependent's status.
	grace = 3 * time.Second
	// slowSyncThreshold is how long a first list may take before that is reported.
	slowSyncThreshold = 30 * time.Second
)

var errVersionChanged = errors.New("moving to another version")

// A follower runs one watch. Only its own goroutine touches it.
type follower struct {
	*Watch
	log      logr.Logger
	versions resolver
	// everSynced and failingSince decide whether a failure is still within grace.
	everSynced   bool
	failingSince time.Time
	backoff      time.Duration
}

func (w *Watch) follow(ctx context.Context) {
	f := &follower{
		Watch:    w,
		log:      logr.FromContextOrDiscard(ctx).WithValues("kind", w.spec.Kind.String(), "scope", w.spec.Scope()),
		versions: resolver{clients: w.set.clients, spec: w.spec},
	}
	for {
		resource, err := f.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		f.fail(resource, err)
		if !sleep(ctx, f.backoff) {
			return
		}
		f.backoff = min(max(2*f.backoff, minBackoff), maxBackoff)
	}
}

// serve finds the kind and keeps its informers running until they fail or another version must be read.
func (f *follower) serve(ctx context.Context) (schema.Resource, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f.interrupt.Store(&stop)

	found, err := f.versions.resolve(ctx)
	if err != nil {
		return schema.Resource{}, err
	}
	if !f.failingSince.IsZero() {
		// Where lists work and watches do not, the informers would sync and fail by turns.
		if err := f.probeWatches(ctx, found.resource); err != nil {
			return found.resource, err
		}
	}
	objects, synced, err := f.startInformers(ctx, found.resource, stop)
	if err != nil {
		return found.resource, err
	}
	if !f.awaitSync(ctx, synced) {
		return found.resource, context.Cause(ctx)
	}

	// After a failure, repeat discovery sooner at first: discovery and OpenAPI lag behind a change to a CRD.
	interval := rediscoveryInterval
	if !f.failingSince.IsZero() {
		interval = time.Second
	}
	f.everSynced, f.failingSince, f.backoff = true, time.Time{}, minBackoff
	f.log.Info("Watching", "version", found.resource.Version)
	f.markSynced(found, objects)
	return found.resource, f.supervise(ctx, found, objects, interval)
}

func (f *follower) markSynced(found served, objects *store) {
	if found.skipReason != "" && found.skipReason != f.view.Load().skipReason {
		f.log.Info("Not following the preferred version; "+renameAdvice, "version", found.resource.Version, "cause", found.skipReason)
	}
	f.versions.rememberFields(found.resource)
	f.publish(&view{served: found, objects: objects})
}

func (f *follower) awaitSync(ctx context.Context, synced []cache.DoneChecker) bool {
	timed, cancel := context.WithTimeout(ctx, slowSyncThreshold)
	defer cancel()
	if cache.WaitFor(timed, "", synced...) {
		return true
	}
	if ctx.Err() == nil {
		f.report(&Unavailable{Kind: f.spec.Kind, State: Failing, Cause: "its first list has not finished"})
	}
	return cache.WaitFor(ctx, "", synced...)
}

// supervise repeats discovery, and returns when the informers have failed or must be replaced.
func (f *follower) supervise(ctx context.Context, current served, objects *store, interval time.Duration) error {
	_, builtin := schema.Builtin(f.spec.Kind)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-f.recheck:
			sleep(ctx, minBackoff)
			interval = time.Second
		case <-time.After(interval):
			interval = min(2*interval, rediscoveryInterval)
			objects.sweep()
			if objects.bodies != nil {
				objects.bodies.sweep()
			}
			if builtin {
				continue
			}
		}

		found, err := f.versions.resolve(ctx)
		switch {
		case StateOf(err) != "" || apierrors.IsServiceUnavailable(err) || utilnet.IsConnectionRefused(err):
			return err
		case err != nil:
			f.log.V(1).Info("Discovery failed; the watch goes on", "cause", err.Error())
			interval = min(interval, maxBackoff)
		case found.resource.GVR() != current.resource.GVR() || found.resource.Namespaced != current.resource.Namespaced:
			return errVersionChanged
		case !reflect.DeepEqual(found, current):
			current = found
			f.markSynced(found, objects)
		}
	}
}

func (f *follower) fail(resource schema.Resource, err error) {
	// While the API server is down no status can be written, so the grace period starts only once it is back.
	unreachable := utilnet.IsConnectionRefused(err)
	if errors.Is(err, errNoWatch) && f.State() == Synced {
		f.log.Info("The cache is out of date, and is not read until a new list succeeds", "cause", err.Error())
	}
	if f.failingSince.IsZero() || unreachable {
		f.failingSince = time.Now()
	}
	problem := *f.spec.explain(resource, err)
	brief := time.Since(f.failingSince) < grace
	// Discovery may list no version for a moment while a CRD changes versions. So believe at once that
	// the CRD is gone only if the cache is empty: deleting a CRD deletes its objects first.
	if problem.State == Absent && resource.Plural == "" && (!brief || f.view.Load().objects.isEmpty()) {
		f.versions.forgetFields()
	}
	if brief && (f.everSynced || problem.State == Failing) {
		// A failure that is already reported stays so.
		if f.State() != Synced && f.State() != Pending {
			return
		}
		problem.State = Pending
	}
	if unreachable && f.backoff == maxBackoff {
		f.log.Info("Cannot reach the API server", "cause", err.Error())
	}
	f.report(&problem)
}

func (f *follower) report(problem *Unavailable) {
	last := *f.view.Load()
	if last.err != nil && last.err.State == problem.State && (last.err.Cause == problem.Cause || problem.State == Pending || problem.State == Failing) {
		return
	}
	switch {
	case problem.State == Pending:
		f.log.V(1).Info("Watch interrupted", "cause", problem.Cause)
	case problem.State == Absent && f.spec.Optional:
		f.log.Info("The cluster does not serve this optional kind")
	default:
		f.log.Error(problem, "KindUnavailable: nothing is pruned or triggered for this kind until it is back", "state", problem.State)
	}
	last.err = problem
	f.publish(&last)
}

func (f *follower) publish(v *view) {
	f.view.Store(v)
	// Dependents can do nothing about a Pending watch, so they are woken by its next state.
	if v.err == nil || v.err.State != Pending {
		f.set.listener.Reset(f.Watch)
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
