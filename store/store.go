// Package store says what Muster keeps: blocks and roll-ups, where the higher
// version wins, and small documents with compare-and-swap. Back ends are in its subpackages.
//
// Every method is safe for concurrent use. A write that has returned is durable.
// The embedded store also shows no write before it is.
package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/muster-metrics/muster/metric"
)

// ErrFormat reports data in a format that this release does not know.
var ErrFormat = errors.New("unknown storage format")

// A Store is a whole back end.
type Store interface {
	Blocks
	Rollups
	Documents
	// Ping reports why the store cannot be used, or nil.
	Ping(ctx context.Context) error
	Close() error
}

// Blocks keeps one block for each series and window.
type Blocks interface {
	// Put stores each block, unless one of the same or a higher version is
	// there. After an error any subset may be stored, and a retry is harmless.
	// A *PartialError says which series are concerned.
	// Stored blocks show in Scan within a few seconds.
	Put(ctx context.Context, blocks []metric.Block) error
	// Scan visits each matching block once, in no set order, and stops at the
	// first error. A block's Rows are valid only during the call. A nil result
	// means that no block was left out.
	Scan(ctx context.Context, filter BlockFilter, visit func(metric.Block) error) error
	// Sync makes every Put that has returned, on any node, show in Scan and Weigh.
	Sync(ctx context.Context) error
	// Weigh returns the sum of the matching blocks' weights in each minute that has any.
	Weigh(ctx context.Context, filter BlockFilter) (map[AppMinute]int64, error)
	// Newest returns, for each series that has blocks, the one with the highest window, without its Rows. It sees
	// every Put that has returned, but may skip past days that an operator has taken offline.
	Newest(ctx context.Context, series []metric.Series) (map[metric.Series]metric.Block, error)
	// DropBefore deletes blocks older than the window. It may spare those of
	// the same UTC day.
	DropBefore(ctx context.Context, window metric.Window) error
}

// A BlockFilter selects the blocks in the windows From <= w < To.
type BlockFilter struct {
	Epoch    uint32
	App      uint32 // 0 for every app
	Machine  uint32 // 0 for every machine; any other needs App
	From, To metric.Window
	// Among, if set, further limits the apps.
	Among *AppSet
	// Only, if not nil, lets Scan leave all other resources out of the blocks' Rows.
	Only *ResourceSet
	// Roughly lets Weigh return any weight for a minute, and a minute too many. That is cheaper, and enough to
	// find where the blocks are.
	Roughly bool
}

// Selects reports whether the filter matches the series.
func (f BlockFilter) Selects(s metric.Series) bool {
	return s == metric.Series{Epoch: f.Epoch, App: cmp.Or(f.App, s.App), Machine: cmp.Or(f.Machine, s.Machine)} && f.Among.Has(s.App)
}

// A ResourceSet has resources in any order.
type ResourceSet []metric.Resource

// An AppSet has app ids in ascending order.
type AppSet []uint32

// Has reports whether the set has the app. A nil set has all.
func (s *AppSet) Has(app uint32) bool {
	if s == nil {
		return true
	}
	_, has := slices.BinarySearch(*s, app)
	return has
}

// An AppMinute names one app's minute by its first window.
type AppMinute struct {
	App   uint32
	Start metric.Window
}
