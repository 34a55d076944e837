package metric_test

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-metrics/muster/metric"
)

func TestAdderKeepsTheAppsPeakApartFromItsBusiestMachines(t *testing.T) {
	block := func(machine uint32, second int64, lines map[metric.Resource]metric.Values) metric.Block {
		var rows metric.Builder
		for resource, values := range lines {
			values.Lines = 1
			rows.Add(resource, 0, second, values)
		}
		return metric.Block{Series: metric.Series{Machine: machine}, Window: metric.WindowOf(second), Rows: rows.Pack()}
	}
	totals := map[metric.Resource]*metric.Summary{metric.InboundTotal: {}, 2: {}, 3: {}, metric.AllResources: {}}
	err := new(metric.Adder).Sum([]metric.Block{
		block(7, 106, map[metric.Resource]metric.Values{2: {Pass: 8, Success: 1, TotalRT: 90}}),
		block(5, 100, map[metric.Resource]metric.Values{2: {Pass: 6, Success: 3, TotalRT: 30}, 3: {Pass: 4}, metric.InboundTotal: {Pass: 100}}),
		block(6, 100, map[metric.Resource]metric.Values{2: {Pass: 5}}),
	}, func(resource metric.Resource, _ int64, s *metric.Summary) { totals[resource].Merge(s) })
	if s := totals[2]; err != nil || s.Pass != 19 || s.RT() != 30 || s.Peak.Pass != 11 || s.Peak.RTMicros != 90_000 || s.MachinePeak.Pass != 8 || s.Busiest != 7 {
		t.Errorf("the resource: %+v, %v", s, err)
	}
	if s := totals[metric.AllResources]; s.Pass != 23 || s.Peak.Pass != 15 || s.MachinePeak.Pass != 10 || s.Busiest != 5 {
		t.Errorf("all resources: %+v", s)
	}
}

func TestSummariesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Make[metric.Summary]()).Draw(t, "summaries")
		var packer metric.SummaryPacker
		for i := range want {
			want[i].Demand.At, want[i].Demand.Seconds = 100+int64(uint16(want[i].Demand.At)), max(1, want[i].Demand.Seconds)
			packer.AddWithDemand(uint32(i*i), &want[i], 100, 60)
		}
		var got []metric.Summary
		err := metric.ReadSummaries(packer.Packed, func(key uint32, s *metric.Summary) {
			if s.Place(100, 60); int(key) == len(got)*len(got) {
				got = append(got, *s)
			}
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestRunsJoinAndRoundTrip(t *testing.T) {
	of := func(machine uint32, window metric.Window, lines uint32, final bool) metric.Run {
		return metric.RunOf(metric.Block{Series: metric.Series{Machine: machine}, Window: window, Lines: lines, Final: final})
	}
	runs := metric.JoinRuns([]metric.Run{of(9, 14, 0, false), of(2, 15, 0, false), of(9, 12, 1, true), of(2, 13, 4, true), of(9, 13, 2, false)})
	want := []metric.Run{{Machine: 2, From: 13, To: 14, Settled: 14}, {Machine: 2, From: 15, To: 16}, {Machine: 9, From: 12, To: 15, Settled: 13}}
	var read []metric.Run
	err := metric.ReadRuns(metric.AppendRuns(nil, 12, runs), 12, func(run metric.Run) { read = append(read, run) })
	if err != nil || !slices.Equal(read, want) {
		t.Errorf("got %+v, %v", read, err)
	}
}

func FuzzReadRollup(f *testing.F) {
	var packer metric.SummaryPacker
	packer.Add(3, &metric.Summary{Values: metric.Values{Pass: 7, Lines: 2}})
	f.Add(packer.Packed)
	f.Add(packer.Packed[:3])
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, err := range []error{metric.ReadSummaries(data, func(uint32, *metric.Summary) {}), metric.ReadRuns(data, 0, func(metric.Run) {})} {
			if err != nil && !errors.Is(err, metric.ErrCorrupt) {
				t.Fatal(err)
			}
		}
	})
}

func TestATotalIsWhatSumVisitsMerged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.OneOf(rapid.Int64Range(0, 3), rapid.Int64Range(0, 1<<14), rapid.Int64Range(0, 1<<45))
		var blocks []metric.Block
		for place := range int64(9) {
			window, rows := metric.Window(20+place/3), metric.Builder{}
			for range rapid.IntRange(0, 6).Draw(t, "lines") {
				rows.Add(metric.Resource(rapid.IntRange(0, 3).Draw(t, "resource")), 0, window.Start()+rapid.Int64Range(0, 4).Draw(t, "second"), metric.Values{
					Pass: count.Draw(t, "pass"), Block: count.Draw(t, "block"), Success: count.Draw(t, "success"), TotalRT: count.Draw(t, "time"), Lines: 1,
				})
			}
			if rapid.Bool().Draw(t, "collected") {
				blocks = append(blocks, metric.Block{Series: metric.Series{Machine: uint32(1 + place%3)}, Window: window, Rows: rows.Pack()})
			}
		}
		from, to := rapid.Int64Range(99, 107).Draw(t, "from"), rapid.Int64Range(107, 116).Draw(t, "to")
		var got, want [4]metric.Summary
		err := errors.Join(
			new(metric.Adder).Total(blocks, from, to, func(r metric.Resource) *metric.Summary { return &got[r] }),
			new(metric.Adder).Sum(blocks, func(r metric.Resource, second int64, s *metric.Summary) {
				if r != metric.InboundTotal && r != metric.AllResources && from <= second && second < to {
					want[r].Merge(s)
				}
			}))
		if err != nil || got != want {
			t.Fatalf("got %+v (%v), want %+v", got, err, want)
		}
	})
}
