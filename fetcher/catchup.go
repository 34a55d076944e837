package fetcher

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// catchUpLinesPerCore, in a second, leaves more than half of a core to live pulls.
	catchUpLinesPerCore = 400_000
	// heldLinesPerCore bounds the pages in memory, which pile up while their new names wait for ids.
	heldLinesPerCore = 80_000
	// slowReply is how long a page counts as held before its reply comes, so that silent machines hold up no others.
	slowReply = 300 * time.Millisecond
)

// A catchUpLimit paces the reads of all machines that are behind.
type catchUpLimit struct {
	rate *rate.Limiter
	held *semaphore.Weighted
}

func newCatchUpLimit(cores int) catchUpLimit {
	return catchUpLimit{rate.NewLimiter(rate.Limit(catchUpLinesPerCore*cores), 10*pageLines), semaphore.NewWeighted(int64(heldLinesPerCore * cores))}
}

// A pagePermit is the room for one page. The zero value is that of a live read, which needs none.
type pagePermit struct {
	slow *time.Timer
	free func()
}

// admit waits until a page of so many lines may be asked for. The permit must be released.
func (l catchUpLimit) admit(ctx context.Context, lines int) (pagePermit, error) {
	if err := l.rate.WaitN(ctx, lines); err != nil {
		return pagePermit{}, err
	}
	if err := l.held.Acquire(ctx, int64(lines)); err != nil {
		return pagePermit{}, err
	}
	free := sync.OnceFunc(func() { l.held.Release(int64(lines)) })
	return pagePermit{time.AfterFunc(slowReply, free), free}, nil
}

// keep holds the room until release, now that the reply has come.
func (p pagePermit) keep() {
	if p.slow != nil {
		p.slow.Stop()
	}
}

// release may be repeated.
func (p pagePermit) release() {
	if p.keep(); p.free != nil {
		p.free()
	}
}
