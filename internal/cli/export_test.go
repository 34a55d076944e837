package cli

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/metric"
)

func TestAnExportFollowsPaging(t *testing.T) {
	if testing.Short() {
		t.Skip("it exports many pages")
	}
	s := newSite(t)
	s.machine("shop", 1, noon, noon+180)
	// Many apps' resources, since one app's names are capped.
	for app := range 2 {
		block, rows := metric.Block{Series: s.Series(fmt.Sprint("app", app), 1), Window: metric.WindowOf(noon), Lines: 1, Final: true}, metric.Builder{}
		for i, resource := range s.resources(block.Series.App, pageRows/2+1) {
			rows.Add(metric.Resource(resource), 0, noon, calls(int64(i+1), 0, 1))
		}
		block.Rows = rows.Pack()
		s.Put(block)
	}
	r := s.ask("search --csv").has(OK, "Read 99%, 10000 rows\n")
	distinct := map[string]bool{}
	for line := range strings.Lines(r.out) {
		distinct[line] = true
	}
	s.want("rows and requests", []int{strings.Count(r.out, "\n"), len(distinct), int(s.requests.Load())}, "[10003 10003 2]")
}

func TestALongSeriesIsSplit(t *testing.T) {
	if testing.Short() {
		t.Skip("it asks for more points than one answer has")
	}
	s := newSite(t)
	s.Stay("shop", 1, noon, noon+12000)
	s.Idle("shop", 1, noon, noon+11000)
	names := make([]string, 11) // which makes more points than one answer may have
	for i := range names {
		names[i] = fmt.Sprint("r", i)
		s.Log("shop", 1, noon+int64(i)*1000, names[i], calls(int64(i+1), 0, 1))
	}
	const line = "query shop --top 11 --sort pass --step 1s -m pass --csv -z utc --from 2020-06-01T12:00 --to 2020-06-01T15:20"
	r := s.run(line).has(Incomplete, "Read 41%, up to 2020-06-01 13:23:20\n", "Read 100%", "15:03:20 to 15:20:00 +00:00  shop", "\n2020-06-01T14:46:40Z,shop,r10,,complete,1,1,11\n")
	rows := strings.Split(strings.TrimSpace(r.out), "\n")[1:]
	if len(rows) != 11*12000 {
		t.Fatalf("got %d rows", len(rows))
	}
	for i, row := range rows {
		if want := timeCell(time.Unix(noon+int64(i/11), 0)) + ",shop," + names[10-i%11] + ","; !strings.HasPrefix(row, want) {
			t.Fatalf("row %d is %s, want %s", i, row, want)
		}
	}
	s.failFrom.Store(s.requests.Load() + 4) // after the ranking, the refusal and one piece
	if r := s.run(line+" --quiet").has(Unreachable, "the rest is --from 2020-06-01T13:23:20Z"); strings.Contains(r.errors, "Read") {
		t.Errorf("--quiet printed %s", r.errors)
	}
}

// addManyMachines adds more machines than one query by machine may cover in the three hours after noon.
func (s *site) addManyMachines() {
	for machine := 1; machine <= 200; machine++ {
		s.Stay("shop", machine, noon, noon+5400)
		s.Stay("shop", 1000+machine, noon, noon+5400)
	}
	s.machine("shop", 201, noon, noon+3*3600)
	s.machine("shop", 202, noon+9000, noon+9005)
	s.Log("shop", 1, noon, "buy", calls(1, 0, 1))
	s.Log("shop", 201, noon+3600, "buy", calls(10, 1, 100))
	s.Log("shop", 201, noon+10000, "buy", calls(30, 0, 20))
}

func TestQuestionsByMachineAreSplitAndAddedUp(t *testing.T) {
	s := newSite(t)
	s.addManyMachines()
	const hours = " --json -z utc --from 2020-06-01T12:00 --to 2020-06-01T15:00"
	one := decode[api.Chart](s.run("query shop buy --machine 127.0.0.1:201 --step 30m" + hours)).Series[0]

	page := decode[api.MachinePage](s.run("machines shop buy --sort pass --limit 2"+hours).has(Incomplete, "Read 100%", "2 of 402 rows"))
	s.want("ranking", []string{page.Machines[0].Machine, page.Machines[1].Machine}, "[127.0.0.1:201 127.0.0.1:1]")
	if diff := cmp.Diff(one.Total, page.Machines[0].Measures); diff != "" {
		t.Errorf("the pieces' sum differs from the node's: %s", diff)
	}

	chart := decode[api.Chart](s.run("query shop buy --by-machine --step 30m"+hours).has(Incomplete, "Read 100%"))
	s.want("shape", []int{len(chart.Series), len(chart.Times), len(chart.Points)}, "[402 6 6]")
	for _, series := range chart.Series {
		s.want(series.Machine, []int{len(series.Values["rt"]), len(series.States)}, "[6 6]")
		if series.Machine == one.Machine && (!cmp.Equal(series.Total, one.Total) || !cmp.Equal(series.Values, one.Values)) {
			t.Errorf("the joined series differs from the node's: %s", cmp.Diff(one, series))
		}
	}
}

func TestASearchOverAllAppsIsSplit(t *testing.T) {
	s := newSite(t)
	for _, at := range []int64{noon - 70*86400, noon} {
		s.machine("shop", 1, at, at+5)
		s.Log("shop", 1, at, "twice", calls(6, 0, 10))
	}
	s.Log("shop", 1, noon, "once", calls(9, 0, 10))
	const days = " --json -z utc --from 2020-03-10T00:10 --to 2020-06-02"
	// No piece has a resource that matches.
	split, whole := decode[api.ResourcePage](s.run("search pass > 10"+days).has(OK, "Read 100%")), decode[api.ResourcePage](s.run("search --app shop pass > 10"+days))
	if diff := cmp.Diff(whole, split); diff != "" || len(split.Resources) != 1 {
		t.Errorf("got %d rows; the pieces' sum differs from the node's: %s", len(split.Resources), diff)
	}
	s.want("apps", decode[api.AppPage](s.run("apps" + days)).Apps[0].Measures["pass"], "21")
}

func TestDaysAreThoseOfTheZone(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.run("query shop -m pass --step 1d -z +08:00 --from 2020-05-31T09:30 --to 2020-06-02").has(OK, "2020-05-31 00:00:00  (all)", "2020-06-01 00:00:00  (all)     complete  1/1       1,207\n")
	s.run("search --app shop --on 2020-06-02 -z +13").has(OK, "1,200", "2020-06-02 00:00:00 to 2020-06-03 00:00:00 +13:00")
	s.want("a step that is chosen", decode[api.Chart](s.ask("query shop --json")).Step, "1")
}

func TestCompletionOffersOnlyPlainAppNames(t *testing.T) {
	t.Parallel()
	server := serving(t, `{"apps":[{"app":"订单"},{"app":"shop-1"},{"app":"$(reboot)"},{"app":"a b"},{"app":"--json"}]}`)
	address, err := url.Parse(server.URL)
	must(t, err)
	if got := fmt.Sprint(plainApps(Node{URL: address})); got != "[订单 shop-1]" {
		t.Errorf("got %s", got)
	}
}
