package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/transport"
)

// startFleet announces six machines, each known by its port. Of these, 2 is failing, 3 has a warning, 4 is catching
// up, 5 is silent, and 6 has no diagnosis yet.
func (s *site) startFleet() {
	beat := func(app, hostname string, port int) {
		s.send(http.MethodPost, "/registry/machine", fmt.Sprintf("app=%s&ip=127.0.0.1&port=%d&hostname=%s&v=1.8.%d", app, port, hostname, 7+port)).hasData("null")
	}
	beat("cart", "Zeta", 5)
	time.Sleep(2 * time.Minute)
	beat("shop", "web-10", 1)
	beat("shop", "web-9", 2)
	beat("shop", "web-100", 3)
	beat("cart", "alpha", 4)
	beat("cart", "beta", 6)
	s.startWorker()
	ago := func(seconds time.Duration) time.Time { return time.Now().Add(-seconds * time.Second) }
	s.diagnoses = map[string][]fetcher.Diagnosis{"w": {
		{Item: "shop@127.0.0.1:1", Collecting: true, Through: ago(1), Skew: -time.Hour},
		{Item: "shop@127.0.0.1:2", Collecting: true, Through: ago(9), Error: &fetcher.Problem{Code: "hung_up", Message: "it hung up"}},
		{Item: "shop@127.0.0.1:3", Collecting: true, Through: ago(2), Skew: time.Minute, Warnings: []fetcher.Problem{{Code: "skew"}}},
		{Item: "cart@127.0.0.1:4", Collecting: true, Through: ago(900)},
		{Item: "cart@127.0.0.1:5", Collecting: true, Through: ago(3)},
	}}
}

// ports follows a list's cursors, and returns its machines' ports with a bar between pages.
func (s *site) ports(query string, headers ...string) string {
	var pages []string
	for cursor := ""; ; {
		list := decode[api.TargetList](s.get(targetsRoute+"?"+query+"&cursor="+cursor, headers...))
		var page strings.Builder
		for _, t := range list.Targets {
			fmt.Fprint(&page, t.Port)
		}
		if pages, cursor = append(pages, page.String()), list.Next; cursor == "" {
			return strings.Join(pages, "|")
		}
	}
}

func TestTargetsAreFilteredSortedAndPaged(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.startFleet()
		for query, want := range map[string]string{
			"":                                "456123",
			"limit=4":                         "4561|23",
			"limit=4&order=desc":              "3216|54",
			"limit=2&sort=health":             "25|43|61",
			"limit=2&sort=health&order=asc":   "61|43|52",
			"limit=5&sort=name":               "46213|5",
			"limit=5&sort=app":                "46521|3",
			"limit=5&sort=address&order=desc": "65432|1",
			"limit=5&sort=version":            "12345|6",
			"limit=5&sort=heartbeat":          "54621|3",
			"limit=5&sort=lag":                "42531|6",
			"sort=skew":                       "134652",
			"limit=3&trouble=true":            "452|3",
			"q=+WEB-10":                       "13",
			"q=hung_up&limit=1":               "2",
			"q=127.0.0.1:4":                   "4",
			"q=nothing&sort=lag":              "",
			"app=cart&trouble=true&limit=1":   "4|5",
		} {
			s.want(query, s.ports(query), want)
		}
		s.get(targetsRoute+"?limit=1&q=web&trouble=true").has(200, `"total":2,"next":"`)
		s.get(targetsRoute + "?limit=1&q=nothing").is(`{"targets":[],"total":0,"counts":{"machines":6,"failing":1,"trouble":4}}`)
		next := decode[api.TargetList](s.get(targetsRoute + "?limit=1&sort=lag")).Next
		s.get(targetsRoute+"?limit=1&sort=name&cursor="+next).has(400, "cursor is not from this list")

		clustertest.Commit(s.t, clustertest.Session(s.t, s.tree), cluster.Create(transport.ItemsDir+"/a", nil), cluster.Create(transport.ItemsDir+"/b", nil))
		time.Sleep(time.Second)
		list := decode[api.TargetList](s.get(targetsRoute + "?limit=1"))
		s.want("ignored and omitted", []int{len(list.Ignored), list.IgnoredOmitted}, "[1 1]")
	})
}

