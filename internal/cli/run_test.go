package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

func TestWritesHaveAConnectionOfTheirOwn(t *testing.T) {
	var connections sync.Map // by method
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.Method, r.RemoteAddr)
		http.NotFound(w, r)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	c, err := addFlags(pflag.NewFlagSet("run", pflag.ContinueOnError)).check(io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	engine, _, err := c.assemble(t.Context(), &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, metrics.New())
	if err != nil {
		t.Fatal(err)
	}

	kind := schema.MustParseKind("Namespace")
	resource, _ := schema.Builtin(kind)
	w := engine.Watches.ListOnce(t.Context(), watch.Spec{Kind: kind})
	w.Offline(resource)
	_, _ = engine.Writer.Create(t.Context(), w, &unstructured.Unstructured{Object: map[string]any{"kind": "Namespace"}}) // the server refuses all

	reads, _ := connections.Load(http.MethodGet)
	writes, _ := connections.Load(http.MethodPost)
	if reads == nil || writes == nil || reads == writes {
		t.Errorf("reads came from %v and writes from %v, want two connections", reads, writes)
	}
}
