package live

import (
	"maps"
	"net/netip"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
)

// A roll decides which seconds may be shown. A second waits for every machine that has lately delivered, since
// without one it would look like a dip. A machine that has delivered nothing for fetcher.LiveSeconds makes seconds
// incomplete instead, as by then it does the stored ones. That holds also for the seconds before a
// machine was announced, since it may have run then.
type roll struct {
	// lately has each such machine's last report. It outlasts the reports and the item, so that a machine is still
	// waited for while its worker is silent or changes, or the coordinator has lost it.
	lately map[netip.AddrPort]fetcher.LiveMachine
}

// A point is a second that may be shown.
type point struct {
	second int64
	api.Tally
}

// call returns the query's seconds that wait for no machine.
func (r *roll) call(query fetcher.LiveQuery, announced []discovery.Target, reports []fetcher.LiveReport) (points []point) {
	if r.lately == nil {
		r.lately = map[netip.AddrPort]fetcher.LiveMachine{}
	}
	maps.DeleteFunc(r.lately, func(_ netip.AddrPort, m fetcher.LiveMachine) bool { return m.To <= query.From })
	machines := map[netip.AddrPort]fetcher.LiveMachine{}
	for address, m := range r.lately {
		machines[address] = fetcher.LiveMachine{Departed: m.Departed}
	}
	for _, target := range announced {
		machines[target.Address()] = fetcher.LiveMachine{}
	}
	// Two workers can own one machine for a moment, and the sums then have it twice.
	reported, twice := map[netip.AddrPort]bool{}, false
	for _, report := range reports {
		for _, m := range report.Machines {
			twice = twice || reported[m.Address]
			reported[m.Address], machines[m.Address] = true, m
			if max(m.From, query.From) < m.To {
				r.lately[m.Address] = m
			}
		}
	}
	for second := query.From; second < query.To && !twice; second++ {
		if tally, waits := r.tally(second, machines); !waits {
			points = append(points, point{second, tally})
		}
	}
	return points
}

func (r *roll) tally(second int64, machines map[netip.AddrPort]fetcher.LiveMachine) (tally api.Tally, waits bool) {
	tally.State = api.Provisional
	for address, m := range machines {
		switch _, lately := r.lately[address]; {
		case m.From <= second && second < m.To:
			tally.Collected++
		case !m.Departed.IsZero() && second >= m.Departed.Unix():
			continue
		case lately:
			return tally, true
		default:
			tally.State = api.Incomplete
		}
		tally.Expected++
	}
	return tally, tally.Collected == 0
}

// waits reports whether any machine has lately delivered.
func (r *roll) waits() bool { return len(r.lately) > 0 }
