package metric

import (
	"encoding/binary"
	"math"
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
