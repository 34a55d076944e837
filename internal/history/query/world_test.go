package query_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var (
	apps      = []string{"shop", "订单"}
	resources = []string{"a", "b", "GET:/c", sentinel.InboundTotal}
)

const (
	machinesPerApp = 3
	worldSeconds   = 4 * 3600
)

type machine struct {
	app    string
	number int
}

type line struct {
	machine
	resource string
	second   int64
	metric.Values
}

type place struct {
	machine
	window metric.Window
}

// A world is a random fleet, and the oracle that knows what it logged.
type world struct {
	*history.History
	*rand.Rand
	t     *testing.T
	start int64

	stored             map[place][]line
	stays              map[machine][2]int64
	gaps               map[place]bool
	breakFrom, breakTo int64
}

func newWorld(t *testing.T, kept store.Store, seed uint64, start int64) *world {
	w := &world{
		History: history.On(t, kept), Rand: rand.New(rand.NewPCG(seed, 5)), t: t, start: start,
		stored: map[place][]line{}, stays: map[machine][2]int64{}, gaps: map[place]bool{},
	}
	w.breakFrom = w.second() / 5 * 5
	w.breakTo = w.breakFrom + 25*w.Int64N(6) // no break is shorter than its two margins
	w.Listen(start-86400, w.breakFrom)
	w.Listen(w.breakTo, start+2*worldSeconds)
	for _, app := range apps {
		for number := 1; number <= machinesPerApp; number++ {
			m, arrived := machine{app, number}, w.second()
			w.stays[m] = [2]int64{arrived, arrived + w.Int64N(200)}
			w.Stay(app, number, arrived, w.stays[m][1])
			w.collect(m, metric.WindowOf(arrived), w.IntN(60))
		}
	}
	return w
}

// second is mostly near the turn of an hour, where the tiers meet and bursts overlap.
func (w *world) second() int64 {
	if w.IntN(5) == 0 {
		return w.start + w.Int64N(worldSeconds)
	}
	return w.start + 3600*(1+w.Int64N(3)) + w.Int64N(300) - 150
}

func (w *world) machine() machine {
	return machine{apps[w.IntN(len(apps))], 1 + w.IntN(machinesPerApp)}
}

// collect stores some windows of a machine, with more lines than they had.
func (w *world) collect(m machine, from metric.Window, windows int) {
	series := w.Series(m.app, m.number)
	var blocks []metric.Block
	for window := from; window < from+metric.Window(windows); window++ {
		lines := w.stored[place{m, window}]
		for range w.IntN(6) {
			pass := w.Int64N(50)
			success := w.Int64N(pass + 1)
			lines = append(lines, line{m, resources[w.IntN(len(resources))], window.Start() + w.Int64N(5), metric.Values{
				Pass: pass, Block: w.Int64N(9), Success: success, Exception: w.Int64N(success + 1), TotalRT: success * w.Int64N(900), Concurrency: w.Int64N(4), Lines: 1,
			}})
		}
		var rows metric.Builder
		for _, l := range lines {
			rows.Add(w.Resource(series.App, l.resource), 0, l.second, l.Values)
		}
		w.stored[place{m, window}] = lines
		blocks = append(blocks, metric.Block{Series: series, Window: window, Lines: uint32(len(lines)), Rows: rows.Pack()})
	}
	w.Put(blocks...)
}

func (w *world) grow(bursts int) {
	for range bursts {
		w.collect(w.machine(), metric.WindowOf(w.second()), 1+w.IntN(20))
	}
	m, from := w.machine(), metric.WindowOf(w.second())
	w.Must(store.AddGaps(w.t.Context(), w.Kept, []store.Gap{{App: m.app, Address: history.Address(m.number), From: from, To: from + 2, Cause: store.GapBrokenLine}}))
	w.gaps[place{m, from}], w.gaps[place{m, from + 1}] = true, true
	w.Must(w.Kept.Sync(w.t.Context()))
}

func within(scope query.Scope, m machine) bool {
	return (scope.App == "" || scope.App == m.app) && (scope.Machine == "" || scope.Machine == history.Address(m.number).String())
}

func (w *world) lines(scope query.Scope, resource string) (lines []line) {
	for p, stored := range w.stored {
		for _, l := range stored {
			wanted := l.resource == resource || resource == "" && l.resource != sentinel.InboundTotal
			if wanted && within(scope, p.machine) && scope.From <= l.second && l.second < scope.To {
				lines = append(lines, l)
			}
		}
	}
	return lines
}

// figures are what the oracle and an answer must agree on.
type figures struct {
	metric.Values
	peak, machinePeak [4]int64
	// demand has the bounds for a machine and for the app, and then the first second of the machine's and its length.
	demand [6]int64
}

func figuresOf(s *metric.Summary) figures {
	return figures{s.Values, [4]int64{s.Peak.Pass, s.Peak.Block, s.Peak.Concurrency, s.Peak.RTMicros},
		[4]int64{s.MachinePeak.Pass, s.MachinePeak.Block, s.MachinePeak.Concurrency, s.MachinePeak.RTMicros},
		[6]int64{s.Demand.Machine.Least, s.Demand.Machine.Most, s.Demand.App.Least, s.Demand.App.Most, s.Demand.At, int64(s.Demand.Seconds)}}
}

// sum adds lines up in the plainest way.
func sum(lines []line) (f figures) {
	peaks := func(key func(line) string) (peak [4]int64) {
		groups := map[string]metric.Values{}
		for _, l := range lines {
			v := groups[key(l)]
			v.Add(l.Values)
			groups[key(l)] = v
		}
		for _, v := range groups {
			for i, n := range [...]int64{v.Pass, v.Block, v.Concurrency, int64(math.Round(v.RT() * 1000))} {
				peak[i] = max(peak[i], n)
			}
		}
		return peak
	}
	byMachine, byApp := map[[2]int64]int64{}, map[int64]int64{}
	for _, l := range lines {
		f.Add(l.Values)
		byMachine[[2]int64{l.second, int64(l.number)}] += l.Pass + l.Block
		byApp[l.second] += l.Pass + l.Block
	}
	for key, calls := range byMachine {
		if d := &f.demand; d[5] == 0 || calls > d[0] || calls == d[0] && key[0] < d[4] {
			d[0], d[1], d[4], d[5] = calls, calls, key[0], 1
		}
		f.demand[2] = max(f.demand[2], byApp[key[0]])
		f.demand[3] = f.demand[2]
	}
	f.peak = peaks(func(l line) string { return fmt.Sprint(l.second) })
	f.machinePeak = peaks(func(l line) string { return fmt.Sprint(l.second, l.number) })
	return f
}

// tally looks at every machine in every window.
func (w *world) tally(scope query.Scope) (t query.Tally) {
	if scope.From < w.breakTo && w.breakFrom < scope.To && w.breakFrom < w.breakTo {
		t.State = query.Unknown
	}
	for m, stay := range w.stays {
		expected, lacking := false, false
		for window := metric.WindowOf(scope.From); within(scope, m) && window.Start() < scope.To; window++ {
			_, collected := w.stored[place{m, window}]
			announced := metric.WindowOf(stay[0]) < window && window < metric.WindowOf(stay[1])
			expected = expected || announced || collected || w.gaps[place{m, window}]
			lacking = lacking || announced && !collected || w.gaps[place{m, window}]
		}
		if expected {
			t.Expected++
		}
		if lacking {
			t.State = query.Incomplete
		} else if expected {
			t.Collected++
		}
	}
	return t
}
