package rollup

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const snapshotCollection store.Collection = "counter_extracts"

// MaxTop is how many of an app's resources its Counters hold.
const MaxTop = 500

// Counters are an app's counts since it was first collected. They are a snapshot of its running totals, small
// enough to read for all apps at once. A later read never gives a lower count.
type Counters struct {
	Epoch uint32 `json:"epoch"`
	App   uint32 `json:"app"`
	// Through is the end of the last minute that is counted.
	Through metric.Window `json:"through"`
	// Total has AllResources and InboundTotal, once they have had a call.
	Total map[metric.Resource]Count `json:"total"`
	// Resources is the number of resources that have had a call.
	Resources int `json:"resources"`
	// Packed is for Top: each resource's id and count, as varints.
	Packed []byte `json:"top"`
}

// A ResourceCount is one resource's count since its app was first collected.
type ResourceCount struct {
	Resource metric.Resource
	Count    Count
}

// Top returns up to n resources, ranked by their recent calls. Blocked and failed calls weigh most.
func (c Counters) Top(n int) ([]ResourceCount, error) {
	top := make([]ResourceCount, min(n, c.Resources, MaxTop))
	packed := c.Packed
	for i := range top {
		var numbers [1 + len(Count{})]int64
		for j := range numbers {
			var size int
			numbers[j], size = binary.Varint(packed)
			if size <= 0 {
				return nil, fmt.Errorf("the counters of app %d are damaged", c.App)
			}
			packed = packed[size:]
		}
		top[i] = ResourceCount{metric.Resource(numbers[0]), Count(numbers[1:])}
	}
	return top, nil
}

// ReadCounters returns the counters of the apps that are counted through the window or later.
func ReadCounters(ctx context.Context, documents store.Documents, epoch uint32, since metric.Window) ([]Counters, error) {
	all, err := decodeAll[Counters](documents.List(ctx, snapshotCollection, store.DocumentFilter{Group: fmt.Sprint(epoch), MinNumber: int64(since)}))
	if err != nil {
		return nil, fmt.Errorf("read the counters: %w", err)
	}
	return all, nil
}

func (rt *runningTotals) snapshot() Counters {
	c := Counters{Epoch: rt.Epoch, App: rt.App, Through: rt.Through, Total: resourceCounts{}, Resources: len(rt.Ranking)}
	for _, row := range []metric.Resource{metric.AllResources, metric.InboundTotal} {
		if count, counted := rt.Total[row]; counted {
			c.Total[row] = count
		}
	}
	for _, r := range rt.Ranking[:min(len(rt.Ranking), MaxTop)] {
		c.Packed = binary.AppendVarint(c.Packed, int64(r.Resource))
		for _, number := range rt.Total[r.Resource] {
			c.Packed = binary.AppendVarint(c.Packed, number)
		}
	}
	return c
}

// updateCounters applies change, which must be safe to repeat, to the apps' running totals, and writes their
// snapshots. It reads a snapshot's revision before the totals, so a paused worker cannot overwrite a newer
// snapshot.
func (r *run) updateCounters(ctx context.Context, apps []uint32, change func(*runningTotals) (bool, error)) error {
	pending := map[string]uint32{}
	for _, app := range apps {
		pending[appID(r.dictionary.Epoch(), app)] = app
	}
	for len(pending) > 0 {
		snapshots, err := r.store.Get(ctx, snapshotCollection, slices.Collect(maps.Keys(pending)))
		if err != nil {
			return err
		}
		totals, err := r.updateTotals(ctx, pending, change)
		if err != nil {
			return err
		}
		for i := range snapshots {
			rt := totals[snapshots[i].ID]
			snapshots[i].Group, snapshots[i].Number = fmt.Sprint(rt.Epoch), int64(rt.Through)
			if snapshots[i].Body, err = json.Marshal(rt.snapshot()); err != nil {
				return err
			}
		}
		revisions, err := r.store.Swap(ctx, snapshotCollection, snapshots)
		if err != nil {
			return err
		}
		for i, revision := range revisions {
			if revision != "" {
				delete(pending, snapshots[i].ID)
			}
		}
	}
	return nil
}
