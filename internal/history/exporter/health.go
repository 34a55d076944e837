package exporter

import (
	"context"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// collectedLag is the most that a machine lags while it counts as collected.
const collectedLag = 30 * time.Second

// gapCauses get a series while they are still 0, so that an alert sees the first gap as a rise.
var gapCauses = []store.GapCause{
	store.GapBrokenLine, store.GapOverCap, store.GapLogRolled, store.GapSharedLog, store.GapClockStep, store.GapUnreadTail, store.GapTooLate,
	store.GapNoLog, store.GapSharedAddress,
}

// health is how well one app is being collected.
type health struct {
	expected, collected int
	lag                 time.Duration
	gapSeconds          map[store.GapCause]int64
}

type healths map[string]*health

func (all healths) of(app string) *health {
	if all[app] == nil {
		all[app] = &health{gapSeconds: map[store.GapCause]int64{}}
		for _, cause := range gapCauses {
			all[app].gapSeconds[cause] = 0
		}
	}
	return all[app]
}

// addHealth reads the store instead of asking the workers, so it also sees a machine that has no worker.
func (s scrape) addHealth(ctx context.Context, p *page) error {
	all := healths{}
	gapped, err := s.readGaps(ctx, all)
	if err != nil {
		return err
	}
	if err := s.readMachines(ctx, all, gapped); err != nil {
		return err
	}
	var (
		expected  = p.gauge("app_machines_expected", "Machines that are announced.")
		collected = p.gauge("app_machines_collected", "Announced machines whose stored data is at most "+collectedLag.String()+" old, and does not end in a gap.")
		lag       = p.gauge("app_lag_seconds", "Age of the stored data of the machine that is furthest behind.")
		gaps      = p.gauge("app_gap_seconds", "Seconds, summed over machines, in the gaps that ended in the last day.")
	)
	for _, app := range slices.Sorted(maps.Keys(all)) {
		h, of := all[app], ofApp(app)
		expected.add(of, float64(h.expected))
		collected.add(of, float64(h.collected))
		lag.add(of, h.lag.Truncate(time.Second).Seconds())
		for _, cause := range slices.Sorted(maps.Keys(h.gapSeconds)) {
			gaps.add(of.with("cause", string(cause)), float64(h.gapSeconds[cause]))
		}
	}
	return nil
}

type machine struct {
	app     string
	address netip.AddrPort
}

// gapEnds has the end of each machine's last gap.
type gapEnds map[machine]metric.Window

func (s scrape) readMachines(ctx context.Context, all healths, gapped gapEnds) error {
	stays, err := store.OpenStays(ctx, s.Store)
	if err != nil {
		return err
	}
	stays = slices.DeleteFunc(stays, func(stay store.Stay) bool { return !stay.Departed.IsZero() })
	newest, err := names.NewestBlocks(s.Registry, s.Store)(ctx, stays)
	if err != nil {
		return err
	}
	for i, stay := range stays {
		lag := s.now.Sub(stay.Arrived)
		block, stored := newest[i], newest[i].Series.Machine != 0
		if stored {
			lag = s.now.Sub((block.Window + 1).Time())
		}
		h := all.of(stay.App)
		h.expected, h.lag = h.expected+1, max(h.lag, lag)
		if stored && lag <= collectedLag && block.Window >= gapped[machine{stay.App, stay.Address}] {
			h.collected++
		}
	}
	return nil
}

// readGaps counts a second once, also where two workers recorded it in gaps of different lengths.
func (s scrape) readGaps(ctx context.Context, all healths) (gapEnds, error) {
	gaps, err := store.Gaps(ctx, s.Store, "", metric.WindowAt(s.now.Add(-shownFor)), math.MaxInt64)
	type kind struct {
		machine
		cause store.GapCause
	}
	counted, ends := map[kind]metric.Window{}, gapEnds{}
	for _, gap := range gaps {
		k := kind{machine{gap.App, gap.Address}, gap.Cause}
		if from := max(gap.From, counted[k]); from < gap.To && gap.Cause != store.GapFirstSecond {
			all.of(gap.App).gapSeconds[gap.Cause] += gap.To.Start() - from.Start()
			counted[k], ends[k.machine] = gap.To, max(ends[k.machine], gap.To)
		}
	}
	return ends, err
}
