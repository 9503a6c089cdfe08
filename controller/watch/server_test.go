package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/schema"
)

// A fakeServer serves the kind Person.example.com without a socket, so that a test can run
// on synctest's clock. It is also the watch's listener and its log.
type fakeServer struct {
	t *testing.T

	mu      sync.Mutex // guards the rest
	events  []person   // the resource version of each is its index plus one
	changed chan struct{}
	streams []*io.PipeWriter
	// specFields are the properties of spec in the OpenAPI schema.
	specFields []string
	intercept  interceptor
	resets     int
	announced  []string
	log        strings.Builder
}

// An interceptor may answer a request in the server's place. It returns nil, nil to pass.
type interceptor func(*http.Request) (*http.Response, error)

type person struct {
	name string
	spec map[string]string
}

func newFakeServer(t *testing.T) *fakeServer {
	return &fakeServer{t: t, changed: make(chan struct{}), specFields: []string{"team"}}
}

// follow runs a watch until the test ends.
func (s *fakeServer) follow(spec Spec) *Watch {
	clients, err := NewClients(&rest.Config{Host: "http://127.0.0.1", QPS: -1}, &http.Client{Transport: s})
	if err != nil {
		s.t.Fatal(err)
	}
	spec.Kind = schema.MustParseKind("Person.example.com")
	set := NewSet(clients, s)
	w := set.Open(spec)
	go set.Run(logr.NewContext(s.t.Context(), funcr.New(func(_, line string) {
		s.with(func() { s.log.WriteString(line + "\n") })
	}, funcr.Options{})))
	s.t.Cleanup(func() { time.Sleep(2 * time.Minute) }) // client-go sits out a backoff even when it is stopped
	pass(time.Second)
	return w
}

// pass moves the fake clock on, and lets everything that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *fakeServer) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *fakeServer) put(name string, spec map[string]string) {
	s.with(func() {
		s.events = append(s.events, person{name, spec})
		close(s.changed)
		s.changed = make(chan struct{})
	})
}

func (s *fakeServer) setIntercept(intercept interceptor) {
	s.with(func() { s.intercept = intercept })
}

func (s *fakeServer) endWatches() {
	s.with(func() {
		for _, stream := range s.streams {
			_ = stream.Close()
		}
	})
}

func (s *fakeServer) Reset(*Watch)                                  { s.with(func() { s.resets++ }) }
func (s *fakeServer) Wants(*Watch, *unstructured.Unstructured) bool { return true }

func (s *fakeServer) Changed(_ *Watch, before, after *unstructured.Unstructured) {
	s.with(func() { s.announced = append(s.announced, teamOf(before)+" to "+teamOf(after)) })
}

func teamOf(obj *unstructured.Unstructured) string {
	if obj == nil {
		return "absent"
	}
	team, _, _ := unstructured.NestedString(obj.Object, "spec", "team")
	return cmp.Or(team, "none")
}

func isWatchRequest(request *http.Request) bool { return request.URL.Query().Get("watch") == "true" }

func answer(code int, body string) *http.Response {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(code)
	_, _ = recorder.WriteString(body)
	return recorder.Result()
}

func status(code int, reason string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q}`, code, reason)
}

func (s *fakeServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	if intercept != nil {
		if response, err := intercept(request); response != nil || err != nil {
			return response, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch path := request.URL.Path; {
	case path == "/apis/example.com":
		return answer(http.StatusOK, `{"versions": [{"version": "v1"}]}`), nil
	case path == "/apis/example.com/v1":
		return answer(http.StatusOK, people), nil
	case strings.HasPrefix(path, "/openapi"):
		return answer(http.StatusOK, s.openAPI()), nil
	case request.URL.Query().Has("sendInitialEvents"):
		return answer(http.StatusUnprocessableEntity, status(http.StatusUnprocessableEntity, "Invalid")), nil
	case isWatchRequest(request):
		return s.watch(request), nil
	default:
		return answer(http.StatusOK, s.list(request)), nil
	}
}

func (s *fakeServer) openAPI() string {
	return `{"components": {"schemas": {"Person": {
		"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Person"}],
		"type": "object", "properties": {"spec": {"type": "object", "properties": {"` +
		strings.Join(s.specFields, `": {"type": "string"}, "`) + `": {"type": "string"}}}}}}}}`
}

// typeOf gives the JSON members that name the type that a request asks for.
func typeOf(request *http.Request, suffix string) string {
	if strings.Contains(request.Header.Get("Accept"), "PartialObjectMetadata") {
		return `"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata` + suffix + `"`
	}
	return `"apiVersion": "example.com/v1", "kind": "Person` + suffix + `"`
}

func (s *fakeServer) object(request *http.Request, event int) string {
	spec, _ := json.Marshal(s.events[event].spec)
	return fmt.Sprintf(`{%s, "metadata": {"namespace": "hr", "name": %q, "resourceVersion": "%d"}, "spec": %s}`,
		typeOf(request, ""), s.events[event].name, event+1, spec)
}

// list uses an offset as its continue token.
func (s *fakeServer) list(request *http.Request) string {
	latest := map[string]string{}
	for i, event := range s.events {
		latest[event.name] = s.object(request, i)
	}
	from, _ := strconv.Atoi(request.URL.Query().Get("continue"))
	items, token := slices.Sorted(maps.Values(latest))[from:], ""
	if limit, _ := strconv.Atoi(request.URL.Query().Get("limit")); limit > 0 && limit < len(items) {
		items, token = items[:limit], strconv.Itoa(from+limit)
	}
	return fmt.Sprintf(`{%s, "metadata": {"resourceVersion": "%d", "continue": %q}, "items": [%s]}`,
		typeOf(request, "List"), len(s.events), token, strings.Join(items, ","))
}

func (s *fakeServer) watch(request *http.Request) *http.Response {
	body, stream := io.Pipe()
	s.streams = append(s.streams, stream)
	next, _ := strconv.Atoi(request.URL.Query().Get("resourceVersion"))
	ctx := request.Context()
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	go func() {
		for ctx.Err() == nil {
			var lines string
			s.mu.Lock()
			for ; next < len(s.events); next++ {
				lines += `{"type": "MODIFIED", "object": ` + s.object(request, next) + "}\n"
			}
			changed := s.changed
			s.mu.Unlock()
			_, _ = io.WriteString(stream, lines)
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	response := answer(http.StatusOK, "")
	response.Body = body
	return response
}
