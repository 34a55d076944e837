package metric

// A Series names the machine that blocks belong to, by dictionary ids. Ids
// mean something only within their Epoch, so it is part of the identity.
type Series struct {
	Epoch   uint32
	App     uint32
	Machine uint32
}

// A Block holds all that one machine logged in one window. An idle window has
// a block without rows; a window that was not collected has no block.
type Block struct {
	Series Series
	Window Window // on Muster's clock: the machine's window less its offset
	// Lines counts the log lines behind Rows.
	Lines uint32
	// Final says that a later logged second was visible, so no line can follow.
	// An empty block is never written again to set it.
	Final bool
	// CPU and Load are the machine's gauges times 10,000, or 0 if unknown.
	CPU, Load uint32
	// Cursor is the position that the store had acknowledged when the block was sent. Resuming from it leaves no
	// hole, even if only part of the block's batch was stored.
	Cursor Cursor
	// Rows is the output of AppendRows.
	Rows []byte
}

// Version orders the blocks of one series and window. A log only grows, so
// more lines are a better copy, and finality breaks the tie.
func (b Block) Version() int64 {
	version := int64(b.Lines) * 2
	if b.Final {
		version++
	}
	return version
}

// Collected reports whether the block carries a position in the machine's log. One
// that was imported from a file, with nothing collected before it, does not.
func (b Block) Collected() bool { return b.Cursor.Seen != 0 }

// Weight is what the block adds to the version of a roll-up. It rises whenever
// the block's samples change.
func (b Block) Weight() int64 { return int64(b.Lines) + 1 }

// A Cursor is a position in a machine's log. Its windows are on Muster's clock.
type Cursor struct {
	// From is where the next read starts. All before it is final or a gap.
	From Window
	// Anchor is a digest of the lines already read in From. It is zero if there are none.
	Anchor Anchor
	// Earlier is where to start instead if a read from From lacks the anchor.
	// It is 0 until the log has shown a line.
	Earlier Window
	// Through is the end, exclusive, of the windows that are written.
	Through Window
	// Offset is how far the machine's clock is ahead of Muster's.
	Offset Window
	// Seen is when the machine last answered.
	Seen Window
}

// An Anchor is a digest of the first lines of a window. A reply that starts
// with the same lines comes from the same log, with nothing rolled away.
type Anchor struct {
	Lines  uint32
	Digest uint32
}
