package sentinel

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sync/semaphore"
)

// Limits on one reply. Past them a call fails with ErrTooLarge.
const (
	MaxLineBytes  = 64 << 10
	MaxReplyBytes = 32 << 20
	maxReplyLines = ReplyLineCap + 2 // the two gauges
)

const (
	// unchargedReplyBytes is the memory that a reply may use outside the shared limit. An ordinary live reply fits, so
	// machines that send huge replies cannot delay it.
	unchargedReplyBytes = 128 << 10
	// sharedReplyBytes is what all replies together may use beyond that.
	sharedReplyBytes = 128 << 20
	firstReadBytes   = 16 << 10
)

// A replyBuffer holds a body and the room for its parsed lines.
type replyBuffer struct {
	bytes []byte
	lines []Line

	memory  *semaphore.Weighted
	charged int64
}

var replyBuffers = sync.Pool{New: func() any { return new(replyBuffer) }}

func newReplyBuffer(memory *semaphore.Weighted) *replyBuffer {
	buffer := replyBuffers.Get().(*replyBuffer)
	buffer.memory = memory
	return buffer
}

func (b *replyBuffer) release() {
	if b.charged > 0 {
		b.memory.Release(b.charged)
		return
	}
	b.bytes = b.bytes[:0]
	replyBuffers.Put(b)
}

// fill reads body to its end, and stops as soon as a limit is passed.
func (b *replyBuffer) fill(body io.Reader) error {
	lines, lineStart := 0, 0
	for {
		if len(b.bytes) == cap(b.bytes) {
			size := min(max(cap(b.bytes)+cap(b.bytes)/2, firstReadBytes), MaxReplyBytes+1)
			if !b.reserve(size, lines) {
				return ErrBusy
			}
			b.bytes = append(make([]byte, 0, size), b.bytes...)
		}
		start := len(b.bytes)
		// A read is never longer than a line may be, so no overlong line hides inside one.
		n, err := body.Read(b.bytes[start:min(cap(b.bytes), start+MaxLineBytes)])
		b.bytes = b.bytes[:start+n]

		fresh, lineLength := b.bytes[start:], len(b.bytes)-lineStart
		if first := bytes.IndexByte(fresh, '\n'); first >= 0 {
			lines += bytes.Count(fresh, []byte("\n"))
			lineLength, lineStart = start+first-lineStart, start+bytes.LastIndexByte(fresh, '\n')+1
		}
		switch {
		case lineLength > MaxLineBytes:
			return fmt.Errorf("%w: a line is longer than %d KiB", ErrTooLarge, MaxLineBytes>>10)
		case lines > maxReplyLines:
			return fmt.Errorf("%w: it has more than the %d lines at which Sentinel stops", ErrTooLarge, ReplyLineCap)
		case len(b.bytes) > MaxReplyBytes:
			return fmt.Errorf("%w: it is longer than %d MiB", ErrTooLarge, MaxReplyBytes>>20)
		case err == io.EOF && !b.reserve(cap(b.bytes), lines):
			return ErrBusy
		case err == io.EOF:
			b.lines = slices.Grow(b.lines, lines)
			return nil
		case err != nil:
			return err
		}
	}
}

// reserve charges the shared memory for a body and its parsed lines. It never
// waits: replies that each hold a part and wait for more would deadlock.
func (b *replyBuffer) reserve(size, lines int) bool {
	more := int64(size+lines*int(unsafe.Sizeof(Line{}))-unchargedReplyBytes) - b.charged
	if more <= 0 {
		return true
	}
	if !b.memory.TryAcquire(more) {
		return false
	}
	b.charged += more
	return true
}
