package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/seed"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/tools/tool"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/embedded"
)

const reviewedMachines, reviewedLimits = 10, 200

type reviewBench struct {
	Apps    int    `default:"100" help:"Each has 1,000 resources, 200 limits, and 60 days of 10 machines."`
	Profile string `type:"path" placeholder:"FILE" help:"Save a CPU profile, which adds to the delays."`
}

// A reviewedPast stores, of 60 days, the rows that a review reads. One more app has them as format 1 does: without days.
type reviewedPast struct {
	store     store.Store
	end       metric.Window
	resources []string
}

// totals returns a random period, in which every tenth resource has blocks.
func (p reviewedPast) totals(ids seed.App, random *rand.Rand, start, length metric.Window, old bool) []byte {
	totals := seed.Totals{}
	for i, name := range p.resources {
		s, peak := new(metric.Summary), 1+int64(float64(2000/(1+i))*(0.8+0.4*random.Float64()))
		v := metric.Values{Pass: peak, Success: peak, TotalRT: peak * (1 + random.Int64N(200)), Exception: peak / 50, Lines: 1}
		if i%10 == 0 {
			v.Block = peak / 5
		}
		for _, series := range ids.Series[random.IntN(reviewedMachines/2):][:reviewedMachines/2] {
			s.AddMachine(series.Machine, &v)
		}
		s.Seal()
		s.Place(start.Start()+random.Int64N(length.Start()), 1)
		for _, sum := range [...]*int64{&s.Pass, &s.Block, &s.Success, &s.Exception, &s.TotalRT, &s.Lines} {
			*sum = *sum*length.Start()/2 + random.Int64N(1+*sum)
		}
		if totals[ids.Resources[name]] = s; old {
			s.Demand = metric.Demand{}
		}
	}
	return totals.Pack(start, length)
}

func (p reviewedPast) seedApp(ctx context.Context, names *registry.Registry, app string, old bool) error {
	first := p.end.Floor(metric.Hour) - 60*metric.Day
	var addresses []string
	var stays []store.Stay
	for i := range uint16(reviewedMachines) {
		address := netip.AddrPortFrom(netip.MustParseAddr("127.2.0.1"), 1+i)
		addresses = append(addresses, address.String())
		stays = append(stays, store.Stay{App: app, Address: address, Arrived: first.Time(), Departed: p.end.Time(), Cause: store.DepartureSilent, Closed: true})
	}
	ids, err := seed.Register(ctx, names, app, addresses, p.resources)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, uint64(ids.Series[0].App)))
	var rows []store.Rollup
	add := func(tier store.Tier, start metric.Window, row metric.Resource, length metric.Window) {
		rows = append(rows, ids.Row(tier, start, row, p.totals(ids, random, start, length, old)))
		rows[len(rows)-1].Version *= int64(length / tier.Period())
	}
	for hour := first; hour < p.end.Floor(metric.Hour); hour += metric.Hour {
		day := hour.Floor(metric.Day)
		if rows = append(rows, ids.Collected(store.Hours, hour)); old || (day-first.Floor(metric.Day))%(30*metric.Day) == 0 {
			add(store.Hours, hour, store.TotalsRow, metric.Hour)
		} else if hour == day {
			add(store.Hours, day, store.DayRow, metric.Day)
		}
	}
	for minute := p.end.Floor(metric.Hour); minute < p.end; minute += metric.Minute {
		rows = append(rows, ids.Collected(store.Minutes, minute))
		add(store.Minutes, minute, store.TotalsRow, metric.Minute)
	}
	return errors.Join(p.store.PutRollups(ctx, rows), store.SaveStays(ctx, p.store, stays))
}

func (b *reviewBench) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) (err error) {
	// The range ends in the middle of a day and of an hour, as it does on average.
	p := reviewedPast{end: metric.WindowAt(time.Now()).Floor(metric.Day) - 12*metric.Hour + 30*metric.Minute}
	var limits []rule.Rule
	for i := range wideResources {
		if p.resources = append(p.resources, fmt.Sprintf("GET:/api/v1/tenant-%04d/orders", i)); i < reviewedLimits {
			limits = append(limits, rule.LimitRule(p.resources[i], 150))
		}
	}
	if p.store, err = embedded.Open(filepath.Join(string(dir), "data", "muster", "store"), zap.NewNop()); err != nil {
		return err
	}
	apps := []string{"format-1"}
	for i := range b.Apps {
		apps = append(apps, fmt.Sprint("wide-", i))
	}
	err = seed.WithRegistry(ctx, p.store, func(names *registry.Registry) (err error) {
		for i := 0; err == nil && i < len(apps); i++ {
			err = p.seedApp(ctx, names, apps[i], i == 0)
		}
		return errors.Join(err, rollup.New(rollup.Config{Store: p.store, Registry: names}).RollAll(ctx, time.Now()),
			store.SaveListening(ctx, p.store, store.Listening{From: (p.end - 70*metric.Day).Time(), To: time.Now()}))
	})
	s := &site{}
	defer func() { s.machines.Close() }()
	if err = errors.Join(err, p.store.Close()); err != nil {
		return err
	}
	held, _ := json.Marshal(limits)
	for _, app := range apps {
		if err := s.add(app, simulator.Named(1, p.resources[0]), time.Now()); err != nil {
			return err
		}
		s.machines[len(s.machines)-1].Rules.Set("flow", string(held))
	}
	if s.Node, err = binary.Node(string(dir)); err != nil {
		return err
	}
	return s.run(ctx, func(beat func()) error {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		if b.Profile != "" {
			profiled := make(chan error)
			go func() { profiled <- saveProfile(ctx, s.Client, 20*time.Second, b.Profile) }()
			defer func() { report("Profile", "%v", <-profiled) }()
		}
		return errors.Join(
			timeReview(ctx, s, "One app", apps[1], 1, p.end), timeReview(ctx, s, "One app, in format 1", apps[0], 1, p.end),
			timeReview(ctx, s, fmt.Sprint("All ", len(apps), " apps, with that one"), "", len(apps), p.end), peakMemory(s, "since the start"))
	})
}

func timeReview(ctx context.Context, s *site, name, app string, apps int, end metric.Window) error {
	path := fmt.Sprintf("/api/v1/rules/review?app=%s&from=%s&to=%s", app, (end - 30*metric.Day).Time().Format(time.RFC3339), end.Time().Format(time.RFC3339))
	var delays []time.Duration
	for range 5 {
		began := time.Now()
		r, err := muster.JSON[api.Review](ctx, s.Client, path)
		delays = append(delays, time.Since(began).Round(time.Millisecond))
		if err != nil || r.Total != apps*wideResources || len(r.Findings) == 0 || r.Resources[0].Change == nil || r.Coverage.State != api.Complete {
			return fmt.Errorf("%s: %d resources, %d findings, %+v (%w)", name, r.Total, len(r.Findings), r.Apps[:min(1, len(r.Apps))], err)
		}
	}
	report(name, "the first %v, median %v, of %d", delays[0], slices.Sorted(slices.Values(delays))[len(delays)/2], len(delays))
	return nil
}
