package metric

import (
	"encoding/binary"
	"math/bits"
)

// A bitWriter appends bits to a slice, the lowest first.
type bitWriter struct {
	bytes   []byte
	pending uint64
	count   int // of pending bits, which is under 64
}

// write appends a value that fits in width bits, which is at most 64.
func (w *bitWriter) write(value uint64, width int) {
	w.pending |= value << (w.count & 63)
	if w.count += width; w.count >= 64 {
		w.count -= 64
		w.bytes, w.pending = binary.LittleEndian.AppendUint64(w.bytes, w.pending), value>>(width-w.count)
	}
}

// number appends an Elias gamma code that also has room for 0: the length in unary, and then all but the top bit.
func (w *bitWriter) number(value uint64) {
	length := bits.Len64(value)
	w.write(0, length)
	w.write(1, 1)
	if length > 1 {
		w.write(value&^(1<<(length-1)), length-1)
	}
}

// flush pads the last byte, and returns all bytes.
func (w *bitWriter) flush() []byte {
	for ; w.count > 0; w.count, w.pending = w.count-8, w.pending>>8 {
		w.bytes = append(w.bytes, byte(w.pending))
	}
	w.count = 0
	return w.bytes
}

// A bitReader reverses a bitWriter. Past the end it reads zeros, so callers check failed once at the end.
type bitReader struct {
	bytes []byte
	at    int // in bits
}

// peekBits is how many bits peek returns at least.
const peekBits = 57

func (r *bitReader) failed() bool { return r.at > 8*len(r.bytes) }

func (r *bitReader) fail() { r.at = 8*len(r.bytes) + 1 }

func (r *bitReader) peek() uint64 {
	if first := r.at >> 3; first+8 <= len(r.bytes) {
		return binary.LittleEndian.Uint64(r.bytes[first:]) >> (r.at & 7)
	}
	return r.peekAtEnd()
}

func (r *bitReader) peekAtEnd() uint64 {
	var last [8]byte
	copy(last[:], r.bytes[min(r.at>>3, len(r.bytes)):])
	return binary.LittleEndian.Uint64(last[:]) >> (r.at & 7)
}

func (r *bitReader) read(width int) uint64 {
	if width > peekBits {
		return r.read(32) | r.read(width-32)<<32
	}
	value := r.peek() & (1<<width - 1)
	r.at += width
	return value
}

func (r *bitReader) number() uint64 {
	length := 0
	for ; r.read(1) == 0; length++ {
		if length == 64 {
			r.fail()
			return 0
		}
	}
	if length == 0 {
		return 0
	}
	return 1<<(length-1) | r.read(length-1)
}

// upTo reads a number, and fails if it is over the limit.
func (r *bitReader) upTo(limit int) int {
	value := r.number()
	if value > uint64(limit) {
		r.fail()
		return 0
	}
	return int(value)
}
