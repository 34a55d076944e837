// Package elastic keeps Muster's data in Elasticsearch 8 or OpenSearch 2.
// docs/elasticsearch.md describes the indices, and the limits of their durability.
package elastic

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/store"
)

var (
	_ store.Store     = (*Store)(nil)
	_ store.Compactor = (*Store)(nil)
)

// A Store is one installation's indices in a cluster.
type Store struct {
	client      *client
	log         *zap.Logger
	names       names
	blockShards int
	close       func() error

	// prepared says that the last check of formats and templates passed.
	prepared atomic.Bool
	// upgraded says that blocks are written in batches.
	upgraded atomic.Bool
	shared   sharedCalls
}

// Open checks the configuration. It does not call the cluster, which may be
// down: the first use checks the stored format and installs the templates.
func Open(cfg Config, log *zap.Logger) (*Store, error) {
	client, err := newClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("configure Elasticsearch: %w", err)
	}
	return &Store{
		client:      client,
		log:         log,
		names:       names{cfg.Prefix},
		blockShards: cmp.Or(cfg.BlockShards, 1),
		close:       sync.OnceValue(client.close),
	}, nil
}

// Ping implements store.Store. It checks the stored format again, and puts
// back missing templates. It does not look at the health of shards.
func (s *Store) Ping(ctx context.Context) error {
	return annotate("check Elasticsearch", s.prepare(ctx))
}

// Close makes later calls fail. It may be repeated.
func (s *Store) Close() error { return s.close() }

// operate runs one of the store's methods, once the cluster is prepared.
func (s *Store) operate(ctx context.Context, operation string, run func() error) error {
	if !s.prepared.Load() {
		if err := s.prepare(ctx); err != nil {
			return annotate(operation, err)
		}
	}
	return annotate(operation, run())
}

// annotate names the operation in err, unless it is nil.
func annotate(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, err)
}
