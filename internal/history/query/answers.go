package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
)

// A Series has a summary for each point of a grid.
type Series []metric.Summary

// Total returns the summary of all points.
func (s Series) Total() (total metric.Summary) {
	for i := range s {
		total.Merge(&s[i])
	}
	return total
}

// Series returns a series for each of the app's resources, in the order given, and nil for a name that the app
// never logged. The empty name means the sum of all resources.
func (r *Reading) Series(ctx context.Context, grid Grid, resources ...string) ([]Series, error) {
	if err := grid.Check(len(resources)); err != nil {
		return nil, err
	}
	if r.Machine != "" {
		if err := r.checkBlocks(1); err != nil {
			return nil, err
		}
	} else if reads := int64(len(resources)) * r.Seconds() / minute; grid.unit() < hour && reads > MaxReads {
		return nil, Refusal(fmt.Sprintf("the answer would read %d minutes, and the limit is %d: ask for a step of whole hours, a shorter range or fewer resources", reads, MaxReads))
	}
	ids, err := r.findResources(ctx, resources...)
	if err != nil {
		return nil, err
	}
	byID, series := map[metric.Resource]Series{}, make([]Series, len(resources))
	for i, name := range resources {
		if id, known := ids[name]; known {
			if byID[id] == nil {
				byID[id] = make(Series, grid.Len())
			}
			series[i] = byID[id]
		}
	}
	if len(byID) == 0 {
		return series, nil
	}
	return series, walk{
		Reading: r, unit: grid.unit(), rows: slices.Sorted(maps.Keys(byID)),
		visit: func(_ uint32, resource metric.Resource, second int64, s *metric.Summary) {
			byID[resource][grid.index(second)].Merge(s)
		},
	}.run(ctx)
}

// ByMachine returns one resource's series on each machine that has a sample of it, by ip:port, or nil if the app
// never logged it. It must be the reading's first query: it reads only blocks, and the first query decides the
// coverage.
func (r *Reading) ByMachine(ctx context.Context, grid Grid, resource string) (map[string]Series, error) {
	machines, err := r.MachinesAtOnce(ctx)
	if err = cmp.Or(err, r.checkBlocks(machines), grid.Check(machines)); err != nil {
		return nil, err
	}
	ids, err := r.findResources(ctx, resource)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	byID := map[uint32]Series{}
	err = walk{
		Reading: r, byMachine: true, rows: []metric.Resource{ids[resource]},
		visit: func(machine uint32, _ metric.Resource, second int64, s *metric.Summary) {
			if byID[machine] == nil && grid.Check(len(byID)) == nil {
				byID[machine] = make(Series, grid.Len())
			}
			if series := byID[machine]; series != nil {
				series[grid.index(second)].Merge(s)
			}
		},
	}.run(ctx)
	if err = cmp.Or(err, grid.Check(len(byID))); err != nil {
		return nil, err
	}
	addresses, err := r.MachineNames(ctx, slices.Collect(maps.Keys(byID))...)
	series := make(map[string]Series, len(byID))
	for id, address := range addresses {
		series[address] = byID[id]
	}
	return series, err
}

// EachSecond visits every second in which a machine logged the resource, and reports whether the app ever did.
// Like ByMachine, it must be the reading's first query.
func (r *Reading) EachSecond(ctx context.Context, resource string, visit func(machine uint32, s *metric.Summary)) (known bool, err error) {
	machines, err := r.MachinesAtOnce(ctx)
	if err = cmp.Or(err, r.checkBlocks(machines)); err != nil {
		return false, err
	}
	ids, err := r.findResources(ctx, resource)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	return true, walk{
		Reading: r, byMachine: true, rows: []metric.Resource{ids[resource]},
		visit: func(machine uint32, _ metric.Resource, _ int64, s *metric.Summary) { visit(machine, s) },
	}.run(ctx)
}

// MachineNames returns the ip:port of machines, such as a summary's busiest.
func (r *Reading) MachineNames(ctx context.Context, ids ...uint32) (map[uint32]string, error) {
	return names.Machines(ctx, r.dictionary, ids...)
}

func (r *Reading) findResources(ctx context.Context, resources ...string) (map[string]metric.Resource, error) {
	if r.App == "" {
		return nil, Refusal("a series needs an app")
	}
	r.asked = append(r.asked, resources...)
	return names.FindResources(ctx, r.dictionary, r.filter.App, resources...)
}

// MostByMachine returns the longest part of the range that a query by machine can read, around a second if that is
// kept, and else at the end. It is empty if the range has no blocks any more.
func (r *Reading) MostByMachine(ctx context.Context, second int64) (Scope, error) {
	stays, err := r.Stays(ctx)
	// MachinesAtOnce of a part can be as high as the most that were there at one time.
	var changes [][2]int64
	part, most, present := r.Scope, int64(1), int64(0)
	part.From = r.To
	for _, stay := range stays {
		changes, part.From = append(changes, [2]int64{stay.Arrived.Unix(), 1}), min(part.From, stay.Began().Unix())
		if !stay.Departed.IsZero() {
			changes = append(changes, [2]int64{stay.Departed.Unix() + 1, -1})
		}
	}
	slices.SortFunc(changes, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	for _, change := range changes {
		present += change[1]
		most = max(most, present)
	}
	length := (MaxReads/most - 2) * metric.WindowSeconds
	if part.From = max(min(part.From, second), r.From, r.state.Blocks.Start()); second >= part.From {
		part.To = min(r.To, max(second+length/2, part.From+length))
	}
	part.From = max(part.From, part.To-length)
	return part, err
}

func (r *Reading) checkBlocks(machines int) error {
	stored := min(r.windows().to, metric.WindowAt(r.now)) - max(r.windows().from, r.state.Blocks)
	if blocks := int64(machines) * int64(stored); blocks > MaxReads {
		return Refusal(fmt.Sprintf("the answer would read %d blocks (one for each machine and 5 s), and the limit is %d: ask for %d minutes or less, or for the app as a whole",
			blocks, MaxReads, MaxReads/int64(machines)/int64(metric.Minute)))
	}
	return nil
}
