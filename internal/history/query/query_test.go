package query_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func passed(count int64) metric.Values { return metric.Values{Pass: count, Lines: 1} }

func open(t *testing.T, h *history.History, scope query.Scope) *query.Reading {
	t.Helper()
	reading, err := h.Open(t.Context(), scope)
	h.Must(err)
	return reading
}

// wantPasses takes each resource's passes in each second.
func wantPasses(t *testing.T, h *history.History, scope query.Scope, resources []string, want ...[]int64) {
	t.Helper()
	reading := open(t, h, scope)
	defer reading.Close()
	grid, err := reading.Grid(1)
	h.Must(err)
	series, err := reading.Series(t.Context(), grid, resources...)
	got := make([][]int64, len(series))
	for i := range series {
		for _, point := range series[i] {
			got[i] = append(got[i], point.Pass)
		}
	}
	if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("%+v: got %v, %v; want %v", scope, got, err, want)
	}
}

func rank(t *testing.T, h *history.History, scope query.Scope) ([]query.Total, error) {
	reading, err := h.Open(t.Context(), scope)
	if err != nil {
		return nil, err
	}
	defer reading.Close()
	totals, err := reading.Totals(t.Context())
	slices.SortFunc(totals, query.ByBlocks)
	return totals, err
}

func wantRank(t *testing.T, h *history.History, scope query.Scope, want ...string) {
	t.Helper()
	totals, err := rank(t, h, scope)
	var got []string
	for _, total := range totals {
		got = append(got, total.Resource)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%+v: got %q, %v; want %q", scope, got, err, want)
	}
}

func TestMachinesAreSummedWithAWeightedMean(t *testing.T) {
	h := history.New(t)
	h.Log("shop", 1, 100, "a", metric.Values{Pass: 1, Block: 2, Success: 1, Exception: 1, TotalRT: 100, Lines: 1})
	h.Log("shop", 2, 100, "a", metric.Values{Pass: 4, Block: 3, Success: 3, TotalRT: 30, Lines: 1})
	h.Log("cart", 1, 100, "a", passed(1000))
	h.Log("shop", 2, 107, "a", passed(1))

	totals, err := rank(t, h, query.Scope{App: "shop", From: 0, To: 200})
	h.Must(err)
	if got := totals[0]; len(totals) != 1 || got.Pass != 6 || got.RT() != 32.5 || got.Peak.Pass != 5 || got.MachinePeak.Pass != 4 {
		t.Errorf("got %+v", got.Summary)
	}
}

func TestRankGoesByBlocksThenPassesThenName(t *testing.T) {
	h := history.New(t)
	h.Log("shop", 1, 100, "tie b", passed(5))
	h.Log("shop", 1, 100, "tie a", passed(5))
	h.Log("shop", 1, 100, "busy", passed(4))
	h.Log("shop", 2, 101, "busy", passed(4))
	h.Log("shop", 1, 100, "blocked", metric.Values{Block: 1, Lines: 1})
	h.Log("shop", 1, 102, "too late", passed(99))
	wantRank(t, h, query.Scope{App: "shop", From: 100, To: 102}, "blocked", "busy", "tie a", "tie b")
}

func TestTheOverflowRowShowsAndTheInboundTotalIsNeverAdded(t *testing.T) {
	h, r := history.New(t), query.Scope{App: "shop", From: 100, To: 101}
	h.Log("shop", 1, 100, "a", passed(1))
	h.Log("shop", 1, 100, metric.OverflowName, passed(2))
	h.Log("shop", 1, 100, sentinel.InboundTotal, passed(3))
	wantRank(t, h, r, metric.OverflowName, "a")
	wantPasses(t, h, r, []string{"a", sentinel.InboundTotal, "unknown", metric.OverflowName, ""}, []int64{1}, []int64{3}, nil, []int64{2}, []int64{3})
}

func TestAskingRegistersNothing(t *testing.T) {
	h, r := history.New(t), query.Scope{App: "unknown", From: 100, To: 101}
	h.Log("cart", 1, 100, "a", passed(1))
	h.Log("shop", 1, 100, "a", passed(1))
	wantRank(t, h, r)
	wantPasses(t, h, r, []string{"a", ""}, nil, []int64{0})
	h.Log("bank", 1, 100, "a", passed(1))
	if apps, err := h.Apps(t.Context()); !slices.Equal(apps, []string{"bank", "cart", "shop"}) {
		t.Errorf("got %q, %v", apps, err)
	}
}

func TestAFailureIsNeverTakenForNoTraffic(t *testing.T) {
	r := query.Scope{App: "shop", From: 100, To: 200}
	check := func(cause string, damage func(*history.History, metric.Block) error) {
		t.Helper()
		h := history.New(t)
		block := h.Log("shop", 1, 100, "a", passed(1))
		block.Window++
		if err := damage(h, block); err != nil {
			t.Fatal(err)
		}
		if totals, err := rank(t, h, r); totals != nil || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, %v; want %s", totals, err, cause)
		}
	}
	check("read blocks: disk on fire", func(h *history.History, _ metric.Block) error {
		h.Store.SetFault(func(method string, _ store.Collection) error {
			return map[string]error{"Scan": errors.New("disk on fire")}[method]
		})
		return nil
	})
	check("read blocks", func(h *history.History, block metric.Block) error {
		block.Rows = block.Rows[:len(block.Rows)-1]
		return h.Store.Put(t.Context(), []metric.Block{block})
	})
	check("resource 77, which the dictionary lacks", func(h *history.History, block metric.Block) error {
		block.Rows = metric.AppendRows(nil, []*metric.Row{{Resource: 77, Seconds: [5]metric.Values{passed(1)}}})
		return h.Store.Put(t.Context(), []metric.Block{block})
	})
}

func TestBlocksOfALostDictionaryNeverShowUnderNewNames(t *testing.T) {
	h := history.New(t)
	h.Log("shop", 1, 100, "a", passed(1))
	h.Store.Drop("inventory")
	fresh := history.On(t, h.Store)
	fresh.Log("cart", 1, 105, "b", passed(2))
	wantPasses(t, fresh, query.Scope{App: "cart", From: 100, To: 106}, []string{"b"}, []int64{0, 0, 0, 0, 0, 2})
}
