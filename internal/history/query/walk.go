package query

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A walk visits summaries that hold each of the scope's samples exactly once.
type walk struct {
	*Reading
	// unit is the longest period that one summary may stand for, in seconds.
	unit int64
	// rows are the resources wanted, ascending, or nil for all.
	rows []metric.Resource
	// byMachine keeps machines apart, which only blocks can.
	byMachine bool
	// visit gets the app's id, or with byMachine the machine's, and the period's first second.
	visit func(owner uint32, resource metric.Resource, second int64, s *metric.Summary)
	// sumsOf, if set, returns an app's totals. Blocks are then added straight to those, and not visited.
	sumsOf func(app uint32) *sums
	// backlog, if set, makes the calls of visit and sumsOf. It is for walks over the whole fleet.
	backlog *backlog

	found runs
}

// run makes the walk. A reading's first walk also records which windows have blocks, for Coverage. Later walks
// can only see more, so the coverage never claims data that an answer lacks.
func (w walk) run(ctx context.Context) (err error) {
	if w.runs == nil {
		w.found = runs{}
	}
	if w.byMachine {
		w.keptFrom = w.state.Blocks
	}
	from, rolled := max(w.From, w.keptFrom.Start()), min(w.To, w.state.Through.Start())
	switch {
	case w.noData:
	case w.byMachine || w.Machine != "":
		err = w.readBlocks(ctx, w.filter.App, from, w.To)
	default:
		if err = w.readRolled(ctx, from, rolled); err == nil {
			err = w.readBlocks(ctx, w.filter.App, max(from, rolled), w.To)
		}
	}
	if err == nil && w.found != nil {
		w.runs = w.found
	}
	return err
}

// split calls whole for the whole periods of a range, and then partial for the rest at either end. Whole periods
// are the quickest to read, so a backlog soon has work.
func split(from, to, period int64, whole, partial func(from, to int64) error) error {
	first, last := ceil(from, period), floor(to, period)
	if first >= last {
		return partial(from, to)
	}
	if err := whole(first, last); err != nil {
		return err
	}
	if err := partial(from, first); err != nil {
		return err
	}
	return partial(last, to)
}

func (w walk) readRolled(ctx context.Context, from, to int64) error {
	minutes := func(from, to int64) error { return w.readMinutes(ctx, w.filter.App, from, to) }
	if w.unit < hour {
		return minutes(from, to)
	}
	hours := func(from, to int64) error {
		return split(from, to, hour, func(from, to int64) error { return w.readHours(ctx, from, to) }, minutes)
	}
	if w.App != "" && w.rows == nil && w.unit >= day {
		return split(from, to, day, func(from, to int64) error { return w.readDays(ctx, from, to) }, hours)
	}
	if w.App != "" || w.rows != nil {
		return hours(from, to)
	}
	return split(from, to, minute, hours, func(from, to int64) error { return w.readFleetsSeconds(ctx, from, to) })
}

// linesPerRollup is about how many lines of a minute cost as much to read, in their chunks, as one roll-up.
const linesPerRollup = 100

// readFleetsSeconds reads part of a minute. That needs either the roll-up of each resource in the fleet, or all its
// blocks, so it asks the minute's totals which are cheaper.
func (w walk) readFleetsSeconds(ctx context.Context, from, to int64) error {
	if from >= to {
		return nil
	}
	var resources, lines int64
	if from >= w.state.Blocks.Start() {
		counting := walk{Reading: w.Reading, visit: func(_ uint32, resource metric.Resource, _ int64, s *metric.Summary) {
			if resources++; resource == metric.AllResources {
				lines += s.Lines
			}
		}}
		if err := counting.scan(ctx, store.Minutes, 0, from, to, true, nil); err != nil {
			return err
		}
	}
	if lines < linesPerRollup*resources {
		return w.readBlocks(ctx, 0, from, to)
	}
	return w.readMinutes(ctx, 0, from, to)
}

