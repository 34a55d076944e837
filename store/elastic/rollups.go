package elastic

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A rollupSource is the part of a roll-up's document that Muster reads back.
type rollupSource struct {
	Time    int64           `json:"@timestamp"`
	Owner   appKey          `json:"owner"`
	Row     metric.Resource `json:"row"`
	Version int64           `json:"version"`
	Data    []byte          `json:"data"`
}

// totalsPageSize keeps a page of a large fleet small, since a row of totals has every resource of its app.
const totalsPageSize = 400

var tierIndices = map[store.Tier]datedIndices{store.Minutes: minuteIndices, store.Hours: hourIndices}

func rollupID(k store.RollupKey) string {
	id := make([]byte, 0, 16)
	for _, part := range [...]uint32{uint32(k.Start / metric.Minute), k.Epoch, k.App, uint32(k.Row)} {
		id = binary.BigEndian.AppendUint32(id, part)
	}
	return base64.RawURLEncoding.EncodeToString(id)
}

// PutRollups implements store.Rollups.
func (s *Store) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	return s.operate(ctx, "store roll-ups", func() error {
		byTier := map[store.Tier][]*change{}
		written := map[string]bool{}
		for _, r := range rollups {
			if r.Start < 0 || r.Start >= endOfTime {
				return fmt.Errorf("window %d is outside the years 1970 to 9999", r.Start)
			}
			h := tierIndices[r.Tier]
			suffix := h.of(r.Start)
			written[s.names.index(h.kind, suffix)] = true
			byTier[r.Tier] = append(byTier[r.Tier], &change{
				action: action{Index: &target{
					Alias: s.names.alias(h.kind, suffix), ID: rollupID(r.RollupKey), Version: &r.Version, VersionType: "external",
				}},
				source: encode(struct {
					rollupSource
					*plainSource
				}{rollupSource{r.Start.Start(), appKey{r.Epoch, r.App}, r.Row, r.Version, r.Data}, plainOf(r)}),
				indexSuffix: suffix,
			})
		}
		for tier, changes := range byTier {
			create := func(suffix string) error { return s.createIndex(ctx, tierIndices[tier].kind, suffix) }
			if err := s.client.bulk(ctx, changes, create); err != nil {
				return err
			}
		}
		for index := range written {
			if err := s.refresh(ctx, index); err != nil {
				return err
			}
		}
		return nil
	})
}

// ScanRollups implements store.Rollups.
func (s *Store) ScanRollups(ctx context.Context, filter store.RollupFilter, visit func(store.Rollup) error) error {
	return s.operate(ctx, "scan roll-ups", func() error {
		from, to := max(filter.From, 0), min(filter.To, endOfTime)
		if from >= to {
			return nil
		}
		clauses := []clause{between(from, to)}
		if filter.App != 0 {
			clauses = append(clauses, oneOf(fieldOwner, appKey{filter.Epoch, filter.App}.String()))
		}
		if len(filter.Rows) > 0 {
			rows := make([]string, len(filter.Rows))
			for i, row := range filter.Rows {
				rows[i] = strconv.FormatUint(uint64(row), 10)
			}
			clauses = append(clauses, oneOf(fieldRow, rows...))
		}
		request := searchRequest{Query: allOf(clauses...), Sort: []map[string]string{{fieldTime: "asc"}, {fieldOwner: "asc"}, {fieldRow: "asc"}}}
		if filter.App == 0 && slices.Contains(filter.Rows, store.TotalsRow) {
			request.Size = totalsPageSize
		}
		return searchAll(ctx, s.client, s.indices(tierIndices[filter.Tier], from, to), request, func(h hit[rollupSource]) error {
			r := h.Source
			if r.Owner.epoch != filter.Epoch {
				return nil
			}
			key := store.RollupKey{Tier: filter.Tier, Epoch: filter.Epoch, App: r.Owner.app, Row: r.Row, Start: metric.WindowOf(r.Time)}
			return visit(store.Rollup{RollupKey: key, Version: r.Version, Data: r.Data})
		})
	})
}

// DropRollupsBefore implements store.Rollups. It deletes whole indices.
func (s *Store) DropRollupsBefore(ctx context.Context, tier store.Tier, window metric.Window) error {
	return s.operate(ctx, "drop old roll-ups", func() error { return s.dropBefore(ctx, tierIndices[tier], window) })
}
