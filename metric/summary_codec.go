package metric

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// A packed summary is:
//
//	uvarint  its key, less that of the summary before
//	uvarint  a bit for each column that is not zero
//	varint   each such column
//
// The peaks are differences, which are all zero for one machine's one second. Format 1 ends with them. Format 2
// adds the demand where the peaks do not imply it, and the first of those columns is then never zero.
const (
	firstDemandColumn = 21
	summaryColumns    = firstDemandColumn + 7
)

// A SummaryPacker packs summaries under ascending keys: the seconds of a minute,
// or resources. The zero value is ready to use.
type SummaryPacker struct {
	Packed   []byte
	previous uint32
}

// Add packs one more summary in format 1, which lacks its Demand.
func (p *SummaryPacker) Add(key uint32, s *Summary) { p.add(key, s, nil) }

// AddWithDemand packs, in format 2, the summary of the seconds from start on.
func (p *SummaryPacker) AddWithDemand(key uint32, s *Summary, start, seconds int64) {
	implied, d := *s, &s.Demand
	implied.Demand = s.impliedDemand()
	if implied.Place(start, seconds); implied.Demand == *d || d.Seconds == 0 {
		p.add(key, s, nil)
		return
	}
	p.add(key, s, []int64{
		d.At - start + 1, d.Machine.Least - s.MachinePeak.Pass, d.App.Least - s.Peak.Pass, int64(d.Busiest) - int64(s.Busiest),
		d.Machine.Most - d.Machine.Least, d.App.Most - d.App.Least, int64(d.Seconds) - 1,
	})
}

func (p *SummaryPacker) add(key uint32, s *Summary, demand []int64) {
	own, app, machine := Peaks{}, &s.Peak, &s.MachinePeak
	own.set(&s.Values)
	columns := [summaryColumns]int64{
		s.Pass, s.TotalRT, int64(s.Busiest), s.Success - s.Pass, s.Block, s.Exception, s.Concurrency, s.Lines - 1, s.OccupiedPass,
		app.Pass - machine.Pass, app.Success - machine.Success, app.RTMicros - machine.RTMicros,
		app.Block - machine.Block, app.Exception - machine.Exception, app.Concurrency - machine.Concurrency,
		own.Pass - app.Pass, own.Success - app.Success, own.RTMicros - app.RTMicros,
		own.Block - app.Block, own.Exception - app.Exception, own.Concurrency - app.Concurrency,
	}
	copy(columns[firstDemandColumn:], demand)
	var used uint64
	for i, value := range &columns {
		if value != 0 {
			used |= 1 << i
		}
	}
	p.Packed = binary.AppendUvarint(binary.AppendUvarint(p.Packed, uint64(key-p.previous)), used)
	for ; used != 0; used &= used - 1 {
		p.Packed = binary.AppendVarint(p.Packed, columns[bits.TrailingZeros64(used)])
	}
	p.previous = key
}

// ReadSummaries calls visit for each summary packed in src. The summary is valid
// only during the call, and needs Place before its Demand is used. It returns ErrCorrupt, possibly after some calls.
func ReadSummaries(src []byte, visit func(key uint32, s *Summary)) error {
	in := decoder{rest: src}
	var key uint32
	var s Summary
	for len(in.rest) > 0 {
		key = in.narrow(uint64(key) + uint64(in.narrow(in.uvarint())))
		used := in.uvarint()
		var c [summaryColumns]int64
		in.columns(&c, used%(1<<summaryColumns))
		if in.failed || used >= 1<<summaryColumns {
			return fmt.Errorf("%w: bad summary", ErrCorrupt)
		}
		// The fields are set in place, since copying whole structs is much slower.
		s.Pass, s.TotalRT, s.Success, s.Block = c[0], c[1], c[3]+c[0], c[4]
		s.Exception, s.Concurrency, s.Lines, s.OccupiedPass, s.Busiest = c[5], c[6], c[7]+1, c[8], uint32(c[2])
		s.Peak.set(&s.Values)
		s.Peak.setLess(&s.Peak, c[15:])
		s.MachinePeak.setLess(&s.Peak, c[9:])
		if d := c[firstDemandColumn:]; d[0] == 0 {
			s.Demand = s.impliedDemand()
		} else {
			machine, app := s.MachinePeak.Pass+d[1], s.Peak.Pass+d[2]
			s.Demand = Demand{Bounds{machine, machine + d[4]}, Bounds{app, app + d[5]}, d[0] - 1, uint32(d[6] + 1), uint32(c[2] + d[3])}
		}
		visit(key, &s)
	}
	return nil
}

func (p *Peaks) setLess(of *Peaks, c []int64) {
	p.Pass, p.Success, p.RTMicros = of.Pass-c[0], of.Success-c[1], of.RTMicros-c[2]
	p.Block, p.Exception, p.Concurrency = of.Block-c[3], of.Exception-c[4], of.Concurrency-c[5]
}
