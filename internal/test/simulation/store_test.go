package simulation

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var errStoreCut = errors.New("the store is cut off")

// A storeServer is the store that all nodes share, with the faults that all of them see.
type storeServer struct {
	*memstore.Store
	down atomic.Bool
	// latency is how long each request takes each way.
	latency atomic.Int64
}

// A storeClient is one node's way to the store.
type storeClient struct {
	server *storeServer
	cut    atomic.Bool
}

// travel takes a request to the store, or its reply back.
func (c *storeClient) travel(ctx context.Context) error {
	if latency := time.Duration(c.server.latency.Load()); latency > 0 && !sleep.For(ctx, latency) {
		return ctx.Err()
	}
	if c.cut.Load() || c.server.down.Load() {
		return errStoreCut
	}
	return nil
}

// do may fail after the request has taken effect, as when a reply is lost.
func (c *storeClient) do(ctx context.Context, request func() error) error {
	if err := c.travel(ctx); err != nil {
		return err
	}
	return errors.Join(request(), c.travel(ctx))
}

func ask[T any](ctx context.Context, c *storeClient, request func() (T, error)) (reply T, err error) {
	err = c.do(ctx, func() (err error) {
		reply, err = request()
		return err
	})
	return reply, err
}

func (c *storeClient) Close() error { return nil }

func (c *storeClient) Ping(ctx context.Context) error {
	return c.do(ctx, func() error { return c.server.Ping(ctx) })
}

func (c *storeClient) Sync(ctx context.Context) error {
	return c.do(ctx, func() error { return c.server.Sync(ctx) })
}

func (c *storeClient) Put(ctx context.Context, blocks []metric.Block) error {
	return c.do(ctx, func() error { return c.server.Put(ctx, blocks) })
}

func (c *storeClient) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	return c.do(ctx, func() error { return c.server.Scan(ctx, filter, visit) })
}

func (c *storeClient) Weigh(ctx context.Context, filter store.BlockFilter) (map[store.AppMinute]int64, error) {
	return ask(ctx, c, func() (map[store.AppMinute]int64, error) { return c.server.Weigh(ctx, filter) })
}

func (c *storeClient) Newest(ctx context.Context, series []metric.Series) (map[metric.Series]metric.Block, error) {
	return ask(ctx, c, func() (map[metric.Series]metric.Block, error) { return c.server.Newest(ctx, series) })
}

func (c *storeClient) DropBefore(ctx context.Context, window metric.Window) error {
	return c.do(ctx, func() error { return c.server.DropBefore(ctx, window) })
}

func (c *storeClient) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	return c.do(ctx, func() error { return c.server.PutRollups(ctx, rollups) })
}

func (c *storeClient) ScanRollups(ctx context.Context, filter store.RollupFilter, visit func(store.Rollup) error) error {
	return c.do(ctx, func() error { return c.server.ScanRollups(ctx, filter, visit) })
}

func (c *storeClient) DropRollupsBefore(ctx context.Context, tier store.Tier, window metric.Window) error {
	return c.do(ctx, func() error { return c.server.DropRollupsBefore(ctx, tier, window) })
}

func (c *storeClient) Get(ctx context.Context, collection store.Collection, ids []string) ([]store.Document, error) {
	return ask(ctx, c, func() ([]store.Document, error) { return c.server.Get(ctx, collection, ids) })
}

func (c *storeClient) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	return ask(ctx, c, func() ([]store.Revision, error) { return c.server.Swap(ctx, collection, documents) })
}

func (c *storeClient) List(ctx context.Context, collection store.Collection, filter store.DocumentFilter) ([]store.Document, error) {
	return ask(ctx, c, func() ([]store.Document, error) { return c.server.List(ctx, collection, filter) })
}

func (c *storeClient) Delete(ctx context.Context, collection store.Collection, ids []string) error {
	return c.do(ctx, func() error { return c.server.Delete(ctx, collection, ids) })
}
