// Package metrics declares every Prometheus metric of the operator. The names
// are a public interface.
package metrics

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"knockon.dev/knockon/controller/watch"
)

// Metrics is one process's registry and what is in it.
type Metrics struct {
	Registry *prometheus.Registry

	QueueDepth        *prometheus.GaugeVec
	QueueLatency      *prometheus.HistogramVec
	InFlight          *prometheus.GaugeVec
	Reconciles        *prometheus.CounterVec
	ReconcileDuration *prometheus.HistogramVec

	ProjectsNotReady *prometheus.GaugeVec
	QuotaOutdated    *prometheus.GaugeVec
	Restarts         prometheus.Counter
	Triggers         prometheus.Counter
	Rollouts         prometheus.Gauge
	Leader           prometheus.Gauge

	requests *prometheus.CounterVec
}

// New returns a fresh registry with all the metrics.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	in := promauto.With(registry)
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return in.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return in.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) *prometheus.HistogramVec {
		return in.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 4, 9)}, []string{"controller"})
	}
	return &Metrics{
		Registry:          registry,
		QueueDepth:        gauges("knockon_queue_depth", "Objects waiting to be reconciled.", "controller"),
		QueueLatency:      seconds("knockon_queue_latency_seconds", "Time that an object waited in the queue."),
		InFlight:          gauges("knockon_reconciles_in_flight", "Reconciles running now.", "controller"),
		Reconciles:        counters("knockon_reconciles_total", "Reconciles, by result: success, error, or waiting for a cache or a kind.", "controller", "result"),
		ReconcileDuration: seconds("knockon_reconcile_duration_seconds", "Time that a reconcile took."),
		ProjectsNotReady:  gauges("knockon_projects_not_ready", "Projects that are not Ready, by reason.", "reason"),
		QuotaOutdated:     gauges("knockon_quota_projects_outdated", "Projects, suspended ones aside, that lack their quota's current limits.", "quota"),
		Restarts:          counters("knockon_restarts_total", "Workloads restarted.").WithLabelValues(),
		Triggers:          counters("knockon_triggers_total", "Objects touched.").WithLabelValues(),
		Rollouts:          gauges("knockon_rollouts_in_flight", "Restarts whose rollout holds a place.").WithLabelValues(),
		Leader:            gauges("knockon_leader", "1 in the process that reconciles, 0 in a standby.").WithLabelValues(),
		requests:          counters("knockon_api_requests_total", "Requests to the API server, by verb and status code.", "verb", "code"),
	}
}

// ReportWatches adds the state of each watch in set.
func (m *Metrics) ReportWatches(set *watch.Set) {
	m.Registry.MustRegister(watchCollector{set})
}

var watchUp = prometheus.NewDesc("knockon_watch_up",
	"1 if the watch is synced, or its kind is optional and not installed.", []string{"kind", "scope", "state"}, nil)

type watchCollector struct{ set *watch.Set }

func (watchCollector) Describe(out chan<- *prometheus.Desc) { out <- watchUp }

func (c watchCollector) Collect(out chan<- prometheus.Metric) {
	// Two watches may differ only in what they hold, and a series must be unique.
	series := map[[3]string]float64{}
	for _, w := range append(c.set.OnDemand(), c.set.All()...) {
		spec, state, up := w.Spec(), w.State(), 0.0
		if state == watch.Synced || state == watch.Absent && spec.Optional {
			up = 1
		}
		series[[3]string{spec.Kind.String(), spec.Scope(), string(state)}] = up
	}
	for labels, up := range series {
		out <- prometheus.MustNewConstMetric(watchUp, prometheus.GaugeValue, up, labels[:]...)
	}
}

// CountRequests wraps the transport to the API server.
func (m *Metrics) CountRequests(next http.RoundTripper) http.RoundTripper {
	return countingTransport{next: next, requests: m.requests}
}

type countingTransport struct {
	next     http.RoundTripper
	requests *prometheus.CounterVec
}

func (t countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	code := "error"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	t.requests.WithLabelValues(verbOf(request), code).Inc()
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t countingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// verbOf gives the Kubernetes verb; a list counts as a get.
func verbOf(request *http.Request) string {
	switch {
	case request.Method == http.MethodPost:
		return "create"
	case request.Method == http.MethodPut:
		return "update"
	case request.Method == http.MethodGet && request.URL.Query().Get("watch") == "true":
		return "watch"
	}
	return strings.ToLower(request.Method)
}
