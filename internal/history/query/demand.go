package query

import (
	"context"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
)

// Days cuts the range at UTC's midnights. Unlike Reading.Grid it takes any range, and so do Hours and Minutes.
func (s Scope) Days() Grid { return s.every(day) }

// Hours cuts the range at each hour.
func (s Scope) Hours() Grid { return s.every(hour) }

// Minutes cuts the range at each minute.
func (s Scope) Minutes() Grid { return s.every(minute) }

func (s Scope) every(step int64) Grid {
	return Grid{From: s.From, To: s.To, Step: step, origin: floor(s.From, step)}
}

// A Load is a resource's total, and its demand in each point of a grid.
type Load struct {
	Total
	Points []metric.Demand
}

// Loads is Totals for one app, with each resource's demand on a grid that Days or Hours has made.
func (r *Reading) Loads(ctx context.Context, grid Grid) ([]Load, error) {
	own, point, pointOf := sums{app: r.filter.App}, 0, int64(-1)
	var points [][]metric.Demand // like own.summaries
	err := walk{Reading: r, unit: grid.Step, visit: func(_ uint32, resource metric.Resource, second int64, s *metric.Summary) {
		if resource == metric.InboundTotal || resource == metric.AllResources {
			return
		}
		if second != pointOf {
			point, pointOf = grid.index(second), second
		}
		place := own.place(resource)
		if int(place) == len(points) {
			points = append(points, make([]metric.Demand, grid.Len()))
		}
		own.summaries[place].Merge(s)
		points[place][point].Raise(&s.Demand)
	}}.run(ctx)
	if err != nil {
		return nil, err
	}
	totals, err := own.appendTotals(ctx, nil, r.names, r.dictionary, r.App)
	loads := make([]Load, len(totals))
	for i, total := range totals {
		loads[i] = Load{total, points[own.entries[i].place]}
	}
	return loads, err
}

// A Sample is one machine's resource in one second. Resource is empty for all but those that were asked for.
type Sample struct {
	Machine, Resource string
	Second            int64
	*metric.Values
}

// EachSample visits all of an app's samples, but not Sentinel's total-inbound row. It must be the reading's first
// query, like ByMachine. It has no limit on the blocks that it reads.
func (r *Reading) EachSample(ctx context.Context, resources []string, visit func(Sample)) error {
	ids, err := r.findResources(ctx, resources...)
	if err != nil {
		return err
	}
	named, addresses := map[metric.Resource]string{}, map[uint32]string{}
	for name, id := range ids {
		named[id] = name
	}
	var nameErr error
	err = walk{Reading: r, byMachine: true, visit: func(machine uint32, resource metric.Resource, second int64, s *metric.Summary) {
		if addresses[machine] == "" && nameErr == nil {
			var found map[uint32]string
			found, nameErr = names.Machines(ctx, r.dictionary, machine)
			addresses[machine] = found[machine]
		}
		if resource != metric.InboundTotal && resource != metric.AllResources {
			visit(Sample{addresses[machine], named[resource], second, &s.Values})
		}
	}}.run(ctx)
	if err != nil {
		return err
	}
	return nameErr
}
