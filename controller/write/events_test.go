package write

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
)

func TestAFailureOrARestartDoesNotWaitBehindGoodNews(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	urgent := make(chan struct{}, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("Provisioned")) {
			<-ctx.Done() // so whatever shares a queue with this Event is never sent
			return
		}
		urgent <- struct{}{}
		w.WriteHeader(http.StatusForbidden) // which is not retried
	}))
	defer server.Close()
	defer cancel()
	client := NewClient(nil, "knockon")
	if err := client.SendEvents(ctx, &rest.Config{Host: server.URL}); err != nil {
		t.Fatal(err)
	}
	project := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "knockon.dev/v1beta1", "kind": "ProjectDefinition", "metadata": map[string]any{"name": "atlas"},
	}}

	client.routineEvent(project, "Provisioned", "in place")
	client.Event(project, true, "ApplyFailed", "refused")
	client.Event(project, false, "Restarted", "data changed")
	for range 2 {
		select {
		case <-urgent:
		case <-ctx.Done():
			t.Fatal("an urgent Event was not sent while a routine one went unanswered")
		}
	}
}

type acceptingSink struct{ record.EventSink }

func (acceptingSink) Create(event *corev1.Event) (*corev1.Event, error) { return event, nil }

func TestGoodNewsWaitsForAPauseButNotForEver(t *testing.T) {
	for name, c := range map[string]struct{ busyFor, earliest, latest time.Duration }{
		"no write is in flight": {0, 0, 0},
		"the writes pause":      {longestYield / 2, longestYield / 2, longestYield * 3 / 4},
		"they never do":         {time.Hour, longestYield, longestYield},
	} {
		synctest.Test(t, func(t *testing.T) { // on a clock of its own
			var writes atomic.Int32
			if c.busyFor > 0 {
				writes.Store(1)
				defer time.AfterFunc(c.busyFor, func() { writes.Store(0) }).Stop()
			}
			began := time.Now()
			sent, err := yieldingSink{acceptingSink{}, &writes}.Create(&corev1.Event{})
			if waited := time.Since(began); sent == nil || err != nil || waited < c.earliest || waited > c.latest {
				t.Errorf("%s: sent %v with the error %v after %s, want it sent after %s to %s", name, sent, err, waited, c.earliest, c.latest)
			}
		})
	}
}
