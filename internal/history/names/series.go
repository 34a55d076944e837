package names

import (
	"context"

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
