package fetcher

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// resolveTimeout bounds how long a reply is kept while its names get ids.
const resolveTimeout = 5 * time.Second

// packed is a step in the form that is stored. It does not refer to the reply's memory.
type packed struct {
	gaps   []store.Gap
	blocks []metric.Block
	cursor metric.Cursor
	lines  int
	failed bool // the store did not take the blocks
}

// These pools have the scratch space for packing a step: the resource id of each line, and a builder. They are apart
// since many steps may be waiting for ids, and need no builder until then.
var (
	rowLists = sync.Pool{New: func() any { return new([]metric.Resource) }}
	builders = sync.Pool{New: func() any { return new(metric.Builder) }}
)

// pack turns a step into m.unstored. The reply is nil for a step without lines.
func (m *machine) pack(ctx context.Context, s *step, reply *sentinel.Reply) error {
	rows := rowLists.Get().(*[]metric.Resource)
	defer rowLists.Put(rows)
	var err error
	if *rows, err = m.rowsOf(ctx, (*rows)[:0], s); err != nil {
		m.reader.discard()
		return err
	}

	out := &packed{cursor: s.cursor, blocks: make([]metric.Block, len(s.windows))}
	for _, gap := range s.gaps {
		out.gaps = append(out.gaps, store.Gap{App: m.target.App, Address: m.target.Address(), From: gap.from, To: gap.to, Cause: gap.cause})
	}
	for i, w := range s.windows {
		out.blocks[i] = metric.Block{
			Series: m.series, Window: w.window, Lines: uint32(len(w.lines)), Final: w.final, Cursor: m.reader.cursor,
			Rows: packRows(w.lines, (*rows)[out.lines:]),
		}
		out.lines += len(w.lines)
	}
	if s.marker {
		out.blocks[0].Cursor = s.cursor
	}
	// CPU and load are current values, whatever range was read, so only a recent block gets them.
	if last := len(out.blocks) - 1; last >= 0 && reply != nil && metric.WindowAt(reply.Received)-out.blocks[last].Window < liveLag {
		out.blocks[last].CPU, out.blocks[last].Load = reply.CPU, reply.Load
	}
	m.unstored = out
	return nil
}

func packRows(lines []sentinel.Line, rows []metric.Resource) []byte {
	builder := builders.Get().(*metric.Builder)
	defer builders.Put(builder)
	for i := range lines {
		if line := &lines[i]; !line.Broken {
			builder.Add(rows[i], line.Class, line.Second, line.Values)
		}
	}
	return builder.Pack()
}

func (m *machine) resolve(ctx context.Context, keys ...registry.Key) ([]registry.ID, error) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	ids, err := m.dictionary.Await(ctx, keys...)
	if err != nil {
		m.unresolved = append(m.unresolved[:0], keys...)
		return nil, fmt.Errorf("%w: %w", errDictionary, err)
	}
	m.unresolved = nil
	return ids, nil
}

// commit stores a step that has no lines.
func (m *machine) commit(ctx context.Context, s *step) error {
	if err := m.pack(ctx, s, nil); err != nil {
		return err
	}
	return m.flush(ctx)
}

// addGap stores a gap, unless it is empty, and leaves the cursor where it is.
func (m *machine) addGap(ctx context.Context, gap gapSpan) error {
	if gap.from >= gap.to {
		return nil
	}
	return m.commit(ctx, &step{gaps: []gapSpan{gap}, cursor: m.reader.cursor})
}

// flush stores m.unstored, if set, and only then moves the cursor. Gaps go first, so that a query never sees an
// incomplete block without its gap.
func (m *machine) flush(ctx context.Context) error {
	out := m.unstored
	if out == nil {
		return nil
	}
	if err := m.storeGaps(ctx, out.gaps); err != nil {
		return fmt.Errorf("%w: %w", errStore, err)
	}
	out.gaps = nil
	if len(out.blocks) > 0 {
		if err := m.write(ctx); err != nil {
			return fmt.Errorf("%w: %w", errStore, err)
		}
	}
	m.reader.acknowledge(out.cursor, out.blocks)
	m.fetcher.metrics.blocks.Add(float64(len(out.blocks)))
	m.fetcher.metrics.lines.Add(float64(out.lines))
	m.unstored = nil
	return nil
}

func (m *machine) storeGaps(ctx context.Context, gaps []store.Gap) error {
	if len(gaps) == 0 {
		return nil
	}
	if _, err := m.fetcher.gaps.Do(ctx, gaps...); err != nil {
		return err
	}
	for _, gap := range gaps {
		if gap.Cause == store.GapFirstSecond { // every new log has one, so it is no warning
			continue
		}
		if gap.Cause == store.GapSharedLog { // this gap explains any counted calls that the log lacks
			m.logCheck.suspect = nil
			m.logCheck.noteMissing(allCalls)
		}
		m.observed.noteGap(gap)
		grown := gap.From == m.lastGap.From && gap.Cause == m.lastGap.Cause
		m.lastGap = gap
		if grown {
			continue
		}
		m.fetcher.metrics.gaps.WithLabelValues(string(gap.Cause)).Inc()
		m.log().Warn("a range is incomplete", zap.Time("from", gap.From.Time()), zap.Time("to", gap.To.Time()), zap.String("cause", string(gap.Cause)))
	}
	return nil
}

// write stores the blocks of m.unstored. Retries are batched apart from first attempts, so that an index which
// fails slowly delays no other machine.
func (m *machine) write(ctx context.Context) error {
	batches := m.fetcher.writes
	if m.unstored.failed {
		batches = m.fetcher.retries
	}
	_, err := batches.Do(ctx, m.unstored.blocks...)
	err = store.ErrorFor(m.series, err)
	m.unstored.failed = err != nil
	return err
}
