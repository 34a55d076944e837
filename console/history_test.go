package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func calls(pass, block int64) metric.Values {
	return metric.Values{Pass: pass, Block: block, Success: pass, TotalRT: pass, Lines: 1}
}

// shop has three machines in the ten minutes before began. The third stops being
// collected two minutes before, and the second has a gap.
func (s *site) shop() {
	s.Listen(began-3600, began)
	for machine, end := range map[int]int64{1: began - 5, 2: began - 5, 3: began - 120} {
		s.Stay("shop", machine, began-600, 0)
		s.Idle("shop", machine, began-600, end)
	}
	s.Log("shop", 1, began-200, "GET:/order/{id}", metric.Values{Pass: 10, Block: 5, Success: 10, TotalRT: 3000, Lines: 1})
	s.Log("shop", 2, began-200, "GET:/order/{id}", metric.Values{Pass: 30, Success: 30, TotalRT: 6000, Lines: 1})
	s.Log("shop", 1, began-190, "查询订单", passes(7))
	gap := store.Gap{App: "shop", Address: history.Address(2), From: metric.WindowOf(began - 250), To: metric.WindowOf(began - 245), Cause: store.GapBrokenLine}
	s.Must(store.AddGaps(s.t.Context(), s.Store, []store.Gap{gap}))
}

func (s *site) want(what string, got any, want string) {
	s.t.Helper()
	if text := fmt.Sprint(got); text != want {
		s.t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func (s *site) search(parameters string) (names []string) {
	s.t.Helper()
	for _, r := range decode[api.ResourcePage](s.get("/api/v1/resources?" + parameters)).Resources {
		names = append(names, r.Resource)
	}
	return names
}

func passesOf(series api.Series) (shown []string) {
	for _, value := range series.Values["pass"] {
		shown = append(shown, "null")
		if value != nil {
			shown[len(shown)-1] = fmt.Sprint(*value)
		}
	}
	return shown
}

func TestAnAnswerNamesWhatItLacks(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.shop()
		r := s.get("/api/v1/resources?app=shop")
		r.has(200, `"coverage":{"state":"incomplete","collected":1,"expected":3,"summary":"1 of 3 machines","provisionalFrom":"1999-12-31T23:59:00Z","missing":[`+
			`{"app":"shop","machine":"127.0.0.1:2","from":"1999-12-31T23:55:50Z","to":"1999-12-31T23:55:55Z","cause":"broken_log_line"},`+
			`{"app":"shop","machine":"127.0.0.1:3","from":"1999-12-31T23:58:00Z","to":"1999-12-31T23:59:45Z","cause":"not_collected"}]}`)
		s.want("header", r.Header().Get("Muster-Coverage"), "incomplete; 1 of 3 machines")
		top := decode[api.ResourcePage](r).Resources[0]
		s.want("top", []any{top.Measures["rt"], top.Measures["peak_pass"], top.Measures["machine_peak_pass"], top.BusiestMachine}, "[225 40 30 127.0.0.1:2]")
		s.get("/api/v1/resources?app=shop&from=4m&to=2m").has(200, `"state":"complete","collected":3,"expected":3,"summary":"3 of 3 machines","missing":[]`)
		s.get("/api/v1/resources?app=shop&from=2h&to=30m").has(200, `"state":"unknown","collected":0,"expected":0,"summary":"0 of 0 machines",`+
			`"missing":[{"from":"1999-12-31T22:00:00Z","to":"1999-12-31T23:00:00Z","cause":"not_listening"}]`)
		s.get("/api/v1/apps?format=csv").has(200, "\nshop,incomplete,1,3,47,5,")
		s.get("/api/v1/machines?app=shop&format=csv&sort=pass&resource="+url.QueryEscape("查询订单")).has(200,
			"\n127.0.0.1:1,host,provisional,7,0,0,0,0,0.023333333333333334,0,0,7,0,0,0,0,7,0\n127.0.0.1:2,host,incomplete,0,")
	})
}

