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

const extractCollection store.Collection = "counter_extracts"

// MaxTop is how many of an app's resources its Counters hold.
const MaxTop = 500

// Counters are an app's counts since it was first collected: an extract of its
// ledger that is small enough to read for all apps at once. No later read has a lower one.
type Counters struct {
	Epoch uint32 `json:"epoch"`
	App   uint32 `json:"app"`
	// Through is the end of the last minute that is counted.
	Through metric.Window `json:"through"`
	// Total has AllResources and InboundTotal, once they have had a call.
	Total map[metric.Resource]Count `json:"total"`
	// Resources is how many have had a call.
	Resources int `json:"resources"`
	// Packed is for Top: each resource's id and count, as varints.
	Packed []byte `json:"top"`
}

// A ResourceCount is one resource's count since its app was first collected.
type ResourceCount struct {
	Resource metric.Resource
	Count    Count
}

// Top returns up to n resources: those with the most recent calls, above all blocked and failed ones.
func (c Counters) Top(n int) ([]ResourceCount, error) {
	top := make([]ResourceCount, min(n, c.Resources, MaxTop))
	packed := c.Packed
	for i := range top {
		var numbers [1 + len(Count{})]int64
		for j := range numbers {
			var size int
			if numbers[j], size = binary.Varint(packed); size <= 0 {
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
	all, err := decodeAll[Counters](documents.List(ctx, extractCollection, store.DocumentFilter{Group: fmt.Sprint(epoch), MinNumber: int64(since)}))
	if err != nil {
		return nil, fmt.Errorf("read the counters: %w", err)
	}
	return all, nil
}

func (l *ledger) extract() Counters {
	c := Counters{Epoch: l.Epoch, App: l.App, Through: l.Through, Total: tally{}, Resources: len(l.Ranking)}
	for _, row := range []metric.Resource{metric.AllResources, metric.InboundTotal} {
		if count, counted := l.Total[row]; counted {
			c.Total[row] = count
		}
	}
	for _, r := range l.Ranking[:min(len(l.Ranking), MaxTop)] {
		c.Packed = binary.AppendVarint(c.Packed, int64(r.Resource))
		for _, number := range l.Total[r.Resource] {
			c.Packed = binary.AppendVarint(c.Packed, number)
		}
	}
	return c
}

// updateCounters applies change, which must be safe to repeat, to the apps' ledgers, and
// writes their extracts. It reads each extract's revision before the ledger, so a
// paused worker cannot put an older extract over a newer one.
func (r *run) updateCounters(ctx context.Context, apps []uint32, change func(*ledger) (bool, error)) error {
	pending := map[string]uint32{}
	for _, app := range apps {
		pending[appID(r.dictionary.Epoch(), app)] = app
	}
	for len(pending) > 0 {
		extracts, err := r.store.Get(ctx, extractCollection, slices.Collect(maps.Keys(pending)))
		if err != nil {
			return err
		}
		ledgers, err := r.updateLedgers(ctx, pending, change)
		if err != nil {
			return err
		}
		for i := range extracts {
			l := ledgers[extracts[i].ID]
			extracts[i].Group, extracts[i].Number = fmt.Sprint(l.Epoch), int64(l.Through)
			if extracts[i].Body, err = json.Marshal(l.extract()); err != nil {
				return err
			}
		}
		revisions, err := r.store.Swap(ctx, extractCollection, extracts)
		if err != nil {
			return err
		}
		for i, revision := range revisions {
			if revision != "" {
				delete(pending, extracts[i].ID)
			}
		}
	}
	return nil
}
