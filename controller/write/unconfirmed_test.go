package write

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

func TestAStatusThatLooksRightIsTestedAfterALostReply(t *testing.T) {
	var answer atomic.Int64
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- string(body)
		w.WriteHeader(int(answer.Load()))
	}))
	defer server.Close()
	clients, err := watch.NewClients(&rest.Config{Host: server.URL, QPS: -1}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	client := NewClient(clients, "knockon")
	sites := watch.NewSet(nil, nil).Open(watch.Spec{Kind: schema.MustParseKind("Site.example.com")})
	sites.Offline(schema.Resource{Group: "example.com", Version: "v1", Kind: "Site", Plural: "sites", HasStatus: true})

	const change, probe, nothing = `"phase":"Down"`, `{"metadata":{"resourceVersion":"1","uid":"u"}}`, ""
	for _, step := range []struct {
		name, cachedVersion, phase string
		answer                     int64
		want                       string
	}{
		{"a refused write", "1", "Down", http.StatusForbidden, change},
		{"needs no confirming", "1", "Up", 0, nothing},
		{"a write that times out", "1", "Down", http.StatusGatewayTimeout, change},
		{"has the cached state tested", "1", "Up", http.StatusConflict, probe},
		{"again and again", "1", "Up", http.StatusConflict, probe},
		{"until the cache moves on", "2", "Up", 0, nothing},
	} {
		answer.Store(step.answer)
		cached := &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "blog", "uid": "u", "resourceVersion": step.cachedVersion},
			"status":   map[string]any{"phase": "Up"},
		}}
		err := client.SetStatus(t.Context(), sites, cached, Status{Fields: map[string]any{"phase": step.phase}})
		got := nothing
		if len(sent) > 0 {
			got = <-sent
		}
		if !strings.Contains(got, step.want) || (got == nothing) != (step.want == nothing) || errors.Is(err, ErrStale) != (step.want == probe) {
			t.Fatalf("%s: sent %q with error %v, want %q", step.name, got, err, step.want)
		}
	}
}
