package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
)

// serve listens for probes and scrapes until ctx ends. The two may share an address.
func (c *config) serve(ctx context.Context, background *sync.WaitGroup, engine *controller.Engine) error {
	muxes := map[string]*http.ServeMux{c.flags.metricsAddress: http.NewServeMux(), c.flags.probeAddress: http.NewServeMux()}
	muxes[c.flags.metricsAddress].Handle("GET /metrics", promhttp.HandlerFor(engine.Metrics.Registry, promhttp.HandlerOpts{DisableCompression: true}))
	muxes[c.flags.probeAddress].Handle("GET /readyz", &readiness{watches: engine.Watches})
	muxes[c.flags.probeAddress].HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	delete(muxes, "0")

	for address, mux := range muxes {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another --metrics-bind-address or --health-probe-bind-address, or 0 for none", err)
		}
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		background.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				c.log.Error(err, "Serving stopped", "address", address)
			}
		})
	}
	return nil
}

// readiness turns ready once every watch has had its first answer, good or bad.
// One missing kind must not stall a rollout that the others need; the body and
// the metrics name it. It is not ready while an outage leaves no watch synced.
type readiness struct {
	watches *watch.Set
	reached atomic.Bool
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	all := r.watches.All()
	states := sets.New[watch.State]()
	for _, one := range all {
		states.Insert(one.State())
	}
	if !states.Has(watch.Pending) {
		r.reached.Store(true)
	}
	verdict := "ok"
	if !r.reached.Load() || !states.Has(watch.Synced) && states.HasAny(watch.Pending, watch.Failing) {
		verdict = "not ready"
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = fmt.Fprintln(w, verdict)
	for _, one := range all {
		_, _ = fmt.Fprintf(w, "%s (%s): %s\n", one.Spec().Kind, one.Spec().Scope(), one.State())
	}
}
