package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
)

func TestAPlanAndAReviewShowNoOtherApp(t *testing.T) {
	withSite(t, console.Config{Gate: access.Gate{Mode: access.Always}}, func(s *site) {
		s.shop()
		admin, viewer := s.token("admin"), s.token("editor:secret")
		send := func(method, path, body, credentials string) reply {
			return s.send(method, "/api/v1/rules"+path, body, "Content-Type: application/json", credentials)
		}
		shop := s.service(1, limit("a", 1))
		s.serviceOf("secret", 2, nil)
		for _, app := range []string{"shop", "secret"} {
			send(http.MethodPost, "/adopt?app="+app, `{"kinds":["flow"]}`, admin).has(http.StatusOK, "")
		}
		part := func(app string) string { return `{"app":"` + app + `","kind":"flow","set":[` + limit("a", 500) + `]}` }
		send(http.MethodPut, "/plan", `{"name":"both","at":"+5s","parts":[`+part("shop")+`,`+part("secret")+`]}`, admin).has(http.StatusOK, `"state":"scheduled"`)
		send(http.MethodPut, "/plan", `{"name":"hidden","at":"+1h","parts":[`+part("shop")+`]}`, admin).has(http.StatusOK, "")
		s.holds(6*time.Second, "a=500", shop)
		send(http.MethodGet, "/plan?name=both", "", admin).has(http.StatusOK, `"status":{"changed":1,"wanted":1,"latest":2,"verified":1,"expected":1}`)
		send(http.MethodGet, "/plan?name=hidden", "", viewer).has(http.StatusNotFound, "")
		send(http.MethodGet, "/review?from=1d&format=csv", "", admin).has(http.StatusOK, "\nshop,")
		send(http.MethodGet, "/suggestion?app=shop&resource=nothing", "", admin).has(http.StatusNotFound, "had no call")
		send(http.MethodGet, "/suggestion?app=shop&resource=a&growth=30", "", admin).has(http.StatusBadRequest, "neither a percentage")
		for _, r := range []reply{
			send(http.MethodGet, "/plans", "", viewer), send(http.MethodGet, "/plan?name=both", "", viewer), send(http.MethodPost, "/plan/undo?name=both", "{}", viewer),
			send(http.MethodGet, "/review", "", viewer), s.get("/api/v1/audit?app=secret", viewer),
		} {
			if text := r.Body.String(); strings.Contains(text, "shop") || strings.Contains(text, "hidden") {
				t.Errorf("an editor of another app gets %s", text)
			}
		}
		s.holds(time.Second, "a=500", shop)
	})
}
