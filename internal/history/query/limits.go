package query

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
)

// Limits on one query.
const (
	// MaxDays bounds a range, and MaxFleetDays one over all apps.
	MaxDays      = 3660
	MaxFleetDays = 31
	// MaxPoints bounds the points of all series together.
	MaxPoints = 100_000
	// MaxReads bounds the blocks, or the minutes of single resources, behind an answer.
	MaxReads = 250_000
)

// endOfTime is the year 10000.
const endOfTime = 253402300800

// A Refusal says why a query will not be answered, and how to narrow it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func (s Scope) check() error {
	switch days := ceil(s.Seconds(), day) / day; {
	case s.From < 0 || s.To > endOfTime:
		return Refusal("the range must lie in the years 1970 to 9999")
	case s.From >= s.To:
		return Refusal("the range is empty: from must be earlier than to")
	case s.Machine != "" && s.App == "":
		return Refusal("a machine needs its app")
	case days > MaxDays:
		return Refusal(fmt.Sprintf("the range has %d days, and the limit is %d: shorten it", days, MaxDays))
	case days > MaxFleetDays && s.App == "":
		return Refusal(fmt.Sprintf("the range has %d days, and the limit over all apps is %d: shorten it, or name an app", days, MaxFleetDays))
	}
	return nil
}

// ErrBusy reports that too many heavy queries are waiting.
var ErrBusy = errors.New("too many heavy queries are waiting: ask again shortly, or for a shorter range")

const (
	// A reading is heavy once it has read this much.
	heavyDocuments = 20_000
	heavyBytes     = 32 << 20
	maxWaiting     = 16
)

// lanes limit how many readings run at once. Each starts in the light lane, and moves to the heavy one once it
// has read much. Heavy readings get a quarter of the cores, so they delay neither light ones nor collection.
// A wide reading holds a summary for each resource in the fleet, so its lane is narrow to save memory.
type lanes struct {
	light, wide, heavy chan struct{}
	waiting            atomic.Int32
}

func newLanes() *lanes {
	cores := runtime.GOMAXPROCS(0)
	return &lanes{light: make(chan struct{}, 2*cores), wide: make(chan struct{}, max(1, cores/2)), heavy: make(chan struct{}, max(1, cores/4))}
}

// A permit is a reading's place in a lane.
type permit struct {
	lanes            *lanes
	lane             chan struct{} // nil while it has no place
	documents, bytes int
}

func (l *lanes) enter(ctx context.Context) (*permit, error) {
	p := &permit{lanes: l}
	return p, p.take(ctx, l.light)
}

func (p *permit) take(ctx context.Context, lane chan struct{}) error {
	select {
	case lane <- struct{}{}:
		p.lane = lane
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for other queries: %w", ctx.Err())
	}
}

func (p *permit) leave() {
	if p.lane != nil {
		<-p.lane
		p.lane = nil
	}
}

// widen moves a light reading to the wide lane.
func (p *permit) widen(ctx context.Context) error {
	if p.lane != p.lanes.light {
		return nil
	}
	p.leave()
	return p.take(ctx, p.lanes.wide)
}

// charge counts one document that was read. If that makes the reading heavy, it waits for a place in the heavy lane.
func (p *permit) charge(ctx context.Context, bytes int) error {
	p.documents, p.bytes = p.documents+1, p.bytes+bytes
	if p.lane == p.lanes.heavy || p.documents <= heavyDocuments && p.bytes <= heavyBytes {
		return ctx.Err()
	}
	p.leave()
	defer p.lanes.waiting.Add(-1)
	if p.lanes.waiting.Add(1) > maxWaiting {
		return ErrBusy
	}
	return p.take(ctx, p.lanes.heavy)
}
