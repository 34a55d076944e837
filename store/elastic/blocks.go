package elastic

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// endOfTime starts the year 10000, which index names cannot spell.
const endOfTime = metric.Window(253402300800 / metric.WindowSeconds)

// A blockSource is a single block as format 1 has it.
type blockSource struct {
	Time   int64     `json:"@timestamp"`
	App    string    `json:"app"`
	Series seriesKey `json:"series"`
	Weight int64     `json:"weight"`
	Block  []byte    `json:"block"`
}

// blockID is the id of a block or a chunk, and is unique within a day. The server stores an id in unpadded URL-safe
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
		for _, b := range blocks {
			if b.Window < 0 || b.Window >= endOfTime {
				return fmt.Errorf("window %d is outside the years 1970 to 9999", b.Window)
			}
		}
		kind, groups, changeOf := blocksKind, slices.Collect(slices.Chunk(blocks, 1)), s.putSingle
		if s.upgraded.Load() {
			kind, groups, changeOf = batchesKind, batchesOf(blocks), s.putBatch
		}
		changes := make([]*change, len(groups))
		for i, group := range groups {
			changes[i] = changeOf(group)
		}
		err := s.client.bulk(ctx, changes, func(day string) error { return s.createIndex(ctx, kind, day) })
		if err == nil {
			return nil
		}
		refused := map[metric.Series]error{}
		for i, c := range changes {
			for _, b := range groups[i] {
				if !c.done {
					refused[b.Series] = cmp.Or(c.refused, err)
				}
			}
		}
		return &store.PartialError{Refused: refused}
	})
}

func (s *Store) putSingle(group []metric.Block) *change {
	b := group[0]
	day := blockIndices.of(b.Window)
	return &change{
		action:      action{Index: &target{Alias: s.names.alias(blocksKind, day), ID: blockID(b.Series, b.Window), Version: new(b.Version()), VersionType: "external"}},
		source:      encode(blockSource{b.Window.Start(), appOf(b.Series).String(), seriesKey(b.Series), b.Weight(), b.Marshal(nil)}),
		indexSuffix: day,
	}
}

// blockQuery returns the query for a filter. A hit may hold other series too, so the caller must check each.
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

// Sync implements store.Blocks. Compaction refreshes the chunks before it deletes any batch.
func (s *Store) Sync(ctx context.Context) error {
	return s.operate(ctx, "sync blocks", func() error { return s.refreshLoose(ctx, "*") })
}

func (s *Store) refreshLoose(ctx context.Context, suffix string) error {
	if err := s.refresh(ctx, s.names.index(blocksKind, suffix)); err != nil {
		return err
	}
	return s.refresh(ctx, s.names.index(batchesKind, suffix))
}

// DropBefore implements store.Blocks. It deletes whole days.
func (s *Store) DropBefore(ctx context.Context, window metric.Window) error {
	return s.operate(ctx, "drop old blocks", func() error {
		return errors.Join(s.dropBefore(ctx, blockIndices, window), s.dropBefore(ctx, batchIndices, window), s.dropBefore(ctx, chunkIndices, window))
	})
}

// An appKey is an app whose text is "epoch:app".
type appKey struct{ epoch, app uint32 }

func appOf(series metric.Series) appKey { return appKey{series.Epoch, series.App} }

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
