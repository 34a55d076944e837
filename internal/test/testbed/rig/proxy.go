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
	// server is nil without Options.RejectBulks.
	server *httptest.Server
	// While rejecting is set, half of each bulk is refused, and counted in rejected.
	rejecting atomic.Bool
	rejected  atomic.Int64
}

func startStoreProxy(searchURL string, rejectBulks bool) (*StoreProxy, error) {
	target, err := url.Parse(searchURL)
	if err != nil {
		return nil, err
	}
	p, next := &StoreProxy{}, target.Host
	if rejectBulks {
		p.server = httptest.NewServer(p.handler(target))
		next = p.server.Listener.Addr().String()
	}
	if p.Link, err = link.Start(next); err != nil && rejectBulks {
		p.server.Close()
	}
	return p, err
}

func (p *StoreProxy) handler(target *url.URL) http.Handler {
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.rejecting.Load() || !strings.HasSuffix(r.URL.Path, "/_bulk") {
			upstream.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			p.rejected.Add(int64(bytes.Count(body, []byte("\n")) / 4))
			searchserver.RejectHalf(w, r, body, upstream)
		}
	})
}

func (p *StoreProxy) url() string { return "http://" + p.Addr() }

func (p *StoreProxy) close() error {
	if p.Close(); p.server != nil {
		p.server.Close()
	}
	return nil
}
