package elastic

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// endOfTime starts the year 10000, which index names cannot spell.
const endOfTime = metric.Window(253402300800 / metric.WindowSeconds)

// A blockSource is a block as the server holds it.
type blockSource struct {
	Time   int64     `json:"@timestamp"`
	App    string    `json:"app"`
	Series seriesKey `json:"series"`
	Weight int64     `json:"weight"`
	Block  []byte    `json:"block"`
}

func (b blockSource) block() (metric.Block, error) {
	return metric.UnmarshalBlock(metric.Series(b.Series), metric.WindowOf(b.Time), b.Block)
}

// blockID is unique within a day. The server stores an id in unpadded URL-safe
// base64 as the bytes that it stands for.
func blockID(series metric.Series, window metric.Window) string {
	id := binary.BigEndian.AppendUint16(make([]byte, 0, 14), uint16(window%metric.Day))
	for _, part := range [...]uint32{series.Epoch, series.App, series.Machine} {
		id = binary.BigEndian.AppendUint32(id, part)
	}
	return base64.RawURLEncoding.EncodeToString(id)
}

func between(from, to metric.Window) clause {
	return within(fieldTime, bounds{From: from.Start(), To: new(to.Start()), Format: timeFormat})
}

// Put implements store.Blocks.
func (s *Store) Put(ctx context.Context, blocks []metric.Block) error {
	return s.operate(ctx, "store blocks", func() error {
		changes := make([]*change, len(blocks))
		for i, b := range blocks {
			if b.Window < 0 || b.Window >= endOfTime {
				return fmt.Errorf("window %d is outside the years 1970 to 9999", b.Window)
			}
			day := blockIndices.of(b.Window)
			changes[i] = &change{
				action: action{Index: &target{
					Alias: s.names.alias(blocksKind, day), ID: blockID(b.Series, b.Window),
					Version: new(b.Version()), VersionType: "external",
				}},
				source:      encode(blockSource{b.Window.Start(), appKey{b.Series.Epoch, b.Series.App}.String(), seriesKey(b.Series), b.Weight(), b.Marshal(nil)}),
				indexSuffix: day,
			}
		}
		err := s.client.bulk(ctx, changes, func(day string) error { return s.createIndex(ctx, blocksKind, day) })
		if err == nil {
			return nil
		}
		refused := map[metric.Series]error{}
		for i, c := range changes {
			if !c.done {
				refused[blocks[i].Series] = cmp.Or(c.refused, err)
			}
		}
		return &store.PartialError{Refused: refused}
	})
}

// blockQuery returns the query for a filter. If the filter names no app, the caller must check each hit's epoch.
func blockQuery(filter store.BlockFilter) clause {
	span := between(filter.From, filter.To)
	if filter.Among != nil {
		apps := make([]string, len(*filter.Among))
		for i, app := range *filter.Among {
			apps[i] = appKey{filter.Epoch, app}.String()
		}
		span = allOf(span, oneOf(fieldApp, apps...))
	}
	switch {
	case filter.Machine != 0:
		return allOf(span, oneOf(fieldSeries, seriesKey{Epoch: filter.Epoch, App: filter.App, Machine: filter.Machine}.String()))
	case filter.App != 0:
		return allOf(span, oneOf(fieldApp, appKey{filter.Epoch, filter.App}.String()))
	}
	return allOf(span)
}

// Scan implements store.Blocks.
func (s *Store) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	return s.operate(ctx, "scan blocks", func() error {
		filter.From, filter.To = max(filter.From, 0), min(filter.To, endOfTime)
		if filter.From >= filter.To {
			return nil
		}
		request := searchRequest{Query: blockQuery(filter), Sort: []map[string]string{{fieldTime: "asc"}, {fieldSeries: "asc"}}}
		return searchAll(ctx, s.client, s.indices(blockIndices, filter.From, filter.To), request, func(h hit[blockSource]) error {
			if h.Source.Series.Epoch != filter.Epoch {
				return nil
			}
			block, err := h.Source.block()
			if err != nil {
				return err
			}
			return visit(block)
		})
	})
}

// Sync implements store.Blocks.
func (s *Store) Sync(ctx context.Context) error {
	return s.operate(ctx, "sync blocks", func() error { return s.refresh(ctx, s.names.pattern(blocksKind)) })
}

// DropBefore implements store.Blocks. It deletes whole days.
func (s *Store) DropBefore(ctx context.Context, window metric.Window) error {
	return s.operate(ctx, "drop old blocks", func() error { return s.dropBefore(ctx, blockIndices, window) })
}

// An appKey is an app whose text is "epoch:app".
type appKey struct{ epoch, app uint32 }

func (k appKey) String() string { return fmt.Sprintf("%d:%d", k.epoch, k.app) }

func (k appKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

func (k *appKey) UnmarshalText(text []byte) error { return parseIDs(string(text), &k.epoch, &k.app) }

// A seriesKey is a series whose text is "epoch:app:machine".
type seriesKey metric.Series

func (k seriesKey) String() string { return fmt.Sprintf("%d:%d:%d", k.Epoch, k.App, k.Machine) }

func (k seriesKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

func (k *seriesKey) UnmarshalText(text []byte) error {
	return parseIDs(string(text), &k.Epoch, &k.App, &k.Machine)
}

func parseIDs(text string, ids ...*uint32) error {
	for _, id := range ids {
		var part string
		part, text, _ = strings.Cut(text, ":")
		number, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return err
		}
		*id = uint32(number)
	}
	return nil
}
