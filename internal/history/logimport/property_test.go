package logimport_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/embedded"
)

// An entry is one resource's lines in one second, which Sentinel writes together.
type entry struct {
	second   int64
	resource string
	passes   []int64
}

// randomLog crosses an hour, and has idle spells.
func randomLog(random *rand.Rand) (log []entry) {
	for second := 3400 + random.Int64N(100); second < 3800; second += 1 + random.Int64N(2) + random.Int64N(8)/7*40 {
		names := []string{"a", "b", "a_b", "查询"}
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names[:1+random.IntN(len(names))] {
			e := entry{second, name, []int64{1 + random.Int64N(2)}}
			if name == "a_b" { // "a|b" is logged under this name too
				e.passes = append(e.passes, 1+random.Int64N(2))
			}
			log = append(log, e)
		}
	}
	return log
}

// randomFiles cuts the log anywhere, lets the parts overlap, and shuffles them.
func randomFiles(random *rand.Rand, log []entry) (files [][]string) {
	for from := 0; from < len(log); {
		to := min(len(log), from+1+random.IntN(60))
		start := max(0, from-random.IntN(3)*random.IntN(10))
		if start == from && from > 0 && log[from].second-log[from-1].second > 5 {
			start-- // between two files nothing says that the process ran
		}
		var lines []string
		for _, e := range log[start:to] {
			for _, pass := range e.passes {
				lines = append(lines, logLine(e.second, e.resource, pass))
			}
		}
		files, from = append(files, lines), to
	}
	random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
	return files
}

func TestEveryLineIsStoredOnceInEveryTier(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var kept store.Store = memstore.New()
			if seed%8 == 0 {
				var err error
				if kept, err = embedded.Open(t.TempDir(), zap.NewNop()); err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = kept.Close() })
			}
			s, random := siteOn(t, kept), rand.New(rand.NewPCG(seed, 7))
			log := randomLog(random)
			s.Listen(began, began+7200)
			var lines, added int64
			live := metric.WindowOf(began + 3500 + random.Int64N(200))
			for _, e := range log {
				for _, pass := range e.passes {
					if w := metric.WindowOf(began + e.second); live <= w && w < live+10 {
						s.Log("shop", 1, began+e.second, e.resource, calls(pass))
					} else {
						lines++
					}
				}
			}
			roller := s.Roller(rollup.Retention{})
			s.Must(roller.RollAll(t.Context(), time.Now()))

			var importing sync.WaitGroup
			var mu sync.Mutex
			for _, file := range slices.Concat(randomFiles(random, log), randomFiles(random, log)) {
				load := func() {
					report, err := s.newNode().Import(t.Context(), shop(file...))
					mu.Lock()
					defer mu.Unlock()
					added += report.Added
					if err != nil || report.Added+report.Known != int64(len(file)) {
						t.Errorf("%d lines gave %+v, %v", len(file), report, err)
					}
				}
				if seed%2 == 0 {
					load()
				} else {
					importing.Go(load)
				}
			}
			importing.Wait()
			s.want("lines added", added, fmt.Sprint(lines))
			s.holds(log)

			s.Must(roller.RollAll(t.Context(), time.Now().Add(3*time.Minute)))
			state, err := rollup.ReadState(t.Context(), kept, store.BlockFilter{Epoch: s.Series("shop", 1).Epoch, To: metric.WindowAt(time.Now())})
			s.Must(err)
			s.want("minutes left to roll up", len(state.Late), "0")
			s.holds(log)
		})
	}
}

func (s *site) holds(log []entry) {
	s.t.Helper()
	for _, step := range []int64{1, 60, 3600} {
		want := map[int64]int64{}
		for _, e := range log {
			for _, pass := range e.passes {
				want[e.second/step*step] += pass
			}
		}
		for _, machine := range []string{"", history.Address(1).String()} {
			got, coverage := s.ask(machine, 0, 7200, step)
			if !maps.Equal(got, want) || coverage.Tally != (query.Tally{State: query.Complete, Collected: 1, Expected: 1}) {
				s.t.Fatalf("machine %q by %d s: got %v, %+v, %+v, want %v", machine, step, got, coverage.Tally, coverage.Missing, want)
			}
		}
	}
	stays, err := store.AppStays(s.t.Context(), s.Kept, "shop", time.Time{})
	s.Must(err)
	var present time.Duration
	for _, stay := range stays {
		present += stay.Departed.Sub(stay.Arrived)
		if !stay.Closed {
			s.t.Errorf("%+v is open", stay)
		}
	}
	windows := metric.WindowOf(log[len(log)-1].second) + 1 - metric.WindowOf(log[0].second)
	s.want("time in stays", present, fmt.Sprint(time.Duration(windows)*metric.WindowLength))
}
