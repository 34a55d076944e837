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
// incomplete instead, as by then it does the stored ones.
type roll struct {
	// deliveredTo outlasts a machine's reports, so that one whose worker is silent or changes is still waited for.
	deliveredTo map[netip.AddrPort]int64
}

// A point is a second that may be shown.
type point struct {
	second int64
	api.Tally
}

// call returns the query's seconds that wait for no machine.
func (r *roll) call(query fetcher.LiveQuery, announced []discovery.Target, reports []fetcher.LiveReport) (points []point) {
	if r.deliveredTo == nil {
		r.deliveredTo = map[netip.AddrPort]int64{}
	}
	machines := map[netip.AddrPort]fetcher.LiveMachine{}
	// Two workers can own one machine for a moment, and the sums then have it twice.
	twice := false
	for _, report := range reports {
		for _, m := range report.Machines {
			if _, seen := machines[m.Address]; seen {
				twice = true
			}
			if machines[m.Address] = m; m.From < m.To {
				r.deliveredTo[m.Address] = max(r.deliveredTo[m.Address], m.To)
			}
		}
	}
	maps.DeleteFunc(r.deliveredTo, func(_ netip.AddrPort, to int64) bool { return to <= query.From })
	for _, target := range announced {
		if _, reported := machines[target.Address()]; !reported {
			machines[target.Address()] = fetcher.LiveMachine{Address: target.Address(), Arrived: target.Since}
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
	for _, m := range machines {
		switch _, lately := r.deliveredTo[m.Address]; {
		case m.From <= second && second < m.To:
			tally.Collected++
		case second < m.Arrived.Unix(), !m.Departed.IsZero() && second >= m.Departed.Unix():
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
func (r *roll) waits() bool { return len(r.deliveredTo) > 0 }
