package demo

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/demo/seed"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// DetailedPast is how far back the past has seconds. Before that it has a year of hours.
const DetailedPast = 2 * time.Hour

const (
	year, week = 366 * metric.Day, 7 * metric.Day
	// The restart was that long before the demo, and lost that much.
	restartLead, restartLength = 38 * metric.Minute, 2 * metric.Minute
)

// A past is what the store holds as the demo starts. Hours begin at hoursFrom, and blocks at blocksFrom.
type past struct {
	*Demo
	store                      store.Store
	hoursFrom, blocksFrom, end metric.Window
}

// SeedPast fills an empty store up to where the machines' logs begin.
func (d *Demo) SeedPast(ctx context.Context, s store.Store) error {
	now := metric.WindowAt(d.started)
	// Retention sets its horizons only once there is an hour to drop.
	blocksFrom := metric.WindowAt(d.started.Add(-DetailedPast)).Floor(metric.Hour) - metric.Minute
	p := past{d, s, now.Floor(metric.Day) - year, blocksFrom, metric.WindowAt(d.started.Add(-Backfill)).Ceil(metric.Minute) + metric.Minute}
	return seed.WithRegistry(ctx, s, func(names *registry.Registry) error {
		for _, app := range apps {
			if err := p.seedApp(ctx, names, app); err != nil {
				return err
			}
		}
		roller := rollup.New(rollup.Config{Store: s, Registry: names, Keep: rollup.Retention{Blocks: DetailedPast, Minutes: DetailedPast}})
		return errors.Join(
			roller.RollAll(ctx, p.end.Time().Add(5*time.Second)), roller.Retain(ctx, d.started),
			store.SaveListening(ctx, s, store.Listening{From: p.hoursFrom.Time(), To: time.Now().Add(time.Minute)}),
		)
	})
}

func (p past) seedApp(ctx context.Context, names *registry.Registry, app app) error {
	machines := slices.DeleteFunc(slices.Clone(p.Fleet), func(m *simulator.Machine) bool { return m.App != app.name })
	var addresses, resources []string
	for _, m := range machines {
		addresses = append(addresses, m.Address.String())
	}
	for _, r := range app.resources {
		resources = append(resources, r.name)
	}
	ids, err := seed.Register(ctx, names, app.name, addresses, resources)
	if err != nil {
		return err
	}
	blocksOf := func(w metric.Window) (blocks []metric.Block) {
		for i, m := range machines {
			if from, to := p.restart(); m.Hostname != restartedHost || w < from || w >= to {
				block := ids.Block(p.traffic[m.Hostname], w)
				block.Series = ids.Series[i]
				blocks = append(blocks, block)
			}
		}
		return blocks
	}
	var blocks []metric.Block
	for w := p.blocksFrom; w < p.end; w++ {
		blocks = append(blocks, blocksOf(w)...)
	}
	for i, m := range machines {
		blocks[len(blocks)-len(machines)+i].Cursor = p.lastCursor(m)
	}
	return errors.Join(p.store.Put(ctx, blocks), p.putHours(ctx, ids, blocksOf), p.putStays(ctx, machines))
}

// lastCursor is where the past left off in a machine's log. Without it the node would wait for a further heartbeat.
func (p past) lastCursor(m *simulator.Machine) metric.Cursor {
	last := p.end - 1
	text, _ := m.Log.Read(nil, last.Start(), p.end.Start()-1, p.started)
	var lines []sentinel.Line
	for raw := range bytes.Lines(text) {
		lines = append(lines, sentinel.ParseLine(bytes.TrimSuffix(raw, []byte("\n"))))
	}
	return metric.Cursor{From: last, Anchor: sentinel.AnchorOf(lines), Earlier: last, Through: p.end, Seen: p.end}
}

func (p past) restart() (from, to metric.Window) {
	from = metric.WindowAt(p.started) - restartLead
	return from, from + restartLength
}

func (p past) putStays(ctx context.Context, machines simulator.Fleet) error {
	var stays []store.Stay
	var gaps []store.Gap
	for _, m := range machines {
		stay := store.Stay{App: m.App, Address: m.Address, Hostname: m.Hostname, Arrived: p.hoursFrom.Time(), ArrivedBy: store.ArrivalHeartbeat}
		if from, to := p.restart(); m.Hostname == restartedHost {
			before := stay
			before.Departed, before.Cause, before.Closed, stay.Arrived = (to - 1).Time(), store.DepartureSilent, true, to.Time()
			stays, gaps = append(stays, before), append(gaps, store.Gap{App: m.App, Address: m.Address, From: from, To: to, Cause: store.GapUnreadTail})
		}
		stays = append(stays, stay)
	}
	return errors.Join(store.SaveStays(ctx, p.store, stays), store.AddGaps(ctx, p.store, gaps))
}

// putHours lets one window stand for each hour, and the fleet grow over the year. Before the growingWeeks one week repeats.
func (p past) putHours(ctx context.Context, ids seed.App, blocksOf func(metric.Window) []metric.Block) error {
	sampled, typical := p.blocksFrom.Floor(metric.Hour)-(growingWeeks+1)*week, map[metric.Window]seed.Totals{}
	for hour := sampled; hour < p.blocksFrom; hour += metric.Hour {
		typical[hour] = seed.Totals{}
		if err := new(metric.Adder).Sum(blocksOf(hour), typical[hour].Add); err != nil {
			return err
		}
	}
	var rows []store.Rollup
	for hour := p.hoursFrom; hour < p.blocksFrom; hour += metric.Hour {
		windows := int64(metric.Hour) * int64(year+hour-p.hoursFrom) / int64(2*year)
		like, totals := hour+max(0, sampled-hour).Ceil(week), seed.Totals{}
		for resource, one := range typical[like] {
			s := *one
			for _, sum := range [...]*int64{&s.Pass, &s.Block, &s.Success, &s.Exception, &s.TotalRT, &s.Lines} {
				*sum *= windows
			}
			totals[resource] = &s
		}
		rows = append(rows, ids.Hour(hour, like, totals)...)
	}
	return p.store.PutRollups(ctx, rows)
}
