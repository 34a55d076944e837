package metric

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// A packed row is:
//
//	uvarint  resource, less that of the row before
//	byte     bits 0 to 4: the seconds that have a sample; bits 5 to 7: class
//	byte     the class, only if those three bits are all set
//	uvarint  a bit for each column that is not all zero
//	uvarint  for each such column, its value in each of those seconds
//
// Columns are chosen to be zero in ordinary traffic, and the rare ones come
// last so that the mask fits one byte.
const (
	columnPass = iota
	columnBlock
	columnUnfinished // success less pass, zigzag
	columnException
	columnMeanRT
	columnOccupiedPass
	columnConcurrency
	columnRemainderRT // what the mean of merged lines rounds away
	columnExtraLines
	columnCount

	secondsMask = 1<<WindowSeconds - 1
	classEscape = 0xff >> WindowSeconds
)

type columns [columnCount]uint64

func (c *columns) split(v *Values) {
	var mean int64
	if v.Success != 0 {
		mean = v.TotalRT / v.Success
	}
	*c = columns{
		columnPass:         uint64(v.Pass),
		columnBlock:        uint64(v.Block),
		columnUnfinished:   zigzag(v.Success - v.Pass),
		columnException:    uint64(v.Exception),
		columnMeanRT:       uint64(mean),
		columnOccupiedPass: uint64(v.OccupiedPass),
		columnConcurrency:  uint64(v.Concurrency),
		columnRemainderRT:  uint64(v.TotalRT - mean*v.Success),
		columnExtraLines:   uint64(v.Lines - 1),
	}
}

func (c *columns) join(v *Values) {
	v.Pass = int64(c[columnPass])
	v.Block = int64(c[columnBlock])
	v.Success = v.Pass + unzigzag(c[columnUnfinished])
	v.Exception = int64(c[columnException])
	v.TotalRT = int64(c[columnMeanRT])*v.Success + int64(c[columnRemainderRT])
	v.OccupiedPass = int64(c[columnOccupiedPass])
	v.Concurrency = int64(c[columnConcurrency])
	v.Lines = int64(c[columnExtraLines]) + 1
}

// AppendRows packs rows onto dst. They must ascend by Resource.
func AppendRows(dst []byte, rows []*Row) []byte {
	var previous Resource
	for _, row := range rows {
		dst = binary.AppendUvarint(dst, uint64(row.Resource-previous))
		dst = appendRow(dst, row)
		previous = row.Resource
	}
	return dst
}

func appendRow(dst []byte, row *Row) []byte {
	var (
		samples [WindowSeconds]columns
		count   int
		seconds byte
		used    uint64
	)
	for second := range row.Seconds {
		if row.Seconds[second].Lines == 0 {
			continue
		}
		seconds |= 1 << second
		samples[count].split(&row.Seconds[second])
		for column, value := range &samples[count] {
			if value != 0 {
				used |= 1 << column
			}
		}
		count++
	}
	for dst = appendRowHead(dst, row.Class, seconds, used); used != 0; used &= used - 1 {
		for i := range count {
			dst = binary.AppendUvarint(dst, samples[i][bits.TrailingZeros64(used)])
		}
	}
	return dst
}

func appendRowHead(dst []byte, class, seconds byte, used uint64) []byte {
	dst = append(dst, seconds|min(class, classEscape)<<WindowSeconds)
	if class >= classEscape {
		dst = append(dst, class)
	}
	return binary.AppendUvarint(dst, used)
}

// ReadRows calls visit for each row packed in src. The row is valid only
// during the call. It returns ErrCorrupt, possibly after some calls.
func ReadRows(src []byte, visit func(*Row)) error { return readRows(src, nil, new(Row), visit) }

// readRows skips all but the wanted resources, unless that is nil. They must ascend. It decodes each into row.
func readRows(src []byte, wanted []Resource, row *Row, visit func(*Row)) error {
	in := decoder{rest: src}
	row.Resource = 0
	for all := wanted == nil; len(in.rest) > 0 && (all || len(wanted) > 0); {
		row.Resource = Resource(in.narrow(uint64(row.Resource) + uint64(in.narrow(in.uvarint()))))
		for len(wanted) > 0 && wanted[0] < row.Resource {
			wanted = wanted[1:]
		}
		seconds, used := in.rowHead(row)
		read := all || len(wanted) > 0 && wanted[0] == row.Resource
		if read {
			in.rowSamples(row, seconds, used)
		} else {
			in.skip(bits.OnesCount8(seconds) * bits.OnesCount64(used))
		}
		if in.failed {
			return fmt.Errorf("%w: bad row", ErrCorrupt)
		}
		if read {
			visit(row)
		}
	}
	return nil
}

func (d *decoder) rowHead(row *Row) (seconds byte, used uint64) {
	head := d.byte()
	row.Class = head >> WindowSeconds
	if row.Class == classEscape {
		row.Class = d.byte()
	}
	used = d.uvarint()
	if used >= 1<<columnCount {
		d.failed, used = true, 0
	}
	return head & secondsMask, used
}

func (d *decoder) rowSamples(row *Row, seconds byte, used uint64) {
	var all [WindowSeconds]columns
	samples, rest := all[:bits.OnesCount8(seconds)], d.rest
	for ; used != 0; used &= used - 1 {
		column := bits.TrailingZeros64(used)
		for i := range samples {
			// Most values take one byte or two, and a call for each would double the time.
			switch {
			case len(rest) > 0 && rest[0] < 0x80:
				samples[i][column], rest = uint64(rest[0]), rest[1:]
			case len(rest) > 1 && rest[1] < 0x80:
				samples[i][column], rest = uint64(rest[0]&0x7f)|uint64(rest[1])<<7, rest[2:]
			default:
				d.rest = rest
				samples[i][column] = d.uvarint()
				rest = d.rest
			}
		}
	}
	d.rest = rest
	for second := range row.Seconds {
		if sample := &row.Seconds[second]; seconds&(1<<second) != 0 {
			samples[0].join(sample)
			samples = samples[1:]
		} else {
			*sample = Values{}
		}
	}
}
