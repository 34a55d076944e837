package names

import (
	"context"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// Series returns the series of each stay's machine. Its Machine is 0 if that has no id yet.
func Series(ctx context.Context, dictionary *registry.Dictionary, stays ...store.Stay) ([]metric.Series, error) {
	keys := make([]registry.Key, len(stays))
	for i, stay := range stays {
		keys[i] = registry.Key{Kind: registry.Service, Name: stay.App}
	}
	apps, err := dictionary.Find(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, stay := range stays {
		keys[i] = registry.Key{Kind: registry.Instance, Service: apps[i], Name: stay.Address.String()}
	}
	machines, err := dictionary.Find(ctx, keys...)
	if err != nil {
		return nil, err
	}
	series := make([]metric.Series, len(stays))
	for i := range series {
		series[i] = metric.Series{Epoch: dictionary.Epoch(), App: uint32(apps[i]), Machine: uint32(machines[i])}
	}
	return series, nil
}

// NewestBlocks returns a function that reads the newest stored block of each stay's machine,
// without its rows. A machine that has none gets a zero block.
func NewestBlocks(ids *registry.Registry, from store.Blocks) func(context.Context, []store.Stay) ([]metric.Block, error) {
	return func(ctx context.Context, stays []store.Stay) ([]metric.Block, error) {
		dictionary, err := ids.Dictionary(ctx)
		if err != nil {
			return nil, err
		}
		series, err := Series(ctx, dictionary, stays...)
		if err != nil {
			return nil, err
		}
		newest, err := from.Newest(ctx, slices.DeleteFunc(slices.Clone(series), func(s metric.Series) bool { return s.Machine == 0 }))
		blocks := make([]metric.Block, len(stays))
		for i := range blocks {
			blocks[i] = newest[series[i]]
		}
		return blocks, err
	}
}
