package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/metric"
)

// longestRange is the longest range that a command accepts, even in pieces. No data is kept that long.
const longestRange = query.MaxDays * day

// A rangeSplitter queries a long range in pieces, the oldest first.
type rangeSplitter struct {
	// Pieces end a whole number of units after origin.
	origin time.Time
	unit   time.Duration
	// units is the length of the first piece. It is halved whenever the node refuses a piece as too large.
	units    int64
	progress *progress
}

func (c rangeSplitter) each(whole span, ask func(span) error) error {
	defer c.progress.clear()
	// The node refuses a piece that has not begun.
	if now := time.Now().Truncate(time.Second).In(whole.zone()); whole.from.Before(now) && whole.to.After(now) {
		whole.to = now
	}
	for piece := (span{from: whole.from}); piece.from.Before(whole.to); {
		first, end := int64(piece.from.Sub(c.origin)/c.unit), int64((whole.to.Sub(c.origin)+c.unit-1)/c.unit)
		piece.to = whole.to
		if first+c.units < end {
			piece.to = c.origin.Add(time.Duration(first+c.units) * c.unit)
		}
		err := ask(piece)
		if asked := min(c.units, end-first); exceedsLimit(err) && asked > 1 {
			c.units = asked / 2
			continue
		}
		if err != nil {
			return err
		}
		if piece.length() < whole.length() {
			c.progress.report(int64(piece.to.Sub(whole.from)/time.Second), int64(whole.length()/time.Second), "up to "+piece.to.Format(time.DateTime))
		}
		piece.from = piece.to
	}
	return nil
}

// worseTally returns the tally with the worse state, or else with more machines missing.
func worseTally(a, b api.Tally) api.Tally {
	if cmp.Or(severity(b.State)-severity(a.State), (b.Expected-b.Collected)-(a.Expected-a.Collected), b.Expected-a.Expected) > 0 {
		return b
	}
	return a
}

func severity(state api.CoverageState) int {
	return slices.Index([]api.CoverageState{api.Complete, api.Provisional, api.Unknown, api.Incomplete}, state)
}

func worseState(a, b api.CoverageState) api.CoverageState {
	return worseTally(api.Tally{State: a}, api.Tally{State: b}).State
}

// extend adds the next piece to a period, which then has the worse of the two tallies.
func extend(period *api.Period, next api.Period) {
	if period.To.IsZero() {
		*period = next
		return
	}
	coverage, later := &period.Coverage, next.Coverage
	if worseTally(coverage.Tally, later.Tally) != coverage.Tally {
		coverage.Tally, coverage.Summary = later.Tally, later.Summary
	}
	coverage.ProvisionalFrom, coverage.MissingOmitted = cmp.Or(coverage.ProvisionalFrom, later.ProvisionalFrom), coverage.MissingOmitted+later.MissingOmitted
	open := map[api.Missing]int{} // the missing ranges that end where next begins, keyed without their times
	for i, m := range coverage.Missing {
		if m.To.Equal(next.From) {
			open[api.Missing{App: m.App, Machine: m.Machine, Cause: m.Cause}] = i
		}
	}
	for _, m := range later.Missing {
		if i, found := open[api.Missing{App: m.App, Machine: m.Machine, Cause: m.Cause}]; found && m.From.Equal(next.From) {
			coverage.Missing[i].To, coverage.Missing[i].KnownCollected = m.To, coverage.Missing[i].KnownCollected && m.KnownCollected
		} else {
			coverage.Missing = append(coverage.Missing, m)
		}
	}
	period.To = next.To
}

// summaryOf undoes metric.Measures, so that pieces can be added up as the node would.
func summaryOf(m api.Measures) *metric.Summary {
	whole := func(name string, times float64) int64 { return int64(m[name]*times + 0.5) }
	return &metric.Summary{
		Values: metric.Values{
			Pass: whole("pass", 1), Block: whole("block", 1), Success: whole("success", 1), Exception: whole("exception", 1),
			TotalRT: whole("rt", m["success"]), Lines: 1,
		},
		Peak: metric.Peaks{
			Pass: whole("peak_pass", 1), Block: whole("peak_block", 1), Exception: whole("peak_exception", 1),
			Concurrency: whole("peak_concurrency", 1), RTMicros: whole("peak_rt", 1000),
		},
		MachinePeak: metric.Peaks{Pass: whole("machine_peak_pass", 1), Block: whole("machine_peak_block", 1)},
	}
}

func secondsOf(period api.Period) int64 { return period.To.Unix() - period.From.Unix() }

// addMeasures returns the measures of a period that holds the pieces.
func addMeasures(period api.Period, pieces ...api.Measures) api.Measures {
	var sum metric.Summary
	for _, piece := range pieces {
		sum.Merge(summaryOf(piece))
	}
	return api.MeasuresOf(&sum, secondsOf(period))
}
