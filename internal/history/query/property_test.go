package query_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/store/embedded"
)

var seeds = flag.Uint64("seeds", 12, "how many random fleets the property test runs in memory; a sixth as many run on each real store")

// onEveryStore runs a test with each seed on a new store of each kind.
func onEveryStore(t *testing.T, test func(t *testing.T, kept store.Store, seed uint64)) {
	run := func(t *testing.T, count uint64, open func(*testing.T, uint64) (store.Store, error)) {
		if testing.Short() {
			count = max(count/6, 1)
		}
		for seed := range count {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				kept, err := open(t, seed)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = kept.Close() })
				test(t, kept, seed)
			})
		}
	}
	t.Run("memory", func(t *testing.T) {
		run(t, *seeds, func(*testing.T, uint64) (store.Store, error) { return memstore.New(), nil })
	})
	t.Run("embedded", func(t *testing.T) {
		run(t, *seeds/6, func(t *testing.T, _ uint64) (store.Store, error) { return embedded.Open(t.TempDir(), zap.NewNop()) })
	})
	t.Run(string(searchserver.Default()), func(t *testing.T) {
		server := searchserver.StartFor(t, searchserver.Default())
		run(t, *seeds/6, func(*testing.T, uint64) (store.Store, error) {
			return elastic.Open(elastic.Config{URLs: []string{server.URL}, Prefix: fmt.Sprint("query", time.Now().UnixNano())}, zap.NewNop())
		})
	})
}

var errKilled = errors.New("the worker was killed")

// dying is a worker's store that fails after a number of writes, as if the worker were killed.
type dying struct {
	store.Store
	left int
}

func (s *dying) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	taken := max(0, min(s.left, len(rollups)))
	s.left -= len(rollups)
	if err := s.Store.PutRollups(ctx, rollups[:taken]); err != nil || s.left >= 0 {
		return err
	}
	return errKilled
}

func (s *dying) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	s.left--
	if s.left < 0 {
		return nil, errKilled
	}
	return s.Store.Swap(ctx, collection, documents)
}

func (s *dying) Delete(ctx context.Context, collection store.Collection, ids []string) error {
	if s.left < 0 {
		return errKilled
	}
	return s.Store.Delete(ctx, collection, ids)
}

func (w *world) killHalfway(due time.Time) {
	roller := rollup.New(rollup.Config{Store: &dying{w.Kept, w.IntN(30)}, Registry: w.Registry})
	if err := roller.RollAll(w.t.Context(), due); !errors.Is(err, errKilled) {
		w.t.Fatalf("the worker was to be killed, and gave %v", err)
	}
}

// settle rolls up until no late minute is left, and returns the next firing.
func (w *world) settle(due time.Time) time.Time {
	for range 10 {
		due = due.Add(time.Minute)
		w.Must(w.Roller(rollup.Retention{}).RollAll(w.t.Context(), due))
		state, err := rollup.ReadState(w.t.Context(), w.Kept, store.BlockFilter{Epoch: w.Series("shop", 1).Epoch, To: metric.WindowAt(due)})
		w.Must(err)
		if len(state.Late) == 0 {
			return due.Add(time.Minute)
		}
	}
	w.t.Fatal("late minutes are left")
	return due
}

func TestEveryTierGivesTheOraclesFigures(t *testing.T) {
	onEveryStore(t, func(t *testing.T, kept store.Store, seed uint64) {
		// The fleet's hours span a midnight, where the stores begin a new index or partition.
		now := time.Now()
		w := newWorld(t, kept, seed, now.Truncate(24*time.Hour).Add(-26*time.Hour).Unix())
		w.grow(12)
		w.ask("from blocks", 0, 0)
		w.killHalfway(now)
		w.ask("after a worker was killed", 0, 0)
		w.Must(w.Roller(rollup.Retention{}).RollAll(t.Context(), time.Unix(w.second(), 0)))
		w.ask("partly rolled up", 0, 0)
		due := w.settle(now.Add(time.Minute))
		w.ask("rolled up", 0, 0)
		w.grow(8)
		w.ask("with late blocks", 0, 0)
		w.killHalfway(due)
		w.ask("after a worker was killed among late blocks", 0, 0)
		due = w.settle(due)
		w.ask("corrected", 0, 0)

		// These blocks' writer dies before it can mark them, so only a sweep finds them.
		w.Kept = unmarked{kept}
		w.grow(4)
		w.Kept = kept
		minutes, blocks := w.start+2*3600, w.start+4*3600
		keep := rollup.Retention{Blocks: due.Sub(time.Unix(blocks, 0)), Minutes: due.Sub(time.Unix(minutes, 0))}
		for range 3 {
			w.Must(w.Roller(keep).Retain(t.Context(), due))
			due = w.settle(due)
		}
		w.ask("after blocks and minutes were dropped", minutes, blocks)
		w.checkCounters()
	})
}

type unmarked struct{ store.Store }

func (s unmarked) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	if collection != "rollup_marks" {
		return s.Store.Swap(ctx, collection, documents)
	}
	return make([]store.Revision, len(documents)), nil
}

