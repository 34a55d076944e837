package elastic

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// An exchange is one request at the proxy.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	body    []byte
	// number counts the requests that have met this fault, from 1.
	number   int
	upstream http.Handler
}

// ask sends the request to the real server with this body, and returns its reply.
func (e exchange) ask(body []byte) []byte { return e.forward(body).Body.Bytes() }

func (e exchange) forward(body []byte) *httptest.ResponseRecorder {
	request := e.request.Clone(e.request.Context())
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	recorder := httptest.NewRecorder()
	e.upstream.ServeHTTP(recorder, request)
	return recorder
}

func (e exchange) answer(status int, body []byte) {
	e.WriteHeader(status)
	_, _ = e.Write(body) // the store may have hung up
}

func (e exchange) pass() {
	reply := e.forward(e.body)
	e.answer(reply.Code, reply.Body.Bytes())
}

type fault struct {
	endpoint string
	handle   func(exchange)
	met      atomic.Int32
}

// A proxy stands before the real server, and lets a fault answer for one endpoint.
type proxy struct {
	upstream http.Handler
	fault    atomic.Pointer[fault]
}

func (f fixture) newProxy() *proxy {
	target, err := url.Parse(f.config.URLs[0])
	f.check(err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	transport := &http.Transport{}
	upstream.Transport = transport
	f.Cleanup(transport.CloseIdleConnections)
	return &proxy{upstream: upstream}
}

// serve returns the fixture's configuration, aimed at the server.
func (f fixture) serve(server *httptest.Server) Config {
	f.Cleanup(server.Close)
	cfg := f.config
	cfg.URLs = []string{server.URL}
	return cfg
}

// openProxied returns a filled store behind a proxy. It hardly pauses between retries.
func (f fixture) openProxied() (*Store, *proxy) {
	f.fill(f.open(f.config))
	p := f.newProxy()
	return f.openFastRetrying(f.serve(httptest.NewServer(p))), p
}

func (p *proxy) inject(endpoint string, handle func(exchange)) *fault {
	injected := &fault{endpoint: endpoint, handle: handle}
	p.fault.Store(injected)
	return injected
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	injected := p.fault.Load()
	if injected == nil || !strings.HasSuffix(r.URL.Path, injected.endpoint) {
		p.upstream.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	injected.handle(exchange{w, r, body, int(injected.met.Add(1)), p.upstream})
}
