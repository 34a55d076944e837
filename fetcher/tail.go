package fetcher

import (
	"context"
	"slices"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// RecordTail stores as a gap whatever lies between a departed machine's cursor
// and its departure. Any node may call it, once the machine's shard has ended.
func RecordTail(ctx context.Context, data store.Store, ids *registry.Registry, stay store.Stay) error {
	cursors, err := storedCursors(ctx, data, ids, []store.Stay{stay})
	if err != nil {
		return err
	}
	gap := store.Gap{
		App: stay.App, Address: stay.Address, Cause: store.GapUnreadTail,
		From: max(metric.WindowAt(stay.Began()), unsettled(cursors[0])), To: metric.WindowAt(stay.Departed) + 1,
	}
	if gap.From >= gap.To {
		return nil
	}
	return store.AddGaps(ctx, data, []store.Gap{gap})
}

// FirstReads returns those of the stays whose logs are stored up to their arrival.
func FirstReads(ctx context.Context, data store.Store, ids *registry.Registry, stays []store.Stay) (read []store.Stay, err error) {
	cursors, err := storedCursors(ctx, data, ids, stays)
	for i, cursor := range cursors {
		if cursor.Through > metric.WindowAt(stays[i].Arrived) {
			read = append(read, stays[i])
		}
	}
	return read, err
}

// storedCursors returns the cursor in the newest block of each stay's machine, or a zero one.
func storedCursors(ctx context.Context, data store.Store, ids *registry.Registry, stays []store.Stay) ([]metric.Cursor, error) {
	dictionary, err := ids.Dictionary(ctx)
	if err != nil {
		return nil, err
	}
	series, err := names.Series(ctx, dictionary, stays...)
	if err != nil {
		return nil, err
	}
	newest, err := data.Newest(ctx, slices.DeleteFunc(slices.Clone(series), func(s metric.Series) bool { return s.Machine == 0 }))
	if err != nil {
		return nil, err
	}
	cursors := make([]metric.Cursor, len(stays))
	for i := range series {
		cursors[i] = newest[series[i]].Cursor
	}
	return cursors, nil
}
