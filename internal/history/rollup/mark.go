package rollup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	markCollection store.Collection = "rollup_marks"
	// grace is how long after the end of its minute a block is still on time. Live pulls have ended by then. The
	// job fires two seconds later, to allow for differences between nodes' clocks.
	grace = 6 * time.Second
)

// A mark says that an app's minute got a block too late for its first roll-up, and must be rolled up again.
type mark struct {
	Epoch uint32        `json:"epoch"`
	App   uint32        `json:"app"`
	Start metric.Window `json:"start"`
	// Slot is the minute in which the mark was written, from slotAt. A mark is removed only after its slot has
	// ended. Otherwise a writer could rely on an existing mark just as a roll-up that missed the writer's block
	// removes it.
	Slot metric.Window `json:"slot"`
}

// slotAt returns the oldest minute whose blocks are still on time.
func slotAt(now time.Time) metric.Window {
	return metric.WindowAt(now.Add(-grace)).Floor(metric.Minute)
}

func (m mark) id() string { return fmt.Sprintf("%d:%d:%d:%d", m.Epoch, m.App, m.Start, m.Slot) }

func (m mark) minute() store.AppMinute { return store.AppMinute{App: m.App, Start: m.Start} }

func addMarks(ctx context.Context, documents store.Documents, marks map[mark]bool) error {
	if len(marks) == 0 {
		return nil
	}
	var batch []store.Document
	for m := range marks {
		body, err := json.Marshal(m)
		if err != nil {
			return err
		}
		batch = append(batch, store.Document{ID: m.id(), Group: appID(m.Epoch, m.App), Number: int64(m.Start), Body: body})
	}
	if _, err := documents.Swap(ctx, markCollection, batch); err != nil {
		return fmt.Errorf("mark minutes to roll up again: %w", err)
	}
	return nil
}

// listMarks returns the latest minutes first.
func listMarks(ctx context.Context, documents store.Documents, filter store.DocumentFilter) ([]mark, error) {
	marks, err := decodeAll[mark](documents.List(ctx, markCollection, filter))
	if err != nil {
		return nil, fmt.Errorf("list the minutes that got late blocks: %w", err)
	}
	return marks, nil
}

func removeMarks(ctx context.Context, documents store.Documents, marks []mark) error {
	if len(marks) == 0 {
		return nil
	}
	ids := make([]string, len(marks))
	for i, m := range marks {
		ids[i] = m.id()
	}
	return documents.Delete(ctx, markCollection, ids)
}

// Marking returns the store with a Put that also marks the minutes of late
// blocks. Queries then read those minutes from blocks, until they are rolled up again.
func Marking(s store.Store) store.Store { return &marking{Store: s} }

type marking struct {
	store.Store

	mu      sync.Mutex
	slot    metric.Window
	written map[mark]bool // in that slot
}

func (s *marking) Put(ctx context.Context, blocks []metric.Block) error {
	err := s.Store.Put(ctx, blocks)
	refused := map[metric.Series]error{}
	if partial, is := errors.AsType[*store.PartialError](err); is {
		refused = partial.Refused // those are marked when they are sent again
	} else if err != nil {
		return err
	}
	slot, marks := slotAt(time.Now()), map[mark]bool{}
	var late []metric.Series
	s.mu.Lock()
	for _, b := range blocks {
		m := mark{b.Series.Epoch, b.Series.App, b.Window.Floor(metric.Minute), slot}
		if m.Start < slot && !onlyGainsFinality(b) && !s.written[m] && refused[b.Series] == nil {
			marks[m], late = true, append(late, b.Series)
		}
	}
	s.mu.Unlock()
	if err := addMarks(ctx, s.Store, marks); err != nil {
		for _, series := range late {
			refused[series] = err
		}
		return &store.PartialError{Refused: refused}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slot != slot {
		s.slot, s.written = slot, map[mark]bool{}
	}
	maps.Copy(s.written, marks)
	return err
}

// onlyGainsFinality reports whether all of the block's lines were stored before, so that its roll-up cannot
// change. The last block before an idle time is written again in this way.
func onlyGainsFinality(b metric.Block) bool {
	return b.Window == b.Cursor.From && b.Window < b.Cursor.Through && b.Lines > 0 && b.Lines == b.Cursor.Anchor.Lines
}