// ask puts random questions. Minutes and blocks are kept from the given seconds on.
func (w *world) ask(when string, minutes, blocks int64) {
	for i := range 6 {
		a, b := w.second(), w.second()
		scope := query.Scope{App: apps[w.IntN(len(apps))], From: min(a, b), To: max(a, b) + 1}
		switch {
		case i == 0:
			scope.From, scope.To = w.start, w.start+worldSeconds+3600
		case i == 1:
			scope.App = ""
		case i == 2 && blocks == 0:
			scope.Machine = history.Address(1 + w.IntN(machinesPerApp)).String()
		}
		reading := open(w.t, w.History, scope)
		if widened := reading.From%3600 == 0 && reading.From <= scope.From; scope.From < minutes && !widened || scope.From >= minutes && reading.Scope != scope {
			w.t.Fatalf("%s: %+v was read as %+v", when, scope, reading.Scope)
		}
		q := question{w, reading, fmt.Sprintf("%s, %+v", when, reading.Scope)}
		steps := []int64{3600, 7200, 1, 7, 60, 300}
		if scope.From < minutes {
			steps = steps[:2]
		}
		grid, err := reading.Grid(steps[w.IntN(len(steps))])
		w.Must(err)
		if resource := append(resources, "")[w.IntN(len(resources)+1)]; i == 3 && blocks == 0 {
			q.checkMachines(grid, resource)
		} else if q.checkTotals(); scope.App != "" {
			q.checkSeries(grid, resource)
		}
		q.checkCoverage(grid)
		reading.Close()
	}
}

type question struct {
	*world
	reading *query.Reading
	name    string
}

func (q question) same(what string, got *metric.Summary, lines []line) {
	if want := sum(lines); figuresOf(got) != want {
		q.t.Fatalf("%s: %s:\ngot  %+v\nwant %+v", q.name, what, figuresOf(got), want)
	}
}

func (q question) checkTotals() {
	totals, err := q.reading.Totals(q.t.Context())
	q.Must(err)
	q.checkSearches(totals)
	sums, err := q.reading.AppTotals(q.t.Context())
	q.Must(err)
	totals = append(totals, sums...)
	for _, app := range apps {
		scope := q.reading.Scope
		if scope.App != "" && scope.App != app {
			continue
		}
		scope.App = app
		for _, resource := range []string{"a", "b", "GET:/c", ""} {
			got := new(metric.Summary)
			if at := slices.IndexFunc(totals, func(t query.Total) bool { return t.App == app && t.Resource == resource }); at >= 0 {
				got = totals[at].Summary
				totals = slices.Delete(totals, at, at+1)
			}
			q.same("total of "+app+" "+resource, got, q.lines(scope, resource))
		}
	}
	if len(totals) > 0 {
		q.t.Fatalf("%s: totals of nothing: %+v", q.name, totals)
	}
}

func (q question) samePoints(grid query.Grid, got query.Series, lines []line) {
	slices.SortFunc(lines, func(a, b line) int { return int(a.second - b.second) })
	for i := range got {
		start, seconds := grid.Point(i)
		count := 0
		for count < len(lines) && lines[count].second < start+seconds {
			count++
		}
		if count > 0 || got[i].Lines > 0 {
			q.same(fmt.Sprint("point ", i, " of ", grid), &got[i], lines[:count])
		}
		lines = lines[count:]
	}
	if len(lines) > 0 {
		q.t.Fatalf("%s: no point has %+v", q.name, lines[0])
	}
}

func (q question) checkSeries(grid query.Grid, resource string) {
	series, err := q.reading.Series(q.t.Context(), grid, resource)
	q.Must(err)
	q.samePoints(grid, series[0], q.lines(q.reading.Scope, resource))
}

func (q question) checkMachines(grid query.Grid, resource string) {
	series, err := q.reading.ByMachine(q.t.Context(), grid, resource)
	q.Must(err)
	for scope, number := q.reading.Scope, 1; number <= machinesPerApp; number++ {
		scope.Machine = history.Address(number).String()
		q.samePoints(grid, series[scope.Machine], q.lines(scope, resource))
	}
}

func (q question) checkCoverage(grid query.Grid) {
	coverage, err := q.reading.Coverage(q.t.Context())
	q.Must(err)
	if want := q.tally(q.reading.Scope); coverage.Tally != want || (len(coverage.Missing) == 0) != (want.State == query.Complete) {
		q.t.Fatalf("%s: coverage is %+v, want %+v; missing: %+v", q.name, coverage.Tally, want, coverage.Missing)
	}
	for i, got := range coverage.Points(grid) {
		start, seconds := grid.Point(i)
		if grid.Len() > 500 && got.Expected == 0 && q.IntN(20) > 0 {
			continue
		}
		if want := q.tally(query.Scope{App: q.reading.App, Machine: q.reading.Machine, From: start, To: start + seconds}); got != want {
			q.t.Fatalf("%s: point %d of %v has coverage %+v, want %+v", q.name, i, grid, got, want)
		}
	}
}

func (w *world) checkCounters() {
	all, err := rollup.ReadCounters(w.t.Context(), w.Kept, w.Series("shop", 1).Epoch, 0)
	w.Must(err)
	var got, want []string
	for _, counters := range all {
		got = append(got, fmt.Sprint(counters.App, counters.Total[metric.AllResources]))
	}
	for _, app := range apps {
		f := sum(w.lines(query.Scope{App: app, To: 1 << 40}, ""))
		want = append(want, fmt.Sprint(w.Series(app, 1).App, rollup.Count{f.Pass, f.Block, f.Success, f.Exception, f.TotalRT}))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		w.t.Errorf("the counters are %s, want %s", strings.Join(got, "; "), strings.Join(want, "; "))
	}
}
