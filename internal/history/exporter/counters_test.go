package exporter_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var errDown = errors.New("the store is down")

func TestCountersNeverFallAndEndAtTheOracle(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			withSite(t, func(s *site) { s.runRandomHours(rand.New(rand.NewPCG(seed, 29))) })
		})
	}
}

// runRandomHours scrapes nodes in turn, through late blocks, workers that die, retention and restarts.
func (s *site) runRandomHours(random *rand.Rand) {
	apps, resources := []string{"shop", "订单"}, []string{"a", "b", "c", "d", "e", sentinel.InboundTotal}
	limits, nodes := []int{2, rollup.MaxTop}, []http.Handler{s.exporter(2), s.exporter(rollup.MaxTop)}
	highest, began := values{}, time.Now()
	for range 80 {
		for range random.IntN(6) {
			late := time.Duration(random.IntN(2)*random.IntN(3000)) * time.Second
			s.log(apps[random.IntN(2)], 1+random.IntN(2), time.Now().Add(-late), resources[random.IntN(6)], metric.Values{
				Pass: 1 + random.Int64N(900), Block: random.Int64N(2) * random.Int64N(90), Success: 9, Exception: random.Int64N(9), TotalRT: random.Int64N(9999),
			})
		}
		s.Sleep(time.Duration(1+random.IntN(7)) * time.Minute)
		roller, writes := s.Roller(rollup.Retention{Blocks: 2 * time.Hour, Minutes: 2 * time.Hour, Hours: 3 * time.Hour}), random.IntN(90)
		s.Store.SetFault(func(method string, _ store.Collection) error {
			if method == "Swap" {
				writes--
			}
			if writes < 0 {
				return errDown
			}
			return nil
		})
		if err := roller.RollAll(s.t.Context(), time.Now()); !errors.Is(err, errDown) {
			s.Must(err)
		}
		s.Store.SetFault(nil)
		s.Must(roller.Retain(s.t.Context(), time.Now()))

		n := random.IntN(2)
		if random.IntN(10) == 0 {
			nodes[n] = s.exporter(limits[n])
		}
		got, want := s.scrape(nodes[n]), s.oracle()
		for key, value := range got.counters() {
			if value < highest[key] || value > want[key] {
				s.t.Fatalf("%q is %v, after %v and with %v logged", key, value, highest[key], want[key])
			}
			highest[key] = value
		}
		if top := got.top(); len(top) > limits[n] {
			s.t.Fatalf("a node with a limit of %d serves %q", limits[n], top)
		}
	}
	s.settle()
	if diff := cmp.Diff(s.oracle(), s.scrape(nodes[1]).counters()); diff != "" {
		s.t.Errorf("the counters differ from the oracle's (-):\n%s", diff)
	}
	s.has(s.oracle(), s.scrape(nodes[0]).counters())
	state, err := rollup.ReadState(s.t.Context(), s.Kept, store.BlockFilter{})
	if err != nil || !state.Hours.Time().After(began) {
		s.t.Errorf("retention dropped nothing: %+v (%v)", state, err)
	}
}

// top returns the shop's resources that have series.
func (v values) top() (resources []string) {
	for key := range v {
		if key.name == "resource_pass_total" && key.app == "shop" {
			resources = append(resources, key.detail)
		}
	}
	slices.Sort(resources)
	return resources
}

func TestTheTopFollowsTrafficAndTrouble(t *testing.T) {
	withSite(t, func(s *site) {
		node := s.node(2)
		step := func(why string, traffic map[string]metric.Values, want ...string) {
			s.t.Helper()
			for resource, v := range traffic {
				s.log("shop", 1, time.Now(), resource, v)
			}
			s.settle()
			got := s.scrape(node)
			if top := got.top(); !slices.Equal(top, want) {
				s.t.Errorf("%s: got %q, want %q", why, top, want)
			}
			s.has(s.oracle(), got.counters())
			s.has(got, values{{"app_resources_left_out", "shop", ""}: 2})
		}
		step("the busiest", map[string]metric.Values{"a": {Pass: 5000}, "b": {Pass: 1100}, "c": {Pass: 900}, "d": {Pass: 1}}, "a", "b")
		step("a slight lead changes nothing", map[string]metric.Values{"c": {Pass: 300}, "b": {Pass: 10}}, "a", "b")
		step("a few blocks outweigh many passes", map[string]metric.Values{"d": {Block: 20}}, "a", "d")
		step("so do errors", map[string]metric.Values{"c": {Pass: 200, Success: 200, Exception: 200}}, "c", "d")
		s.Sleep(8 * time.Hour)
		step("old trouble fades", map[string]metric.Values{"a": {Pass: 500}, "b": {Pass: 500}}, "a", "b")

		if top := s.scrape(s.node(0)).top(); top != nil {
			s.t.Errorf("a limit of 0 serves %q", top)
		}
	})
}

