package logimport

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// maxOffsets bounds the scans for a machine whose clock has stepped often.
const maxOffsets = 8

// A storedLog is what the store has of a machine, in the time of a piece.
type storedLog struct {
	newest metric.Block
	// byLogged has the blocks by their window on the machine's clock. Only those
	// of windows with lines in the piece keep their Rows.
	byLogged map[metric.Window]metric.Block
	// taken has the windows on Muster's clock that have a block.
	taken map[metric.Window]bool
}

// readStored reads the machine's blocks for the windows. It scans once for each clock offset that it finds,
// since the fetcher moves a skewed machine's windows to Muster's time.
func readStored(ctx context.Context, blocks store.Blocks, series metric.Series, windows []*window) (storedLog, error) {
	s := storedLog{byLogged: map[metric.Window]metric.Block{}, taken: map[metric.Window]bool{}}
	if series.Machine == 0 {
		return s, nil
	}
	newest, err := blocks.Newest(ctx, []metric.Series{series})
	s.newest = newest[series]
	wanted := map[metric.Window]bool{}
	for _, w := range windows {
		wanted[w.logged] = len(w.lines) > 0
	}
	from, to := windows[0].logged, windows[len(windows)-1].logged+1
	offsets := slices.Compact([]metric.Window{0, s.newest.Cursor.Offset})
	for i := 0; err == nil && i < min(len(offsets), maxOffsets); i++ {
		filter := store.BlockFilter{Epoch: series.Epoch, App: series.App, Machine: series.Machine, From: from - offsets[i], To: to - offsets[i]}
		err = blocks.Scan(ctx, filter, func(b metric.Block) error {
			if !slices.Contains(offsets, b.Cursor.Offset) {
				offsets = append(offsets, b.Cursor.Offset)
			}
			logged, packed := b.Window+b.Cursor.Offset, b.Rows
			b.Rows, s.taken[b.Window] = nil, true
			if wanted[logged] {
				b.Rows = bytes.Clone(packed)
			}
			if other, known := s.byLogged[logged]; !known || b.Lines > other.Lines {
				s.byLogged[logged] = b
			}
			return nil
		})
	}
	if err != nil {
		return s, fmt.Errorf("read the machine's blocks: %w", err)
	}
	return s, nil
}

// place returns the window on Muster's clock that stands for one of the log.
func (s storedLog) place(logged metric.Window) metric.Window {
	if block, known := s.byLogged[logged]; known {
		return block.Window
	}
	return logged - s.newest.Cursor.Offset
}

// newBlock returns an empty block. A worker resumes from the cursor in a machine's newest block, so a block that
// will be the newest gets a copy of that cursor.
func (s storedLog) newBlock(series metric.Series, placed metric.Window) metric.Block {
	block := metric.Block{Series: series, Window: placed, Cursor: metric.Cursor{Offset: s.newest.Cursor.Offset}}
	if placed > s.newest.Window {
		block.Cursor = s.newest.Cursor
	}
	return block
}

// isCopyOf reports whether the stored samples are lines of the piece: there are
// some, and all are in it. The piece's first and last seconds may be cut.
func (s storedLog) isCopyOf(windows []*window, first, last int64) (bool, error) {
	shared := false
	for _, w := range windows {
		block := s.byLogged[w.logged]
		if inside := first < w.logged.Start() && (w.logged+1).Start() <= last; inside && block.Lines > 0 && len(w.lines) == 0 {
			return false, nil
		}
		stored, err := unpack(block)
		if err != nil {
			return false, err
		}
		for resource, row := range stored {
			for at, values := range row.Seconds {
				switch second := w.logged.Start() + int64(at); {
				case values.Lines == 0:
				case w.rows[resource] != nil && w.rows[resource].Seconds[at] == values:
					shared = true
				case first < second && second < last:
					return false, nil
				}
			}
		}
	}
	return shared, nil
}

// subtract removes the stored samples from the windows. It returns the number of lines removed, and the windows
// that must still be stored.
func (s storedLog) subtract(windows []*window) (lines int64, rest []*window, err error) {
	for _, w := range windows {
		block, known := s.byLogged[w.logged]
		err := metric.ReadRows(block.Rows, func(stored *metric.Row) {
			for at, values := range stored.Seconds {
				if row := w.rows[stored.Resource]; row != nil && row.Seconds[at] == values {
					lines, row.Seconds[at] = lines+values.Lines, metric.Values{}
				}
			}
		})
		if err != nil {
			return 0, nil, err
		}
		if !known || w.rows.linesBySecond() != [metric.WindowSeconds]int64{} {
			rest = append(rest, w)
		}
	}
	return lines, rest, nil
}
