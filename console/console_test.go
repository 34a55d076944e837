package console_test

import (
	"net/http"
	"testing"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
)

func TestANodeThatIsNotReadyIsStillHealthy(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.get("/readyz").has(200, "ready")
		s.unready = errDown
		s.get("/readyz").has(503, "it is down")
		s.get("/healthz").has(200, "ok")
	})
}

func TestHeartbeatsAreTakenAtTheRootAndUnderTheBasePath(t *testing.T) {
	withSite(t, console.Config{BasePath: "/ops/sentinel"}, func(s *site) {
		s.beat("a/b", "127.0.0.1", 1)
		s.send("POST", "/ops/sentinel/registry/machine", heartbeatForm("cart", "127.0.0.1", 2)).hasData("null")
		s.get("/ops/sentinel/app/names.json").hasData(`["a/b","cart"]`)
		s.get("/ops/sentinel/app/a%2Fb/machines.json").has(200, `"port":1,`)
		s.get("/ops/sentinel/").has(200, `src="./assets/`)
		s.get("/ops/sentinel").has(http.StatusTemporaryRedirect, `href="/ops/sentinel/"`)
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			s.get(path).has(200, "")
			s.get("/ops/sentinel"+path).has(200, "")
		}
		for _, path := range []string{"/", "/app/names.json", "/api/v1/targets", "/ops/sentinelx/healthz"} {
			s.get(path).has(404, "")
		}
	})
}

func TestANodeWithoutTheConsoleRoleStillTakesHeartbeats(t *testing.T) {
	withSite(t, console.Config{HeartbeatsOnly: true}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.get("/readyz").has(200, "ready")
		s.get("/app/names.json").has(404, "")
		s.get("/api/v1/targets").has(404, "")
	})
}

func TestProfilesAreOffUnlessAskedFor(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) { s.get("/debug/pprof/").has(404, "") })
	withSite(t, console.Config{Profiling: true}, func(s *site) { s.get("/debug/pprof/").has(200, "goroutine") })
}

func TestALoopbackNodeRefusesAForeignHost(t *testing.T) {
	withSite(t, console.Config{Gate: access.Gate{Mode: access.OnceUsersExist}}, func(s *site) {
		for _, host := range []string{"localhost", "LOCALHOST:8080", "127.0.0.1", "127.0.0.9:8080", "[::1]:8080", ""} {
			s.get("/version", "Host: "+host).hasData(`"1.2.3"`)
		}
		for _, host := range []string{"other.example:8080", "localhost.other.example", "127.0.0.1.other.example", "10.0.0.5"} {
			s.get("/version", "Host: "+host).has(403, "call it as localhost")
			s.send("POST", "/app/shop/machine/remove.json", "ip=127.0.0.1&port=1", "Host: "+host).has(403, "Host header")
		}
	})
	withSite(t, console.Config{}, func(s *site) { s.get("/version", "Host: other.example").hasData(`"1.2.3"`) })
}

// Sentinel's simple-http sends whatever name the hosts file gives 127.0.0.1 first.
func TestAServiceMayCallALoopbackNodeByAnyNameButAPageMayNot(t *testing.T) {
	withSite(t, console.Config{Gate: access.Gate{Mode: access.OnceUsersExist}, BasePath: "/sentinel"}, func(s *site) {
		for _, path := range []string{"/registry/machine", "/sentinel/registry/machine"} {
			s.send("POST", path, heartbeatForm("shop", "127.0.0.1", 1), "Host: laptop.example").hasData("null")

			form := heartbeatForm("forged", "127.0.0.1", 2)
			s.send("POST", path, form, "Host: other.example", "Origin: http://other.example").has(403, "Host header")
			s.send("POST", path, form, "Host: other.example", "Origin: null").has(403, "Host header")
			s.get(path+"?"+form, "Host: other.example").has(403, "Host header")
		}
		s.get("/sentinel/app/names.json").hasData(`["shop"]`)
	})
}

func TestAnotherSitesPageChangesNothingEvenByGET(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		const remove = "/app/shop/machine/remove.json?ip=127.0.0.1&port=1"
		s.beat("shop", "127.0.0.1", 1)
		for _, header := range []string{
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example", "Origin: http://localhost:9090",
			"Origin: null", "Referer: http://other.example/page",
		} {
			for _, method := range []string{"GET", "HEAD", "POST"} {
				s.send(method, remove, "", header).has(403, "another site")
				s.send(method, "/registry/machine?"+heartbeatForm("forged", "127.0.0.1", 2), "", header).has(403, "another site")
			}
			s.get("/app/names.json", header).hasData(`["shop"]`)
		}
		for _, header := range []string{"Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none", "Origin: http://localhost:8080", "Referer: http://localhost:8080/a?b"} {
			s.beat("shop", "127.0.0.1", 1)
			s.get(remove, header).hasData("null")
			s.get("/app/names.json").hasData(`[]`)
		}
	})
}

func TestNamesCannotBecomeMarkup(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("<b>", "127.0.0.1", 1)
		names := s.get("/app/names.json")
		names.hasData(`["\u003cb\u003e"]`)
		if got := names.Header().Get("X-Content-Type-Options"); got != "nosniff" {
			s.t.Errorf("got %q", got)
		}
	})
}
