package query

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// runs are the windows that have blocks, by app and machine.
type runs map[[2]uint32]*[]metric.Run

func (all runs) add(app uint32, run metric.Run) {
	own := all[[2]uint32{app, run.Machine}]
	if own == nil {
		all[[2]uint32{app, run.Machine}] = &[]metric.Run{run}
	} else if !(*own)[len(*own)-1].Extend(run) {
		*own = append(*own, run)
	}
}

// presence has the stored records that say which machines should have been collected.
type presence struct {
	stays      []store.Stay
	listenings []store.Listening
}

// readPresence reads and caches the scope's presence records.
func (r *Reading) readPresence(ctx context.Context) (*presence, error) {
	if r.presence != nil {
		return r.presence, nil
	}
	// The leader stores a listening span after the stays in it, so reading the spans first misses no stay.
	from := time.Unix(r.From, 0)
	listenings, err := store.Listenings(ctx, r.store, from.Add(-listeningMaxAge))
	if err != nil {
		return nil, err
	}
	stays, err := r.stayCache.AppStays(ctx, r.store, r.App, from.Add(-metric.WindowLength))
	if err != nil {
		return nil, err
	}
	f := &presence{listenings: listenings}
	f.stays = slices.DeleteFunc(stays, func(s store.Stay) bool {
		return r.Machine != "" && s.Address.String() != r.Machine || r.hides(s.App)
	})
	r.presence = f
	return f, nil
}

// Stays returns the arrivals and departures of the machines that were there in the range.
func (r *Reading) Stays(ctx context.Context) ([]store.Stay, error) {
	f, err := r.readPresence(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(f.stays), func(s store.Stay) bool {
		return s.Arrived.Unix() >= r.To || !s.Departed.IsZero() && s.Departed.Unix() < r.From
	}), nil
}

// Known reports whether the scope's app and machine were ever collected, or are
// announced in the range.
func (r *Reading) Known(ctx context.Context) (bool, error) {
	if !r.noData {
		return true, nil
	}
	stays, err := r.Stays(ctx)
	return len(stays) > 0, err
}

// MachinesAtOnce returns how many machines the scope had on average, and at least 1.
func (r *Reading) MachinesAtOnce(ctx context.Context) (int, error) {
	stays, err := r.Stays(ctx)
	var present int64
	end := min(r.To, r.now.Unix())
	for _, stay := range stays {
		left := end
		if !stay.Departed.IsZero() {
			left = min(end, stay.Departed.Unix())
		}
		present += max(0, left-max(r.From, stay.Arrived.Unix()))
	}
	seconds := max(1, end-r.From)
	return int(max(1, ceil(present, seconds)/seconds)), err
}

// A machineName is an app and an ip:port.
type machineName struct{ app, address string }

// A machineRecord is all that is known about one machine in the range.
type machineRecord struct {
	stays, collected spans
	// possible is time outside its stays in which the machine may turn out to have logged.
	possible spans
	gaps     []store.Gap
	// settled is the first window that could still gain a line.
	settled metric.Window
}

// firstReadTime is how long after its arrival a machine's first read may take to be recorded.
const firstReadTime = time.Minute

// addStay adds a stay to the record. Now must be a time before the reading read any block.
func (m *machineRecord) addStay(stay store.Stay, now time.Time) {
	present := span{metric.WindowAt(stay.Arrived) + 1, math.MaxInt64}
	if !stay.Departed.IsZero() {
		present.to = metric.WindowAt(stay.Departed)
	}
	// Once a stay is closed, a gap covers whatever was not read at either end.
	if !stay.Closed && !stay.Departed.IsZero() {
		m.possible = append(m.possible, span{present.to, math.MaxInt64})
	}
	if unread := stay.AwaitsFirstRead && !stay.Closed || stay.FirstRead.After(now); unread && now.Sub(stay.Arrived) < firstReadTime {
		m.possible = append(m.possible, span{metric.WindowAt(stay.Began()), present.from})
	} else if unread {
		present.from = metric.WindowAt(stay.Began())
	}
	m.stays = append(m.stays, present)
}

// records returns the record of each machine. A gap of a whole app comes under an empty address. Gaps are read
// after the blocks: a gap is stored before the blocks that follow it, so none is missed.
func (r *Reading) records(ctx context.Context) (map[machineName]*machineRecord, error) {
	if r.runs == nil {
		ignore := func(uint32, metric.Resource, int64, *metric.Summary) {}
		if err := (walk{Reading: r, unit: hour, rows: []metric.Resource{store.CoverageRow}, visit: ignore}).run(ctx); err != nil {
			return nil, err
		}
	}
	f, err := r.readPresence(ctx)
	if err != nil {
		return nil, err
	}
	gaps, err := store.Gaps(ctx, r.store, r.App, r.windows().from, r.windows().to)
	if err != nil {
		return nil, err
	}
	overflowed, err := r.overflowed(ctx)
	if err != nil {
		return nil, err
	}
	gaps = append(gaps, overflowed...)
	records := map[machineName]*machineRecord{}
	of := func(app, address string) *machineRecord {
		if records[machineName{app, address}] == nil {
			records[machineName{app, address}] = new(machineRecord)
		}
		return records[machineName{app, address}]
	}
	for _, stay := range f.stays {
		of(stay.App, stay.Address.String()).addStay(stay, cmp.Or(r.blocksRead, r.now))
	}
	for _, gap := range gaps {
		address := ""
		if gap.Address.IsValid() {
			address = gap.Address.String()
		}
		if address == "" || r.Machine == "" || address == r.Machine {
			m := of(gap.App, address)
			m.gaps = append(m.gaps, gap)
		}
	}
	var appIDs, machineIDs []uint32
	for ids := range r.runs {
		appIDs, machineIDs = append(appIDs, ids[0]), append(machineIDs, ids[1])
	}
	apps, err := names.Apps(ctx, r.dictionary, slices.Compact(slices.Sorted(slices.Values(appIDs)))...)
	if err != nil {
		return nil, err
	}
	addresses, err := r.MachineNames(ctx, machineIDs...)
	for ids, own := range r.runs {
		m := of(apps[ids[0]], addresses[ids[1]])
		for _, run := range *own {
			m.collected, m.settled = append(m.collected, span{run.From, run.To}), max(m.settled, run.Settled)
		}
	}
	maps.DeleteFunc(records, func(name machineName, _ *machineRecord) bool { return r.hides(name.app) })
	return records, err
}
