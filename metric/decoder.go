package metric

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A decoder reads integers off a byte slice. A failure sticks and yields
// zeros, so callers check once at the end.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) byte() byte {
	if len(d.rest) == 0 {
		d.failed = true
		return 0
	}
	b := d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) uvarint() uint64 {
	if len(d.rest) > 0 && d.rest[0] < 0x80 {
		value := d.rest[0]
		d.rest = d.rest[1:]
		return uint64(value)
	}
	value, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return value
}

// columns reads a zigzag varint into each column that has a bit in used. A summary's are of mixed lengths, so
// it takes each from one load of 8 bytes, without a branch on its length.
func (d *decoder) columns(to *[summaryColumns]int64, used uint64) {
	rest := d.rest
	for ; used != 0 && len(rest) >= 8; used &= used - 1 {
		word := binary.LittleEndian.Uint64(rest)
		ends := ^word & 0x8080808080808080
		if ends == 0 {
			break
		}
		word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f
		word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
		word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
		word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
		to[bits.TrailingZeros64(used)], rest = unzigzag(word), rest[bits.TrailingZeros64(ends)/8+1:]
	}
	for d.rest = rest; used != 0; used &= used - 1 {
		to[bits.TrailingZeros64(used)] = unzigzag(d.uvarint())
	}
}

// take returns the next bytes, or nil if there are none.
func (d *decoder) take(length uint64) (taken []byte) {
	if length > uint64(len(d.rest)) {
		d.failed = true
	} else if length > 0 {
		taken, d.rest = d.rest[:length:length], d.rest[length:]
	}
	return taken
}

// skip passes over count varints.
func (d *decoder) skip(count int) {
	at := 0
	for ; count > 0 && at < len(d.rest); at++ {
		count -= int(^d.rest[at] >> 7)
	}
	d.rest, d.failed = d.rest[at:], d.failed || count > 0
}

func (d *decoder) narrow(value uint64) uint32 {
	if value > math.MaxUint32 {
		d.failed = true
	}
	return uint32(value)
}

// zigzag and unzigzag map signed integers as binary.AppendVarint does.
func zigzag(n int64) uint64   { return uint64(n<<1) ^ uint64(n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
