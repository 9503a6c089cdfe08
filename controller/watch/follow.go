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
	// The pause before another try starts at shortestPause and doubles. Its cap
	// is how late a newly installed kind can be noticed.
	shortestPause = 250 * time.Millisecond
	longestPause  = 3 * time.Second
	// idleLook is how often a healthy watch of a custom kind asks how it is served.
	idleLook = time.Minute
	// grace keeps a hiccup out of a thousand conditions.
	grace = 3 * time.Second
	// slowSync is how long a first list may take before that is reported.
	slowSync = 30 * time.Second
)

var errMoved = errors.New("moving to another version")

// A follower runs one watch. Only its own goroutine touches it.
type follower struct {
	*Watch
	log      logr.Logger
	versions resolver
	// everSynced and troubleSince decide whether a failure is still within grace.
	everSynced   bool
	troubleSince time.Time
	pause        time.Duration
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
		if !sleep(ctx, f.pause) {
			return
		}
		f.pause = min(max(2*f.pause, shortestPause), longestPause)
	}
}

// serve finds the kind and keeps its informers running until they fail or the kind moves.
func (f *follower) serve(ctx context.Context) (schema.Resource, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f.interrupt.Store(&stop)

	found, err := f.versions.resolve(ctx)
	if err != nil {
		return schema.Resource{}, err
	}
	if !f.troubleSince.IsZero() {
		// Where lists work and watches do not, the informers would sync and fail by turns.
		if err := f.tryWatching(ctx, found.resource); err != nil {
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

	// After any upset, look again a few times: discovery and OpenAPI trail a CRD.
	look := idleLook
	if !f.troubleSince.IsZero() {
		look = time.Second
	}
	f.everSynced, f.troubleSince, f.pause = true, time.Time{}, shortestPause
	f.log.Info("Watching", "version", found.resource.Version)
	f.settleOn(found, objects)
	return found.resource, f.supervise(ctx, found, objects, look)
}

func (f *follower) settleOn(found served, objects *store) {
	if found.passedOver != "" && found.passedOver != f.view.Load().passedOver {
		f.log.Info("Not following the preferred version; "+cureForRename, "version", found.resource.Version, "cause", found.passedOver)
	}
	f.versions.hold(found.resource)
	f.publish(&view{served: found, objects: objects})
}

func (f *follower) awaitSync(ctx context.Context, synced []cache.DoneChecker) bool {
	patient, cancel := context.WithTimeout(ctx, slowSync)
	defer cancel()
	if cache.WaitFor(patient, "", synced...) {
		return true
	}
	if ctx.Err() == nil {
		f.report(&Unavailable{Kind: f.spec.Kind, State: Failing, Cause: "its first list has not finished"})
	}
	return cache.WaitFor(ctx, "", synced...)
}

// supervise returns when the running informers are no longer the right ones.
func (f *follower) supervise(ctx context.Context, current served, objects *store, look time.Duration) error {
	_, builtin := schema.Builtin(f.spec.Kind)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-f.recheck:
			sleep(ctx, shortestPause)
			look = time.Second
		case <-time.After(look):
			look = min(2*look, idleLook)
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
			look = min(look, longestPause)
		case found.resource.GVR() != current.resource.GVR() || found.resource.Namespaced != current.resource.Namespaced:
			return errMoved
		case !reflect.DeepEqual(found, current):
			current = found
			f.settleOn(found, objects)
		}
	}
}

func (f *follower) fail(resource schema.Resource, err error) {
	// With the API server itself away there is nobody to tell, and its return gets fresh grace.
	unreachable := utilnet.IsConnectionRefused(err)
	if errors.Is(err, errNoWatch) && f.State() == Synced {
		f.log.Info("The cache is out of date, and is not read until a new list succeeds", "cause", err.Error())
	}
	if f.troubleSince.IsZero() || unreachable {
		f.troubleSince = time.Now()
	}
	problem := *f.spec.explain(resource, err)
	brief := time.Since(f.troubleSince) < grace
	// Discovery may list no version for a moment, between two of them. A CRD that is really gone took its objects first.
	if problem.State == Absent && resource.Plural == "" && (!brief || f.view.Load().objects.isEmpty()) {
		f.versions.release()
	}
	if brief && (f.everSynced || problem.State == Failing) {
		// A failure that is already reported stays so.
		if f.State() != Synced && f.State() != Pending {
			return
		}
		problem.State = Pending
	}
	if unreachable && f.pause == longestPause {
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
	// Dependents can do nothing about a pending watch; whatever follows it wakes them.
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