func TestNoTrafficNotCollectedAndProvisionalDiffer(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.shop()
		chart := decode[api.Chart](s.get("/api/v1/series?app=shop&step=1m"))
		s.want("app", chart.Points, "[{incomplete 2 3} {complete 3 3} {complete 3 3} {incomplete 2 3} {incomplete 2 3}]")
		s.want("app", passesOf(chart.Series[0]), "[0 47 0 0 0]")
		chart = decode[api.Chart](s.get("/api/v1/series?app=shop&points=5&by=machine"))
		s.want("first", []any{chart.Series[0].States, passesOf(chart.Series[0])}, "[[complete complete complete complete provisional] [0 17 0 0 null]]")
		s.want("third", []any{chart.Series[2].States, passesOf(chart.Series[2])}, "[[complete complete complete incomplete incomplete] [0 0 0 null null]]")
		s.get("/api/v1/series?app=shop&machine=127.0.0.1:3&step=1m&measures=pass&format=csv").has(200,
			"1999-12-31T23:57:00Z,shop,,127.0.0.1:3,complete,1,1,0\n1999-12-31T23:58:00Z,shop,,127.0.0.1:3,incomplete,0,1,\n")
	})
}

func TestAnAppThatWasNeverCollectedIsIncompleteAndATypoIsUnknown(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.shop()
		s.Stay("cart", 9, began-100, 0)
		s.get("/api/v1/series?app=cart").has(200, `"state":"incomplete","collected":0,"expected":1`)
		s.get("/api/v1/machines?app=cart").has(200, `"machine":"127.0.0.1:9","hostname":"host","state":"incomplete"`)
		s.get("/api/v1/series?app=shpo").has(404, `did you mean \"shop\"?`)
		s.get("/api/v1/series?app=shop&resource=nothing").has(404, "never logged")
		s.get("/api/v1/series?app=shop&machine=127.0.0.1:99").has(404, "never had a machine")
	})
}

func TestAllAppsAreAnsweredForTheSecondsThatWereAsked(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for _, ago := range []int64{291, 290, 200, 131, 130} {
			s.Log("shop", 1, began-ago, "buy", calls(1, ago))
		}
		s.Must(s.Roller(rollup.Retention{}).RollAll(s.t.Context(), time.Now()))
		for _, route := range []string{"apps?", "resources?", "compare?", "resources?app=shop&"} {
			r := s.get("/api/v1/" + route + "from=290s&to=130s")
			r.has(200, `{"from":"1999-12-31T23:55:10Z","to":"1999-12-31T23:57:50Z"`)
			r.has(200, `"block":621,`)
		}
	})
}

func TestARangeEndsAtThePresent(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began-50, "buy", passes(200))
		s.Log("shop", 1, began-7*86400+50, "buy", passes(9)) // this second of last week has not come yet in this week
		for _, route := range []string{"apps?", "resources?", "compare?", "machines?app=shop&", "series?app=shop&"} {
			r := s.get("/api/v1/" + route + "from=100s&to=2000-01-02T00:00:00Z")
			r.has(200, `"to":"2000-01-01T00:00:00Z"`)
			r.has(200, `"qps":2,`)
			s.get("/api/v1/"+route+"from=2000-01-01T00:00:00Z&to=2000-01-02T00:00:00Z").has(400, "the range has not begun")
		}
		s.get("/api/v1/compare?from=100s&to=2000-01-02T00:00:00Z").has(200, `"change":200,`)
	})
}

func TestAMachineThatLeftKeepsItsHostName(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Stay("shop", 1, began-200, began-100)
		s.Log("shop", 1, began-150, "buy", passes(1))
		s.get("/api/v1/series?app=shop&by=machine").has(200, `"machine":"127.0.0.1:1","hostname":"host"`)
	})
}

func TestSearchAndTheDefaultPage(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.shop()
		s.Log("cart", 4, began-200, "GET:/order/all", metric.Values{Block: 9, Lines: 1})
		q := func(source string) string { return "q=" + url.QueryEscape(source) }
		s.want("fleet", s.search(q("ORDER")), "[GET:/order/all GET:/order/{id}]")
		s.want("issue", s.search(q(`app = shop and resource ~ "GET:/order/*" and block > 0 and rt >= 200`)), "[GET:/order/{id}]")
		s.want("Chinese", s.search(q("订单")), "[查询订单]")
		s.want("machine", s.search("app=shop&machine=127.0.0.1:2"), "[GET:/order/{id}]")
		s.get("/api/v1/resources?"+q("pass > 0 and blok > 1")).has(400, `did you mean \"block\"?","position":14}`)
		chart := decode[api.Chart](s.get("/api/v1/series?app=shop&top=6&sort=pass"))
		s.want("top", []any{chart.Step, len(chart.Times), len(chart.Series), chart.Series[1].Resource, chart.Series[1].Total["pass"]}, "[1 300 2 查询订单 7]")
	})
}

