package faults

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// A proxy stands between one operator and the API server, on loopback.
type proxy struct {
	url      string
	upstream http.RoundTripper
	witness  *witness
	// dropConnections breaks every open request, watches too.
	dropConnections func()

	mu    sync.Mutex // guards hooks
	hooks []*hook
}

// A hook is how a fault meddles with traffic. Either function may be nil.
type hook struct {
	// request answers in the server's stead, or calls next. An error breaks the stream.
	request func(req *http.Request, next roundTrip) (*http.Response, error)
	// event is called before a watch delivers anything, and may block. An error cuts the watch.
	event func(ctx context.Context, resource string) error
}

type roundTrip func(*http.Request) (*http.Response, error)

func startProxy(t *testing.T, admin *rest.Config, w *witness) *proxy {
	target, err := url.Parse(admin.Host)
	if err != nil {
		t.Fatal(err)
	}
	// With no credentials of its own, so the operator's RBAC holds.
	upstream, err := rest.TransportFor(rest.AnonymousClientConfig(admin))
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{upstream: upstream, witness: w}
	silent := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding") // the witness reads the answers
		},
		Transport: p, FlushInterval: -1, ErrorLog: silent,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.StartTLS()
	t.Cleanup(func() { _ = server.Config.Close() }) // server.Close would wait for the watches
	p.url, p.dropConnections = server.URL, server.CloseClientConnections
	return p
}

// attach puts a hook on the proxies until detach is called.
func attach(h *hook, proxies ...*proxy) (detach func()) {
	for _, p := range proxies {
		p.setHooks(append(p.currentHooks(), h))
	}
	return func() {
		for _, p := range proxies {
			p.setHooks(slices.DeleteFunc(p.currentHooks(), func(other *hook) bool { return other == h }))
		}
	}
}

func (p *proxy) currentHooks() []*hook {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.hooks)
}

func (p *proxy) setHooks(hooks []*hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = hooks
}

func (p *proxy) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := p.witness.noteEvent(req); err != nil {
		return nil, err
	}
	send := roundTrip(p.forward)
	for _, h := range p.currentHooks() {
		if next := send; h.request != nil {
			send = func(req *http.Request) (*http.Response, error) { return h.request(req, next) }
		}
	}
	return send(req)
}

func (p *proxy) forward(req *http.Request) (*http.Response, error) {
	response, err := p.upstream.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case isWatch(req):
		response.Body = &stream{ReadCloser: response.Body, proxy: p, request: req}
	case isWrite(req):
		body, err := peek(response)
		if err != nil {
			return nil, err
		}
		p.witness.wrote(req, response.StatusCode, body)
	}
	return response, nil
}

func isWatch(req *http.Request) bool { return req.URL.Query().Get("watch") == "true" }
func isWrite(req *http.Request) bool { return req.Method != http.MethodGet }

// peek reads a body and puts it back.
func peek(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// A stream is the body of a watch.
type stream struct {
	io.ReadCloser
	proxy   *proxy
	request *http.Request
}

func (s *stream) Read(buffer []byte) (int, error) {
	n, err := s.ReadCloser.Read(buffer)
	for _, h := range s.proxy.currentHooks() {
		if h.event != nil && n > 0 {
			if err := h.event(s.request.Context(), path.Base(s.request.URL.Path)); err != nil {
				return 0, err
			}
		}
	}
	if bytes.Contains(buffer[:n], []byte("Expired")) {
		s.proxy.witness.expired.Add(1)
	}
	return n, err
}
