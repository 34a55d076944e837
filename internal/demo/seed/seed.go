// Package seed writes simulated traffic straight into a store, as history that no node has to collect. It serves the
// demo and the benchmarks.
package seed

import (
	"context"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// WithRegistry runs a registry on the store for as long as use does.
func WithRegistry(ctx context.Context, s store.Store, use func(*registry.Registry) error) error {
	ctx, stop := context.WithCancel(ctx)
	names, stopped := registry.New(registry.Config{Documents: s}), make(chan struct{})
	go func() { names.Run(ctx); close(stopped) }()
	defer func() { stop(); <-stopped }()
	return use(names)
}

// An App has the ids of an app's machines and resources.
type App struct {
	Series    []metric.Series
	Resources map[string]metric.Resource
}

// Register gives ids to an app, to its machines by address, and to its resources.
func Register(ctx context.Context, names *registry.Registry, name string, machines, resources []string) (App, error) {
	dictionary, err := names.Dictionary(ctx)
	if err != nil {
		return App{}, err
	}
	service, err := dictionary.Await(ctx, registry.Key{Kind: registry.Service, Name: name})
	if err != nil {
		return App{}, err
	}
	var keys []registry.Key
	for _, machine := range machines {
		keys = append(keys, registry.Key{Kind: registry.Instance, Service: service[0], Name: machine})
	}
	for _, resource := range resources {
		keys = append(keys, registry.Key{Kind: registry.Endpoint, Service: service[0], Name: resource})
	}
	ids, err := dictionary.Await(ctx, keys...)
	app := App{Resources: map[string]metric.Resource{}}
	for i, id := range ids {
		if i < len(machines) {
			app.Series = append(app.Series, metric.Series{Epoch: dictionary.Epoch(), App: uint32(service[0]), Machine: uint32(id)})
		} else {
			app.Resources[keys[i].Name] = metric.Resource(id)
		}
	}
	return app, err
}

// Block packs one window of traffic. The caller sets its Series.
func (a App) Block(traffic simulator.Traffic, w metric.Window) metric.Block {
	var rows metric.Builder
	block := metric.Block{Window: w, Final: true}
	for second := w.Start(); second < (w + 1).Start(); second++ {
		for _, l := range traffic(second) {
			block.Lines++
			rows.Add(a.Resources[l.Resource], uint8(l.Class), second, metric.Values{
				Pass: l.Pass, Block: l.Block, Success: l.Success, Exception: l.Exception, TotalRT: l.RT * l.Success, Lines: 1,
			})
		}
	}
	block.Rows = rows.Pack()
	return block
}