func TestPagesAreStableWhileTimePassesAndRowsArrive(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for i := range 150 {
			s.Log("shop", 1, began-290, fmt.Sprintf("%s%03d", strings.Repeat("长", i%2*200), i), passes(int64(i%3)))
		}
		for _, order := range []string{"sort=pass", "sort=pass&order=asc", "sort=name", "sort=name&order=desc"} {
			all := s.search("app=shop&limit=1000&from=1999-12-31T23:55:00Z&" + order)
			var paged []string
			for cursor, more := "", true; more; more = cursor != "" {
				target := "/api/v1/resources?app=shop&limit=7&from=1999-12-31T23:55:00Z&" + order
				if cursor != "" {
					target = "/api/v1/resources?app=shop&limit=7&" + order + "&cursor=" + cursor
				}
				page := decode[api.ResourcePage](s.get(target))
				for _, r := range page.Resources {
					paged = append(paged, r.Resource)
				}
				cursor = page.Next
				time.Sleep(time.Second)
				if order == "sort=pass" && len(paged) == 7 {
					s.Log("shop", 1, began-290, "newcomer", passes(99))
					s.get("/api/v1/resources?app=shop&sort=rt&cursor="+cursor).has(400, "first page again")
				}
			}
			if len(all) < 150 || !slices.Equal(all, paged) {
				s.t.Errorf("%s: the pages have %d rows of %d, or another order", order, len(paged), len(all))
			}
		}
	})
}

func TestWhichResourcesGrewSinceLastWeek(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for resource, counts := range map[string][2]int64{"grew": {100, 150}, "doubled": {10, 20}, "new": {0, 5}, "gone": {40, 0}} {
			for week, count := range counts {
				if count > 0 {
					s.Log("shop", 1, began-100-int64(1-week)*7*86400, resource, passes(count))
				}
			}
		}
		const header = "app,resource,state,earlier_state,pass,earlier_pass,change,ratio\n"
		s.get("/api/v1/compare?format=csv&limit=2").has(200, header+"shop,grew,unknown,unknown,150,100,50,1.5\nshop,doubled,")
		s.get("/api/v1/compare?format=csv&sort=ratio").has(200, header+"shop,new,unknown,unknown,5,0,5,\nshop,doubled,")
		s.get("/api/v1/compare?format=csv&order=asc&q=pass%3E30").has(200, header+"shop,gone,unknown,unknown,0,40,-40,0\nshop,grew,")
	})
}

func TestArrivalsAndDeparturesComeLatestFirst(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Stay("shop", 1, began-2*86400, began-30)
		s.Stay("shop", 2, began-60, 0)
		s.Stay("cart", 3, began-10, 0)
		s.get("/api/v1/presence?app=shop").is(`{"total":2,"events":[
			{"time":"1999-12-31T23:59:30Z","event":"departed","app":"shop","machine":"127.0.0.1:1","hostname":"host","cause":"silent"},
			{"time":"1999-12-31T23:59:00Z","event":"arrived","app":"shop","machine":"127.0.0.1:2","hostname":"host","cause":"heartbeat"}]}`)
	})
}

func TestAFormulaStaysTextInCSV(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for _, name := range []string{"=cmd()", "+1", "-1", "@x", " =1", "\t=1", "'quoted"} {
			s.Log("=app", 1, began-10, name, passes(1))
			for _, route := range []string{"resources?", "compare?", "series?top=9&step=1h&"} {
				s.get("/api/v1/"+route+"app=%3Dapp&format=csv").has(200, "'=app,'"+name+",")
			}
		}
	})
}

func TestEveryZoneMeansTheSameInstant(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began-9*3600, "a", passes(1)) // 23:00 in Shanghai
		s.Log("shop", 1, began-7*3600, "a", passes(2)) // 01:00 on the next day there
		s.Must(s.Roller(rollup.Retention{}).RollAll(s.t.Context(), time.Now()))
		for _, midnight := range []string{"1999-12-31T00:00:00%2B08:00", "1999-12-30T16:00:00Z", "1999-12-30T08:00:00-08:00"} {
			r := s.get("/api/v1/series?app=shop&step=1d&from=" + midnight)
			r.has(200, `"from":"1999-12-30T16:00:00Z","to":"2000-01-01T00:00:00Z"`)
			s.want(midnight, passesOf(decode[api.Chart](r).Series[0]), "[1 2]")
		}
	})
}

