package sentinel

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/sentinel/commandtoken"
)

func mustRoutes(t *testing.T, rewrites string, prefixes ...string) Routes {
	t.Helper()
	routes, err := ParseRoutes(strings.Split(rewrites, ","), prefixes)
	if err != nil {
		t.Fatal(err)
	}
	return routes
}

func TestRewrites(t *testing.T) {
	dials := func(rules, app, announced, source, want string) {
		t.Helper()
		from, _ := netip.ParseAddr(source)
		if got := mustRoutes(t, rules).Endpoint(app, netip.MustParseAddrPort(announced), from).Address; got.String() != want {
			t.Errorf("%s: %s is dialled at %s, want %s", rules, announced, got, want)
		}
	}
	dials("172.17.0.2:8719=10.0.0.5:18719", "shop", "172.17.0.2:8719", "", "10.0.0.5:18719")
	dials("172.17.0.2:8719=10.0.0.5:18719", "shop", "172.17.0.2:8720", "", "172.17.0.2:8720")
	dials("172.17.0.0/16=10.0.0.5", "shop", "172.17.3.2:8720", "", "10.0.0.5:8720")
	dials("172.17.0.0/16=10.0.0.5", "shop", "172.18.3.2:8720", "", "172.18.3.2:8720")
	dials("172.16.0.0/12=10.32.0.0/12", "shop", "172.31.3.2:1", "", "10.47.3.2:1")
	dials("172.17.0.0/16:8719=10.1.0.0/16:80", "shop", "172.17.3.2:8719", "", "10.1.3.2:80")
	dials(" a@b=c @ :8719 = :8080 ", "a@b=c", "10.0.0.1:8719", "", "10.0.0.1:8080")
	dials("cart@:8719=:8080", "shop", "10.0.0.1:8719", "", "10.0.0.1:8719")
	dials("[fd00::2]:8719=10.0.0.5", "shop", "[fd00::2]:8719", "", "10.0.0.5:8719")
	dials("fd00::/64=fd01::/64", "shop", "[fd00::2]:8719", "", "[fd01::2]:8719")
	dials("10.0.0.1=10.0.0.2,10.0.0.0/8=10.0.0.3", "shop", "10.0.0.1:1", "", "10.0.0.2:1")
	dials("172.17.0.0/16=Source", "shop", "172.17.0.2:8719", "::ffff:10.0.0.7", "10.0.0.7:8719")
	dials("172.17.0.0/16=source:9", "shop", "172.17.0.2:8719", "10.0.0.7", "10.0.0.7:9")
	dials("172.17.0.0/16=source,172.17.0.2=10.0.0.5", "shop", "172.17.0.2:8719", "", "10.0.0.5:8719")
}

func TestBadRoutesNameTheirCause(t *testing.T) {
	for rule, cause := range map[string]string{
		"10.0.0.1": "must look like", "10.0.0.1=": "must look like", "shop@=10.0.0.1": "must look like",
		"10.0.0.1=host:80": `"host:80" is not an IP`, "10.0.0.1=80": `"80" is not`, "10.0.0.1:0=:1": "is not", "10.0.0.1=:65536": "is not",
		"10.0.0.0/8=10.1.0.0/16": "same size", ":1=10.1.0.0/16": "same size", "10.0.0.0/8=fd00::/8": "same size", ":1=source10.0.0.1": "only a port",
	} {
		if _, err := ParseRoutes([]string{rule}, nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", rule, err, cause)
		}
	}
	for _, prefixes := range []string{"/a", "shop=", "shop=/a?b", "shop=/../a", "shop=/a#", "shop=/a,shop=/b"} {
		if _, err := ParseRoutes(nil, strings.Split(prefixes, ",")); err == nil || !strings.Contains(err.Error(), "--path-prefix") {
			t.Errorf("%s: got %v", prefixes, err)
		}
	}
}

func TestACallGoesToItsEndpoint(t *testing.T) {
	announced := netip.MustParseAddrPort("127.0.0.9:8719")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/a/b/version":
			http.NotFound(w, r)
		case !commandtoken.Accepts("sesame", announced, r.Header.Get("Authorization")):
			http.Error(w, commandtoken.Refusal, http.StatusUnauthorized)
		default:
			_, _ = w.Write([]byte("1.8.9"))
		}
	}))
	defer server.Close()
	listening := netip.MustParseAddrPort(server.Listener.Addr().String())
	_, port := cutLast(listening.String(), ":")
	call := func(allowed, to string, want error) {
		t.Helper()
		endpoint := mustRoutes(t, "127.0.0.9="+to, "shop = a/b/").Endpoint("shop", announced, listening.Addr())
		if _, err := NewClient(allow(allowed), longTimeout).WithToken("sesame").Version(t.Context(), endpoint); !errors.Is(err, want) {
			t.Errorf("to %s within %s: got %v, want %v", to, allowed, err, want)
		}
	}
	call("127.0.0.1/32", listening.String(), nil)
	call("127.0.0.9/32", listening.String(), ErrForbidden)
	call("127.0.0.1/32", "source:"+port, ErrToken) // a source gets no proof for the address that it claims
}
