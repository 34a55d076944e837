package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// protect sets the headers against content sniffing and caching. On a loopback node without a login, it also
// checks the Host header, which stops DNS rebinding.
func (c console) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if c.Gate.Mode == access.OnceUsersExist && !isLocal(r.Host) && !c.isServicesHeartbeat(r) && !c.hasLogin(r) {
			writeProblem(w, problem{http.StatusForbidden, fmt.Errorf(
				"the Host header %.64q is refused: this node listens on loopback without a login, so call it as localhost or 127.0.0.1", r.Host)})
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (c console) hasLogin(r *http.Request) bool {
	needed, _ := c.Gate.NeedsLogin(r.Context()) // an error counts as no login, which keeps the Host check on
	return needed
}

// isServicesHeartbeat reports whether a request is a heartbeat that no web page can have sent: a browser's
// POST always has an Origin. Its Host cannot be checked, because Sentinel's simple-http sends the reverse DNS
// name of the address that it was given.
func (c console) isServicesHeartbeat(r *http.Request) bool {
	under := func(base string) bool {
		return r.URL.Path == base+sentinel.HeartbeatPath || path.Dir(r.URL.Path) == base+sentinel.HeartbeatPath
	}
	return r.Method == http.MethodPost && r.Header.Get("Origin") == "" && (under("") || under(c.BasePath))
}

func isLocal(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	ip, _ := netip.ParseAddr(name)
	return name == "" || strings.EqualFold(name, "localhost") || ip.IsLoopback()
}

// refuseCrossSite protects a route that changes things against cross-site requests, even on GET.
func refuseCrossSite(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asChange := http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: http.Header{
			"Sec-Fetch-Site": {r.Header.Get("Sec-Fetch-Site")},
			// A GET over plain HTTP has only its Referer to tell where it came from.
			"Origin": {cmp.Or(r.Header.Get("Origin"), r.Referer())},
		}}
		if origins.Check(&asChange) != nil {
			writeProblem(w, problem{http.StatusForbidden, errors.New("a page of another site may not change anything here")})
			return
		}
		next.ServeHTTP(w, r)
	})
}
