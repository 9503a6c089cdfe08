package restarts_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"testing"

	"k8s.io/client-go/rest"
)

// holdBack starts a proxy that answers no list or watch of a resource until release is called.
func (s *site) holdBack(resource string) (server string, release func()) {
	s.t.Helper()
	target, err := url.Parse(s.Cluster.Config.Host)
	s.Must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(s.Cluster.Config))
	s.Must(err)
	forward := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	released := make(chan struct{})
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == resource {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(func() { _ = proxy.Config.Close() }) // proxy.Close would wait for the watches
	return proxy.URL, func() { close(released) }
}

func TestTheCapHoldsWhenAKindListsLate(t *testing.T) {
	s := newSite(t).start("--restarts", "--max-concurrent-restarts=1")
	stateful, waiting := s.app("stateful"), s.app("waiting")
	stateful.enrol(workload{kind: "StatefulSet", spec: "replicas: 1, serviceName: db", annotations: auto, pod: usesBoth})
	waiting.enrol(usual)
	stateful.edit("ConfigMap", "a")
	stateful.waitRestartedAt("StatefulSet", "")
	s.op.Stop()

	waiting.edit("ConfigMap", "a")
	server, release := s.holdBack("statefulsets")
	s.op.Options.Server, s.op.Options.NoWait = server, true
	s.op.Start()
	// A record shows that the operator is at work on Deployments, and that only restarts wait.
	witness := s.app("witness")
	witness.sources()
	witness.deploy(usual)
	witness.waitRecord("Deployment", "")
	waiting.wantRollouts(0)

	release()
	s.op.WaitReady()
	waiting.wantRollouts(0)
	s.RunKubelet(s.namespace, "app=stateful")
	waiting.wantRollouts(1)
}
