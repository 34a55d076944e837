package metric

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

// A Run says that a machine has a block in each window From <= w < To.
type Run struct {
	Machine  uint32
	From, To Window
	// Settled is the first window that could still gain a line, as far as these
	// blocks tell. It is 0 if they are all empty.
	Settled Window
}

// RunOf returns the run of one block. If the block has lines, no earlier window can gain any.
func RunOf(b Block) Run {
	run := Run{Machine: b.Series.Machine, From: b.Window, To: b.Window + 1}
	switch {
	case b.Final:
		run.Settled = run.To
	case b.Lines > 0:
		run.Settled = run.From
	}
	return run
}

// JoinRuns sorts runs by machine and time, and joins those that touch, in place.
func JoinRuns(runs []Run) []Run {
	slices.SortFunc(runs, func(a, b Run) int {
		if a.Machine != b.Machine {
			return cmp.Compare(a.Machine, b.Machine)
		}
		return cmp.Compare(a.From, b.From)
	})
	joined := runs[:0]
	for _, run := range runs {
		if last := len(joined) - 1; last < 0 || !joined[last].Extend(run) {
			joined = append(joined, run)
		}
	}
	return joined
}

// Extend adds another run if it is of the same machine and touches this one.
func (r *Run) Extend(other Run) bool {
	if other.Machine != r.Machine || other.From > r.To || other.To < r.From {
		return false
	}
	r.From, r.To, r.Settled = min(r.From, other.From), max(r.To, other.To), max(r.Settled, other.Settled)
	return true
}

// AppendRuns packs the joined runs of a period that begins at start.
func AppendRuns(dst []byte, start Window, runs []Run) []byte {
	var previous uint32
	for _, run := range runs {
		unsettled := Window(0) // stands for a Settled of 0
		if run.Settled != 0 {
			unsettled = run.To - run.Settled + 1
		}
		for _, field := range [...]Window{Window(run.Machine - previous), run.From - start, run.To - run.From, unsettled} {
			dst = binary.AppendUvarint(dst, uint64(field))
		}
		previous = run.Machine
	}
	return dst
}

// ReadRuns reverses AppendRuns. It returns ErrCorrupt, possibly after some calls.
func ReadRuns(src []byte, start Window, visit func(Run)) error {
	in := decoder{rest: src}
	var run Run
	for len(in.rest) > 0 {
		run.Machine += in.narrow(in.uvarint())
		run.From = start + Window(in.narrow(in.uvarint()))
		run.To, run.Settled = run.From+Window(in.narrow(in.uvarint())), 0
		if unsettled := Window(in.narrow(in.uvarint())); unsettled != 0 {
			run.Settled = run.To - unsettled + 1
		}
		if in.failed {
			return fmt.Errorf("%w: bad coverage", ErrCorrupt)
		}
		visit(run)
	}
	return nil
}
