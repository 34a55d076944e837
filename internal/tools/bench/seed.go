package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/demo/seed"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// A seededHistory is the data that an earlier deployment of one app left in the store.
type seededHistory struct {
	app      string
	machines int
	// Hours begin at hoursFrom, and blocks and minutes at blocksFrom.
	hoursFrom, blocksFrom, end metric.Window

	ids seed.App
}

// seed writes blocks, rolls them up and packs them as the jobs do, and repeats their first hour further back.
func (p *seededHistory) seed(ctx context.Context, s store.Store) error {
	return seed.WithRegistry(ctx, s, func(names *registry.Registry) error {
		if err := p.register(ctx, s, names); err != nil {
			return err
		}
		compactor := s.(store.Compactor)
		if err := compactor.Upgrade(ctx); err != nil {
			return err
		}
		if err := p.putBlocks(ctx, s); err != nil {
			return err
		}
		if err := rollup.New(rollup.Config{Store: s, Registry: names}).RollAll(ctx, p.end.Time()); err != nil {
			return err
		}
		if _, err := compactor.Compact(ctx, p.end.Floor(metric.ChunkSpan)); err != nil {
			return err
		}
		return p.repeatFirstHour(ctx, s)
	})
}

func (p *seededHistory) register(ctx context.Context, s store.Store, names *registry.Registry) (err error) {
	var machines []string
	var stays []store.Stay
	for i := range p.machines {
		address := netip.AddrPortFrom(netip.MustParseAddr("127.2.0.1"), uint16(1+i))
		machines = append(machines, address.String())
		stays = append(stays, store.Stay{
			App: p.app, Address: address, Hostname: fmt.Sprint("earlier-", i),
			Arrived: p.hoursFrom.Time(), Departed: p.end.Time(), Cause: store.DepartureSilent, Closed: true,
		})
	}
	resources := map[string]bool{}
	for _, second := range shape.Shape {
		for _, line := range second {
			resources[line.Resource] = true
		}
	}
	if p.ids, err = seed.Register(ctx, names, p.app, machines, slices.Sorted(maps.Keys(resources))); err != nil {
		return err
	}
	if err := store.SaveStays(ctx, s, stays); err != nil {
		return err
	}
	return store.SaveListening(ctx, s, store.Listening{From: p.hoursFrom.Time(), To: time.Now()})
}

func (p *seededHistory) putBlocks(ctx context.Context, s store.Store) error {
	// Packing each block anew would take longer than storing it.
	prepacked := make([]metric.Block, 1021)
	for i := range prepacked {
		prepacked[i] = p.ids.Block(shape.Traffic(uint64(i)), 0)
	}
	var blocks []metric.Block
	for w := p.blocksFrom; w < p.end; w++ {
		for i, series := range p.ids.Series {
			block := prepacked[(int(w)*len(p.ids.Series)+i)%len(prepacked)]
			block.Series, block.Window = series, w
			blocks = append(blocks, block)
		}
		if len(blocks) >= 5000 || w == p.end-1 {
			if err := s.Put(ctx, blocks); err != nil {
				return err
			}
			blocks = nil
		}
	}
	return nil
}

func (p *seededHistory) repeatFirstHour(ctx context.Context, s store.Store) error {
	first := p.blocksFrom.Floor(metric.Hour)
	var whole []metric.Run
	for _, series := range p.ids.Series {
		whole = append(whole, metric.Run{Machine: series.Machine, From: first, To: first + metric.Hour, Settled: first + metric.Hour})
	}
	var rows, copies []store.Rollup
	filter := store.RollupFilter{Tier: store.Hours, Epoch: p.ids.Series[0].Epoch, From: first, To: first + metric.Hour}
	err := s.ScanRollups(ctx, filter, func(r store.Rollup) error {
		r.Data, r.Version = bytes.Clone(r.Data), r.Version+1
		if r.Row == store.CoverageRow {
			r.Data = metric.AppendRuns(nil, first, metric.JoinRuns(whole))
		}
		rows = append(rows, r)
		return nil
	})
	for hour := p.hoursFrom; err == nil && hour <= first; hour += metric.Hour {
		for _, r := range rows {
			r.Start = hour
			copies = append(copies, r)
		}
		if len(copies) >= 10_000 || hour == first {
			err, copies = s.PutRollups(ctx, copies), nil
		}
	}
	return err
}
