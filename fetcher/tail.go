package fetcher

import (
	"context"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// RecordTail stores as a gap whatever lies between a departed machine's cursor
// and its departure. Any node may call it, once the machine's shard has ended.
func RecordTail(ctx context.Context, data store.Store, ids *registry.Registry, stay store.Stay) error {
	return discovery.RecordTails(ctx, data, names.NewestBlocks(ids, data), stay)
}
