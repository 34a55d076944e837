package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/metric"
)

func (s *site) fire(i incident.Incident) {
	session, err := s.tree.Session(s.t.Context())
	s.Must(err)
	i.ID, i.Watch, i.Severity, i.State, i.Started = i.IDAt(time.Now()), incident.Resources, incident.Critical, incident.Firing, time.Now()
	_, err = incident.Update(s.t.Context(), session, i.App, func(all []incident.Incident) []incident.Incident { return append(all, i) })
	s.Must(err)
	i.ID, i.State, i.Ended = i.ID+"-earlier", incident.Recovered, time.Now()
	s.Must(incident.Save(s.t.Context(), s.Store, []incident.Incident{i}))
}

func TestAlertsShowNoOtherAppAndNoSecret(t *testing.T) {
	withSite(t, console.Config{Gate: access.Gate{Mode: access.Always}}, func(s *site) {
		admin, editor := s.token("admin"), s.token("editor:shop")
		for _, app := range []string{"shop", "shop-secret"} {
			s.Stay(app, 1, began-100, began-50)
			s.Log(app, 1, began-80, "buy", metric.Values{Block: 3, Lines: 1})
			s.fire(incident.Incident{Key: incident.Key{Alert: "both", App: app}, When: "app in (shop, shop-secret) and block > 0", AllApps: true})
		}
		changed := s.send("PUT", "/api/v1/alerts", `{"receivers":[{"name":"hook","defaults":true,"webhook":{"url":"http://127.0.0.1:9/t0ken"}}],"alerts":[
			{"name":"both","when":"app in (shop, shop-secret) and block > 0"},{"name":"theirs","when":"app = shop-secret and block > 0"},`+shopsAlert+`]}`, jsonType, admin)
		changed.has(200, `alert \"both\" has no receiver`)
		s.send("POST", "/api/v1/alerts/silences", `{"app":"shop-secret","for":"1h","reason":"r"}`, jsonType, admin).has(200, `"author":"token:admin"`)
		s.send("POST", "/api/v1/alerts/silences", `{"for":"1h","reason":"shop-secret is sick"}`, jsonType, admin).has(200, `"until":"2000-01-01T01:00:00Z"`)
		tested := s.send("POST", "/api/v1/alerts/receivers/hook/test", "", admin)
		tested.has(200, `"accepted":false`)

		for _, request := range [][3]string{
			{"GET", "/api/v1/alerts"}, {"GET", "/api/v1/alerts/incidents"}, {"GET", "/api/v1/alerts/incidents?app=shop&open=true"}, {"GET", "/api/v1/audit"},
			{"POST", "/api/v1/alerts/preview", `{"name":"a","when":"block > 0"}`}, {"POST", "/api/v1/alerts/preview", `{"name":"a","watch":"collection","for":"0s"}`},
		} {
			all, own := s.send(request[0], request[1], request[2], jsonType, admin), s.send(request[0], request[1], request[2], jsonType, editor)
			all.has(200, "shop-secret")
			if own.has(200, `"shop"`); strings.Contains(own.Body.String(), "secret") {
				t.Errorf("%s shows another app: %s", request, own.Body)
			}
			if text := fmt.Sprint(all.Body, changed.Body, tested.Body); strings.Contains(text, "t0ken") || strings.Contains(text, "127.0.0.1:9") {
				t.Errorf("%s shows the receiver's URL: %s", request, text)
			}
		}
		slip := `{"alerts":[{"name":"b","when":"app = shop-secre and block > 0"}]}`
		s.send("PUT", "/api/v1/alerts", slip, jsonType, admin).has(200, `did you mean \"shop-secret\"`)
		if r := s.send("PUT", "/api/v1/alerts", strings.Replace(slip, `"b"`, `"c"`, 1), jsonType, s.token("editor:shop-secre")); r.Code != 200 || strings.Contains(r.Body.String(), "secret") {
			t.Errorf("a suggestion names another app: %d %s", r.Code, r.Body)
		}
		if r := decode[api.AlertList](s.get("/api/v1/alerts", editor)).Receivers[0]; !r.Failing || r.Failure != "" || r.Settings != nil {
			t.Errorf("an editor gets %+v", r)
		}
	})
}

func TestAlertsThatAreNotEvaluatedAreNotOK(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.get("/api/v1/alerts/incidents").is(`{"incidents":[],"watching":false}`)
		s.send("PUT", "/api/v1/alerts", `{"alerts":[`+shopsAlert+`,{"name":"b","when":"block 0"}]}`, jsonType).has(400, `"position":7,"alert":2`)
		s.send("PUT", "/api/v1/alerts", `{"alerts":[`+shopsAlert+`]}`, jsonType).has(200, `no app \"shop\" was ever collected`)
		s.get("/api/v1/alerts").has(200, `"state":"unknown"`)
		s.get("/api/v1/alerts/incidents").is(`{"incidents":[],"watching":true}`)
		time.Sleep(time.Minute)
		s.get("/api/v1/alerts").has(200, `"blind":{"cause":"the job alerts is paused`)
		s.fire(incident.Incident{Key: incident.Key{Alert: "a", App: "shop"}})
		s.breakStore()
		s.get("/api/v1/alerts/incidents").has(503, "history of alerts")
		open := s.get("/api/v1/alerts/incidents?open=true")
		open.has(200, `"state":"firing"`)
		open.has(200, `"blind":{"cause":"the store cannot be read"`)
	})
}
