package store

import (
	"context"

	"github.com/muster-metrics/muster/metric"
)

// A Tier is a length of roll-up.
type Tier uint8

// The tiers.
const (
	Minutes Tier = iota + 1
	Hours
)

// Period returns how many windows each of the tier's roll-ups covers.
func (t Tier) Period() metric.Window {
	if t == Minutes {
		return metric.Minute
	}
	return metric.Hour
}

// Beside a row for each resource, an app's period has these two.
const (
	// TotalsRow packs a summary of the whole period under each resource's id.
	TotalsRow = metric.AllResources - 1
	// CoverageRow packs the runs of blocks that were rolled up.
	CoverageRow = metric.AllResources - 2
)

// DayRow is the TotalsRow of a whole UTC day, and is kept with that day's first hour. It is only a short cut: it may
// be missing, and counts only while its version is the sum of its hours' versions.
const DayRow = metric.AllResources - 3

// A RollupKey names one row of one app's minute or hour.
type RollupKey struct {
	Tier       Tier
	Epoch, App uint32
	Row        metric.Resource
	Start      metric.Window
}

// A Rollup is one row. A resource's Data packs a summary under each second of
// its minute, or one under 0 for its hour.
type Rollup struct {
	RollupKey
	// Version is the sum of the weights of the blocks behind it.
	Version int64
	Data    []byte
	// Plain is for other programs that read the store. Scans leave it out.
	Plain *Plain
}

// Plain is a resource's row with names in place of ids, and unpacked numbers.
type Plain struct {
	App, Resource string
	metric.Summary
}

// Rollups keeps one roll-up for each key.
type Rollups interface {
	// PutRollups stores each, unless one of the same or a higher version is there.
	// Once it has returned, every scan sees them. After an error any subset may be stored.
	PutRollups(ctx context.Context, rollups []Rollup) error
	// ScanRollups is like Scan. Data is valid only during the call.
	ScanRollups(ctx context.Context, filter RollupFilter, visit func(Rollup) error) error
	// DropRollupsBefore deletes those that start before the window. It may spare
	// the minutes of the same UTC day, and the hours of the same month.
	DropRollupsBefore(ctx context.Context, tier Tier, window metric.Window) error
}

// A RollupFilter selects the roll-ups with From <= Start < To.
type RollupFilter struct {
	Tier     Tier
	Epoch    uint32
	App      uint32            // 0 for every app
	Rows     []metric.Resource // none for every row
	From, To metric.Window
}

// Summaries visits those of a resource's own row, each with its first Unix second. It returns metric.ErrCorrupt,
// possibly after some calls.
func (r Rollup) Summaries(visit func(second int64, s *metric.Summary)) error {
	start, seconds := r.Start.Start(), int64(1)
	if r.Tier == Hours {
		seconds = metric.Hour.Start()
	}
	return metric.ReadSummaries(r.Data, func(offset uint32, s *metric.Summary) {
		s.Place(start+int64(offset), seconds)
		visit(start+int64(offset), s)
	})
}