func TestAnAppsTotalsAreWholePastTheHighestLimit(t *testing.T) {
	withSite(t, func(s *site) {
		block := metric.Block{Series: s.Series("shop", 1), Window: metric.WindowAt(time.Now()), Lines: rollup.MaxTop + 3}
		var rows metric.Builder
		for i := range block.Lines {
			rows.Add(s.Resource(block.Series.App, fmt.Sprint("GET:/item/", i)), 0, block.Window.Start(), metric.Values{Pass: 2, Lines: 1})
		}
		block.Rows = rows.Pack()
		s.Put(block)
		s.settle()
		got := s.scrape(s.node(rollup.MaxTop))
		s.has(got, values{{"app_pass_total", "shop", ""}: 2 * (rollup.MaxTop + 3), {"app_resources_left_out", "shop", ""}: 3})
		if count := len(got.top()); count != rollup.MaxTop {
			s.t.Errorf("%d resources have series", count)
		}
	})
}

// pausing is the store of a worker that pauses between writing the running totals and their snapshot.
type pausing struct {
	store.Store
	meanwhile func()
}

func (p *pausing) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	revisions, err := p.Store.Swap(ctx, collection, documents)
	if meanwhile := p.meanwhile; collection == "counters" && meanwhile != nil {
		p.meanwhile = nil
		meanwhile()
	}
	return revisions, err
}

func TestAPausedWorkerLowersNothing(t *testing.T) {
	withSite(t, func(s *site) {
		s.log("shop", 1, time.Now(), "buy", metric.Values{Pass: 1})
		s.Sleep(2 * time.Minute)
		paused := &pausing{s.Kept, func() {
			s.log("shop", 1, time.Now(), "buy", metric.Values{Pass: 10})
			s.settle()
		}}
		s.Must(rollup.New(rollup.Config{Store: paused, Registry: s.Registry}).RollAll(s.t.Context(), time.Now()))
		s.has(s.scrape(s.node(1)), values{{"app_pass_total", "shop", ""}: 11})
	})
}

func TestAnAppThatIsGoneLeavesAfterADayAndKeepsItsCounts(t *testing.T) {
	withSite(t, func(s *site) {
		node, began := s.node(1), time.Now()
		s.log("batch", 1, began, "run", metric.Values{Pass: 7})
		s.Sleep(23 * time.Hour)
		s.rollAt(time.Now().Add(8 * time.Second))
		s.has(s.scrape(node), values{
			{"app_pass_total", "batch", ""}: 7, {"counted_timestamp_seconds", "", ""}: float64(time.Now().Unix()),
			{"app_counted_timestamp_seconds", "batch", ""}: float64(began.Unix() + 60),
		})
		s.Sleep(2 * time.Hour)
		s.settle()
		if got := s.scrape(node); len(got) != 1 {
			s.t.Errorf("got %v", got)
		}
		s.log("batch", 1, time.Now(), "run", metric.Values{Pass: 1})
		s.settle()
		s.has(s.scrape(node), values{{"app_pass_total", "batch", ""}: 8})
	})
}

func TestLongNamesAreCutAndStayApart(t *testing.T) {
	withSite(t, func(s *site) {
		fits, long := strings.Repeat("x", 256), strings.Repeat("长", 20_000)
		for _, name := range []string{fits, long + "a", long + "b"} {
			s.log("shop", 1, time.Now(), name, metric.Values{Pass: 1})
		}
		s.settle()
		top := s.scrape(s.node(9)).top()
		if len(top) != 3 || top[0] != fits || len(top[1]) > 300 || !strings.HasPrefix(top[1], strings.Repeat("长", 85)+"…") {
			s.t.Errorf("got %.400q", top)
		}
	})
}

func TestAnyFailingReadFailsTheScrape(t *testing.T) {
	withSite(t, func(s *site) {
		s.Stay("shop", 1, time.Now().Unix(), 0)
		s.log("shop", 1, time.Now(), "buy", metric.Values{Pass: 1})
		s.settle()
		node, reads := s.node(1), map[string]bool{}
		s.scrape(node) // the names are cached from here on
		s.Store.SetFault(func(method string, collection store.Collection) error {
			reads[method+" "+string(collection)] = true
			return nil
		})
		s.scrape(node)
		if len(reads) < 5 {
			s.t.Fatalf("a scrape reads only %v", reads)
		}
		for _, read := range slices.Sorted(maps.Keys(reads)) {
			s.Store.SetFault(func(method string, collection store.Collection) error {
				if method+" "+string(collection) == read {
					return errDown
				}
				return nil
			})
			reply := get(node)
			if body := reply.Body.String(); reply.Code != http.StatusServiceUnavailable || !strings.Contains(body, errDown.Error()) || strings.Contains(body, "muster_") {
				s.t.Errorf("without %s: got %d %s", read, reply.Code, body)
			}
		}
	})
}