func TestAResourceThatWentIdleIsStillListed(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began, "stopped", passes(1))
		time.Sleep(4 * time.Minute)
		s.want("in the range", s.search("app=shop"), "[stopped]")
		s.want("after it", s.search("app=shop&from=1m"), "[]")
	})
}

func TestAOneSecondPeakOutlivesItsBlocksAndMinutes(t *testing.T) {
	if testing.Short() {
		t.Skip("it rolls up 40 days")
	}
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began+100, "buy", passes(900))
		s.Log("shop", 2, began+100, "buy", passes(700))
		s.Log("shop", 1, began+101, "buy", passes(1000))
		time.Sleep(40 * 24 * time.Hour)
		roller := s.Roller(rollup.Retention{Blocks: 7 * 24 * time.Hour, Minutes: 35 * 24 * time.Hour, Hours: 400 * 24 * time.Hour})
		for range 3 {
			s.Must(roller.RollAll(s.t.Context(), time.Now()))
			s.Must(roller.Retain(s.t.Context(), time.Now()))
			time.Sleep(2 * time.Minute)
		}
		weights, err := s.Store.Weigh(s.t.Context(), store.BlockFilter{Epoch: s.Series("shop", 1).Epoch, To: metric.WindowAt(time.Now())})
		s.want("blocks", []any{weights, err}, "[map[] <nil>]")

		const sale = "app=shop&from=2000-01-01T00:01:00Z&to=2000-01-01T00:02:00Z"
		page := decode[api.ResourcePage](s.get("/api/v1/resources?" + sale))
		m := page.Resources[0].Measures
		s.want("sale", []any{page.To.Sub(page.From), m["pass"], m["peak_pass"], m["machine_peak_pass"]}, "[1h0m0s 2600 1600 1000]")
		s.get("/api/v1/series?"+sale).has(200, `"step":3600,`)
		s.get("/api/v1/series?step=1s&"+sale).has(400, "only hours are kept before 2000-01-06T00:00:00Z")
		s.get("/api/v1/machines?"+sale).has(200, `"cause":"expired"`)
		s.get("/metric/queryByAppAndResource.json?app=shop&identity=buy&endTime=946684920000").fails(200, -1, "only hours are kept")
	})
}

func TestAQueryPastALimitIsRefusedUnread(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.shop()
		for machine := range 200 {
			s.Stay("shop", 10+machine, began-86400, 0)
		}
		s.hung = true
		for target, advice := range map[string]string{
			"series?app=shop&from=11y":                   "the limit is 3660: shorten it",
			"resources?from=32d":                         "or name an app",
			"series?app=shop&from=2d&step=1s":            "ask for a longer step",
			"series?app=shop&from=1h&step=1s&by=machine": "ask for a longer step",
			"series?app=shop&from=200d&step=59m":         "ask for a step of whole hours",
			"machines?app=shop&from=3h":                  "ask for 103 minutes or less",
			"series?app=shop&step=0":                     "the step must be",
			"series?app=shop&from=now":                   "the range is empty",
			"series?app=shop&measures=pas":               `did you mean \"pass\"`,
			"resources?q=" + strings.Repeat("(", 33):     "more than 32 deep",
		} {
			s.get("/api/v1/"+target).has(400, advice)
		}
		s.want("time spent", time.Now().Unix()-began, "0")
	})
}

func TestOnlyConcurrentRequestsAreThrottledAndCancelledOnesEnd(t *testing.T) {
	withSite(t, console.Config{MaxQueries: 2}, func(s *site) {
		s.shop()
		for range 50 {
			s.get("/api/v1/apps").has(200, "shop")
		}
		s.hung = true
		ctx, cancel := context.WithCancel(s.t.Context())
		for range 2 {
			request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/v1/apps", nil)
			request.RemoteAddr = "127.0.0.1:1"
			go s.handler.ServeHTTP(httptest.NewRecorder(), request)
		}
		synctest.Wait()
		s.get("/api/v1/apps").has(429, "raise --max-queries")
		s.get(topRoute).has(429, "raise --max-queries")
		cancel()
		synctest.Wait()
		s.hung = false
		s.get("/api/v1/apps").has(200, "shop")
	})
}
