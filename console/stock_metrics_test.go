package console_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/metric"
)

const (
	topRoute = "/metric/queryTopResourceMetric.json?app=shop&"
	oneRoute = "/metric/queryByAppAndResource.json?app=shop&"
)

func passes(count int64) metric.Values { return metric.Values{Pass: count, Lines: 1} }

// shows checks the first groups of all the pattern's matches, in order.
func (r reply) shows(pattern, want string) {
	r.t.Helper()
	var got []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.Body.String(), -1) {
		got = append(got, match[1])
	}
	r.has(200, `"success":true`)
	if strings.Join(got, " ") != want {
		r.t.Errorf("%s: got %q, want %s", r.request, got, want)
	}
}

const rankedNames, passCounts = `"([^"]*)":\[`, `"passQps":(\d+)`

func TestPointsAreShapedAsTheStockDashboards(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began-9, "a", metric.Values{Pass: 1, Block: 2, Success: 1, Exception: 1, TotalRT: 100, Lines: 1})
		s.Log("shop", 2, began-9, "a", metric.Values{Pass: 5, Block: 3, Success: 3, TotalRT: 30, Lines: 1})
		const points = `[{"id":null,"app":"shop","resource":"a","timestamp":946684791000,"gmtCreate":946684791000,
			"passQps":6,"blockQps":5,"successQps":4,"exceptionQps":1,"rt":32.5,"count":2}]`
		s.get(oneRoute + "identity=a").hasData(points)
		s.send("POST", oneRoute, "identity=a").hasData(points)
		s.get(topRoute).hasData(`{"totalCount":1,"totalPage":1,"pageIndex":1,"pageSize":6,"metric":{"a":` + points + `}}`)
		s.get(oneRoute + "identity=b").hasData(`[]`)
		s.get("/metric/queryTopResourceMetric.json?app=other").hasData("null")
	})
}

func TestRangesAreInMillisecondsWithBothEnds(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for _, age := range []int64{301, 300, 61, 60, 0} {
			s.Log("shop", 1, began-age, "a", passes(age))
		}
		s.get(topRoute).shows(passCounts, "300 61 60 0")
		check := func(parameters, want string) {
			s.t.Helper()
			s.get(oneRoute+"identity=a&"+parameters).shows(passCounts, want)
		}
		check("", "60 0")
		check("endTime=946684799000", "61 60")
		check("startTime=946684500000&endTime=946684740000", "300 61 60")
		check("startTime=946684500001&endTime=946684739999", "61")
		check("startTime=946681200000", "301 300 61 60 0")
		check("startTime=946684740000&endTime=946684500000", "")
		check("endTime=9223372036854775807", "")
		check("endTime=-9223372036854775808", "")
	})
}

func TestRankingCoversTheRangeAskedFor(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began, "stopped", passes(9))
		time.Sleep(61 * time.Second)
		s.get(topRoute).shows(rankedNames, "stopped")
		s.Log("shop", 1, began+61, "recent", passes(1))
		s.get(topRoute).shows(rankedNames, "stopped recent")
		s.get(topRoute+"startTime=946684801000").shows(rankedNames, "recent")

		time.Sleep(time.Hour)
		s.get(topRoute).hasData("null")
		s.get(topRoute+"endTime=946684830000").shows(rankedNames, "stopped")
	})
}

func TestTheRankingIsReversedThenFilteredThenCut(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for i := range int64(25) {
			s.Log("shop", 1, began, fmt.Sprint("r", i), passes(i))
		}
		check := func(parameters string, count, pages, index, size int, names string) {
			s.t.Helper()
			page := s.get(topRoute + parameters)
			page.has(200, fmt.Sprintf(`{"totalCount":%d,"totalPage":%d,"pageIndex":%d,"pageSize":%d,"metric":{`, count, pages, index, size))
			page.shows(rankedNames, names)
		}
		check("pageIndex=0&pageSize=-1", 25, 5, 1, 6, "r24 r23 r22 r21 r20 r19")
		check("pageIndex=2&pageSize=99", 25, 2, 2, 20, "r4 r3 r2 r1 r0")
		check("desc=false&searchKey=2&pageSize=3", 7, 3, 1, 3, "r2 r12 r20")
		check("searchKey=R", 0, 0, 1, 6, "")
		check("pageIndex=2147483647", 25, 5, 2147483647, 6, "")
	})
}

func TestOddResourceNamesAreFoundAndComeBackExactly(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		names := []string{" a ", "a", "a+b", "100%", "订单", `"}<\`, "a;b", strings.Repeat("长", 200)}
		for i, name := range names {
			s.Log("shop", 1, began, name, passes(int64(i)))
		}
		type points []struct{ Resource string }
		top := decode[struct {
			Data struct{ Metric map[string]points }
		}](s.get(topRoute + "pageSize=20")).Data.Metric
		for i, name := range names {
			if len(top[name]) != 1 || top[name][0].Resource != name {
				s.t.Errorf("%q came back as %q", name, top[name])
			}
			s.get(oneRoute+"identity="+url.QueryEscape(name)).shows(passCounts, fmt.Sprint(i))
		}
		s.get(oneRoute+"identity=a;b").shows(passCounts, "6")
	})
}

func TestAQueryOfAHungStoreEnds(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.hung = true
		s.Log("shop", 1, began, "a", passes(1))
		s.get(topRoute).fails(200, -1, "read blocks: context deadline exceeded")
	})
}

func TestBadQueriesNameTheCause(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.get("/metric/queryTopResourceMetric.json").fails(200, -1, "app is missing")
		s.get(oneRoute).fails(200, -1, "identity is missing")
		s.get(topRoute+"startTime=946681199999").fails(200, -1, "more than 1h apart")
		s.get(oneRoute+"identity=a&startTime=-9223372036854775808&endTime=9223372036854775807").fails(200, -1, "more than 1h apart")
		s.get(topRoute+"endTime="+strings.Repeat("9", 9999)).fails(400, -1, "not a number")
		s.get(topRoute+"pageSize=x").fails(400, -1, "pageSize")
		s.get(topRoute+"desc=maybe").fails(400, -1, "neither true nor false")
		s.send("POST", topRoute, "searchKey="+strings.Repeat("x", 4<<20)).fails(413, -1, "100 KiB")
		s.breakStore()
		s.get(topRoute).fails(200, -1, "it is down")
		s.get(oneRoute+"identity=a").fails(200, -1, "it is down")
	})
}
