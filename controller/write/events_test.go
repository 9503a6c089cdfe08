package write

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

func TestAWarningDoesNotWaitBehindGoodNews(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	warned := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("ApplyFailed")) {
			warned <- struct{}{}
		}
		<-ctx.Done() // so whatever shares a queue with this Event is never sent
	}))
	defer server.Close()
	defer cancel()
	recorder, err := NewRecorder(ctx, &rest.Config{Host: server.URL}, "knockon")
	if err != nil {
		t.Fatal(err)
	}
	client := NewClient(nil, "knockon", recorder)
	project := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "knockon.dev/v1beta1", "kind": "ProjectDefinition", "metadata": map[string]any{"name": "atlas"},
	}}

	client.Event(project, false, "Provisioned", "in place")
	client.Event(project, true, "ApplyFailed", "refused")
	select {
	case <-warned:
	case <-ctx.Done():
		t.Fatal("the Warning was not sent while an earlier Event went unanswered")
	}
}