// readDays reads one app's whole days, each from its store.DayRow if that has all of its hours.
func (w walk) readDays(ctx context.Context, from, to int64) error {
	filter := store.RollupFilter{Tier: store.Hours, Epoch: w.filter.Epoch, App: w.filter.App, From: metric.WindowOf(from), To: metric.WindowOf(to)}
	unread := map[metric.Window]int64{} // by day, the sum of its hours' versions
	for _, row := range [...]metric.Resource{store.CoverageRow, store.DayRow} {
		filter.Rows = []metric.Resource{row}
		err := w.store.ScanRollups(ctx, filter, func(r store.Rollup) error {
			start := r.Start.Floor(metric.Day)
			switch err := w.permit.charge(ctx, len(r.Data)); {
			case err != nil:
				return err
			case row == store.CoverageRow:
				unread[start] += r.Version
				return w.noteRuns(r)
			case r.Version != unread[start] || len(w.late(store.Hours, r.App, start.Start(), start.Start()+day)) > 0:
				return nil
			}
			delete(unread, start)
			return w.visitTotals(r, day)
		})
		if err != nil {
			return fmt.Errorf("read roll-ups: %w", err)
		}
	}
	for period := range w.late(store.Hours, filter.App, from, to) {
		unread[period.Start.Floor(metric.Day)] = 0 // the day may have no roll-up at all yet
	}
	var rest spans
	for start := range unread {
		rest = append(rest, span{start, start + metric.Day})
	}
	for _, s := range rest.joined() {
		if err := w.readHours(ctx, s.from.Start(), s.to.Start()); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) readHours(ctx context.Context, from, to int64) error {
	late := w.late(store.Hours, w.filter.App, from, to)
	if err := w.scan(ctx, store.Hours, w.filter.App, from, to, w.rows == nil, late); err != nil {
		return err
	}
	for period := range late {
		if err := w.readMinutes(ctx, period.App, period.Start.Start(), period.Start.Start()+hour); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) readMinutes(ctx context.Context, app uint32, from, to int64) (err error) {
	if from >= to {
		return nil
	}
	late := w.late(store.Minutes, app, from, to)
	seconds := func(from, to int64) error { return w.scan(ctx, store.Minutes, app, from, to, false, late) }
	if w.rows == nil && w.unit >= minute {
		err = split(from, to, minute, func(from, to int64) error { return w.scan(ctx, store.Minutes, app, from, to, true, late) }, seconds)
	} else {
		err = seconds(from, to)
	}
	if err != nil {
		return err
	}
	byApp := map[uint32]spans{}
	for period := range late {
		byApp[period.App] = append(byApp[period.App], span{period.Start, period.Start + metric.Minute})
	}
	for app, minutes := range byApp {
		for _, s := range minutes.joined() {
			if err := w.readBlocks(ctx, app, max(from, s.from.Start()), min(to, s.to.Start())); err != nil {
				return err
			}
		}
	}
	return nil
}

// late returns the periods in the range whose roll-ups may lack some blocks.
func (w walk) late(tier store.Tier, app uint32, from, to int64) map[store.AppMinute]bool {
	periods := map[store.AppMinute]bool{}
	for m := range w.state.Late {
		if (app == 0 || m.App == app) && m.Start.Start() < to && from < m.Start.Start()+minute {
			periods[store.AppMinute{App: m.App, Start: m.Start.Floor(tier.Period())}] = true
		}
	}
	return periods
}

// scan reads roll-ups, apart from the periods in skip. It reads their rows of totals if totals is set, or else
// each resource's own row.
func (w walk) scan(ctx context.Context, tier store.Tier, app uint32, from, to int64, totals bool, skip map[store.AppMinute]bool) error {
	if from >= to {
		return nil
	}
	filter := store.RollupFilter{
		Tier: tier, Epoch: w.filter.Epoch, App: app, Rows: w.rows,
		From: metric.WindowOf(from).Floor(tier.Period()), To: metric.WindowOf(to-1) + 1,
	}
	if totals {
		filter.Rows = []metric.Resource{store.TotalsRow}
	}
	if filter.Rows != nil && w.found != nil {
		filter.Rows = append(slices.Clip(filter.Rows), store.CoverageRow)
	}
	err := w.store.ScanRollups(ctx, filter, func(r store.Rollup) error {
		if err := w.permit.charge(ctx, len(r.Data)); err != nil || skip[store.AppMinute{App: r.App, Start: r.Start}] {
			return err
		}
		switch {
		case r.Row == store.CoverageRow:
			return w.noteRuns(r)
		case r.Row == store.TotalsRow && !totals:
			return nil
		case w.backlog != nil:
			r.Data = bytes.Clone(r.Data)
		}
		return w.backlog.add(ctx, len(r.Data), func() error {
			if totals {
				return w.visitTotals(r, tier.Period().Start())
			}
			return r.Summaries(func(second int64, s *metric.Summary) {
				if from <= second && second < to {
					w.visit(r.App, r.Row, second, s)
				}
			})
		})
	})
	if err != nil {
		return fmt.Errorf("read roll-ups: %w", err)
	}
	return nil
}

func (w walk) noteRuns(coverage store.Rollup) error {
	if w.found == nil {
		return nil
	}
	return metric.ReadRuns(coverage.Data, coverage.Start, func(run metric.Run) { w.found.add(coverage.App, run) })
}

func (w walk) visitTotals(totals store.Rollup, seconds int64) error {
	return metric.ReadSummaries(totals.Data, func(resource uint32, s *metric.Summary) {
		s.Place(totals.Start.Start(), seconds)
		w.visit(totals.App, metric.Resource(resource), totals.Start.Start(), s)
	})
}
