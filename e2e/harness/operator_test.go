package harness

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestTheOperatorHasExactlyTheRightsOfItsLatestInstall(t *testing.T) {
	h := New(t)
	op := h.StartOperatorWith(OperatorOptions{Flags: []string{"--restarts"}, EditRules: Forbid("rolebindings", "delete")})
	can := func(verb, resource string) bool { return h.Can(op.Install.Username, verb, resource, "default") }
	const bindings = "rolebindings.rbac.authorization.k8s.io"
	if !can("list", "secrets") || !can("list", bindings) || can("delete", bindings) {
		t.Error("want the rights for --restarts, less the one that was forbidden")
	}

	op.Options.EditRules = nil
	op.Restart("--restarts=false")
	if can("list", "secrets") || !can("delete", bindings) {
		t.Error("want the rights of a default install")
	}
}

// Settle would return early, and every "no write" check pass, if these metrics were renamed.
func TestSettleSeesTheOperatorsWorkThroughAProxy(t *testing.T) {
	h := New(t)
	server, err := url.Parse(h.Cluster.Config.Host)
	h.Must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(h.Cluster.Config))
	h.Must(err)
	var proxied atomic.Int64
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		proxied.Add(1)
		r.SetURL(server)
	}})
	t.Cleanup(proxy.Close)

	op := h.StartOperatorWith(OperatorOptions{Server: proxy.URL})
	defer op.Kill() // its watches would keep the proxy from closing
	op.Settle()
	before, mark, project := op.Metrics(), op.Mark(), h.Name("atlas")
	h.Applyf("{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}}", project)
	h.WaitCondition("ProjectDefinition", project, "Ready", "True", "Provisioned")
	op.Settle()

	after, writes := op.Metrics(), len(op.Since(mark).Writes())
	reconciles := after.Sum("knockon_reconciles_total") - before.Sum("knockon_reconciles_total")
	if got := after.progress() - before.progress(); writes == 0 || reconciles == 0 || got != reconciles+float64(writes) {
		t.Errorf("progress rose by %v, with %v reconciles and %d writes in the audit log", got, reconciles, writes)
	}
	for _, gauge := range []string{"knockon_queue_depth", "knockon_reconciles_in_flight"} {
		if len(after.Find(gauge, "controller=project")) != 1 {
			t.Errorf("%s is missing from:\n%s", gauge, after.Text)
		}
	}
	if proxied.Load() == 0 {
		t.Error("no request went through the proxy")
	}
}