func TestMachinesAreCountedByApp(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		const route = targetsRoute + "/apps"
		s.get(route).is(`{"apps":[],"paused":false}`)
		s.startFleet()
		s.get(route).is(`{"apps":[{"app":"cart","machines":3,"failing":0,"trouble":2,"appTypes":[0]},
			{"app":"shop","machines":3,"failing":1,"trouble":2,"appTypes":[0]}],"paused":false}`)
		s.diagnoses, s.unanswered = nil, errDown
		s.get(route+"?app=cart").has(200, `"machines":3,"failing":3,"trouble":3`)
		s.unanswered = nil
		s.sendJSON("POST", "/api/v1/jobs/fetch/pause", "").has(200, "")
		s.get(route + "?app=shop").is(`{"apps":[{"app":"shop","machines":3,"failing":3,"trouble":3,"appTypes":[0]}],"paused":true}`)
	})
}

func TestConsolesShareOneReadingButNotWhatEachMaySee(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		s.startFleet()
		all, cart := s.token("viewer"), s.token("viewer:cart")
		s.want("for a viewer of one app", s.ports("shared=true&limit=9", cart), "456")
		var consoles sync.WaitGroup
		for range 10 {
			consoles.Go(func() { s.want("for a viewer of all", s.ports("shared=true&limit=4", all), "4561|23") })
		}
		consoles.Wait()
		s.get(targetsRoute+"?shared=true&limit=1", cart).has(200, `"counts":{"machines":3,"failing":0,"trouble":2}`)
		s.get(targetsRoute+"/apps?shared=true", cart).has(200, `"appTypes":[0]}],"paused"`)
		s.want("times that the workers were asked", s.diagnosed.Load(), "1")

		s.diagnoses, s.unanswered = nil, errDown
		s.get(targetsRoute+"?limit=1", all).has(200, `"failing":6`)
		time.Sleep(5 * time.Second)
		s.get(targetsRoute+"?limit=1&shared=true", all).has(200, `"failing":6`)
	})
}

func TestSharedQueriesReadTheStoreOnceAndKeepNoFailure(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		all, shop := s.token("viewer"), s.token("viewer:shop")
		for i, app := range []string{"shop", "secret"} {
			s.Log(app, i+1, began-60, "GET:/a", calls(1, 1))
			s.stayed(app, i+1, 3, 1, "silent")
		}
		hidesSecret := func(route string) {
			r := s.get(route, shop)
			if r.has(200, "shop"); strings.Contains(r.Body.String(), "secret") {
				s.t.Errorf("%s shows another app: %s", route, r.Body)
			}
		}
		for _, route := range []string{"/api/v1/departures?", "/api/v1/apps?to=2000-01-01T00:00:00Z&", "/api/v1/resources?to=2000-01-01T00:00:00Z&"} {
			s.breakStore()
			s.get(route+"shared=true", all).has(503, errDown.Error())
			s.Store.SetFault(nil)
			hidesSecret(route + "shared=true")
			s.get(route+"shared=true", all).has(200, "secret")
			hidesSecret(route + "shared=true")
			if strings.Contains(route, "resources") {
				s.get(route+"shared=true&q=nothing", all).has(200, `"total":0`)
				s.get(route+"shared=true&limit=1", all).has(200, `"next":`)
			}
			s.breakStore()
			s.get(route+"shared=true", all).has(200, "secret")
			s.get(route+"shared=false", all).has(503, errDown.Error())
			time.Sleep(5 * time.Second)
			s.get(route+"shared=true", all).has(503, errDown.Error())
		}
	})
}

func TestOnlyAnAppsTrendIsShared(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		const trend = "/api/v1/series?shared=true&app=shop&points=60"
		all, cart := s.token("viewer"), s.token("viewer:cart")
		s.Log("shop", 1, began-60, "GET:/a", calls(1, 1))
		first := s.get(trend, all).Body.String()
		s.breakStore()
		s.get(trend, all).has(200, first)
		s.get(trend, cart).has(403, "viewer")
		for _, other := range []string{"&resource=GET:/a", "&machine=127.0.0.1:1", "&by=machine", "&top=1", "&step=1s", "&measures=rt", "&from=1h", "0"} {
			s.get(trend+other, all).has(503, errDown.Error())
		}
	})
}
