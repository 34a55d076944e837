package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
)

// A StoreProxy stands between all nodes and the search server.
type StoreProxy struct {
	*link.Link
	server *httptest.Server
	// While rejecting is set, half of each bulk is refused, and counted in rejected.
	rejecting atomic.Bool
	rejected  atomic.Int64
}

func startStoreProxy(searchURL string) (*StoreProxy, error) {
	target, err := url.Parse(searchURL)
	if err != nil {
		return nil, err
	}
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	p := &StoreProxy{}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.rejecting.Load() || !strings.HasSuffix(r.URL.Path, "/_bulk") {
			upstream.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			p.rejected.Add(int64(bytes.Count(body, []byte("\n")) / 4))
			searchserver.RejectHalf(w, r, body, upstream)
		}
	}))
	if p.Link, err = link.Start(p.server.Listener.Addr().String()); err != nil {
		p.server.Close()
	}
	return p, err
}

func (p *StoreProxy) url() string { return "http://" + p.Addr() }

func (p *StoreProxy) close() error {
	p.Close()
	p.server.Close()
	return nil
}
