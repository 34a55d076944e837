package metric

import (
	"math/bits"
	"slices"
)

// A packed column is a list of integers whose length the reader knows:
//
//	2 bits  the predictor
//	number  the base
//	1 bit   whether it is sparse
//	dense:  the residuals, as a Rice list
//	sparse: how many residuals are not 0, the zeros before each as a Rice list, and each less 1 as another
//
// A Rice list is a number k, and then each value's low k bits after its high ones in unary. High bits from
// riceEscape on are that many zeros and a number, so that an outlier costs little.
const (
	aboveBase     = iota // the residual is the value less the base
	aroundBase           // the same in zigzag
	afterPrevious        // the value less the one before, in zigzag; the base comes before the first
	predictors

	riceEscape = 8
)

// A histogram counts values by their length in bits.
type histogram [65]int32

// riceCost estimates the k with which the values take the fewest bits, and how many those are.
func (h *histogram) riceCost() (k, cost int) {
	longest, count := 0, 0
	for length, n := range h {
		if n > 0 {
			longest, count = length, count+int(n)
		}
	}
	median := 0
	for below := int(h[0]); 2*below < count; below += int(h[median]) {
		median++
	}
	for try := max(0, median-2); try <= min(median+1, 63); try++ {
		quarters := 4 * count * (try + 1)
		for length := try + 1; length <= longest; length++ {
			high := 4 * (riceEscape + 2*(length-try) - 3)
			if length-try <= 3 {
				high = [...]int{1: 4, 2: 9, 3: 20}[length-try]
			}
			quarters += high * int(h[length])
		}
		if cost == 0 || quarters/4 < cost {
			k, cost = try, quarters/4
		}
	}
	return k, cost
}

// cheapest estimates the cost in bits of count residuals, and says whether they are cheaper sparse.
func (h *histogram) cheapest(count int) (cost int, sparse bool) {
	_, dense := h.riceCost()
	others := count - int(h[0])
	if 2*others > count {
		return dense, false
	}
	var lessOne histogram // which makes a 1 a 0, and a 2 a 1
	copy(lessOne[:], h[1:])
	_, cost = lessOne.riceCost()
	cost += others * (1 + bits.Len(uint(count/max(others, 1))))
	return min(cost, dense), cost < dense
}

// A columnWriter has the scratch space for packing columns.
type columnWriter struct {
	bitWriter
	residuals, zeros []uint64
}

// column appends values, of which there is at least one, in the form that is estimated to be the shortest.
func (w *columnWriter) column(values []uint64) {
	least, same := values[0], true
	for _, value := range values {
		least, same = min(least, value), same && value == values[0]
	}
	predictor, base, sparse := aboveBase, least, true
	if !same {
		predictor, base, sparse = choose(values, least)
	}
	w.write(uint64(predictor), 2)
	w.number(base)
	w.residuals = slices.Grow(w.residuals[:0], len(values))[:len(values)]
	for i, value := range values {
		residual := value - base
		if predictor != aboveBase {
			residual = zigzag(int64(residual))
		}
		if w.residuals[i] = residual; predictor == afterPrevious {
			base = value
		}
	}
	if !sparse {
		w.write(0, 1)
		w.rice(w.residuals)
		return
	}
	others, next := w.residuals[:0], 0
	w.zeros = w.zeros[:0]
	for i, residual := range w.residuals {
		if residual != 0 {
			others, w.zeros, next = append(others, residual-1), append(w.zeros, uint64(i-next)), i+1
		}
	}
	w.write(1, 1)
	w.number(uint64(len(others)))
	w.rice(w.zeros)
	w.rice(others)
}

func choose(values []uint64, least uint64) (predictor int, base uint64, sparse bool) {
	var sample [31]uint64
	for i := range sample {
		sample[i] = values[i*len(values)/len(sample)]
	}
	slices.Sort(sample[:])
	var lengths [predictors]histogram
	median, previous := sample[len(sample)/2], values[0]
	for _, value := range values {
		lengths[aboveBase][bits.Len64(value-least)]++
		lengths[aroundBase][bits.Len64(zigzag(int64(value-median)))]++
		lengths[afterPrevious][bits.Len64(zigzag(int64(value-previous)))]++
		previous = value
	}
	best := -1
	for p, b := range [predictors]uint64{least, median, values[0]} {
		if cost, s := lengths[p].cheapest(len(values)); best < 0 || cost < best {
			best, predictor, base, sparse = cost, p, b, s
		}
	}
	return predictor, base, sparse
}

func (w *bitWriter) rice(values []uint64) {
	if len(values) == 0 {
		return
	}
	var lengths histogram
	for _, value := range values {
		lengths[bits.Len64(value)]++
	}
	k, _ := lengths.riceCost()
	w.number(uint64(k))
	for _, value := range values {
		switch high, low := value>>k, value&(1<<k-1); {
		case high < riceEscape && k < peekBits-riceEscape:
			w.write((low<<1|1)<<high, int(high)+1+k)
		case high < riceEscape:
			w.write(1<<high, int(high)+1)
			w.write(low, k)
		default:
			w.write(0, riceEscape)
			w.number(high - riceEscape)
			w.write(low, k)
		}
	}
}

func (r *bitReader) rice(values []uint64) {
	if len(values) == 0 {
		return
	}
	k := r.upTo(63)
	for i := range values {
		word := r.peek()
		switch high := bits.TrailingZeros64(word); {
		case high < riceEscape && k < peekBits-riceEscape:
			values[i] = uint64(high)<<k | word>>(high+1)&(1<<k-1)
			r.at += high + 1 + k
		case high < riceEscape:
			r.at += high + 1
			values[i] = uint64(high)<<k | r.read(k)
		default:
			r.at += riceEscape
			values[i] = (r.number()+riceEscape)<<k | r.read(k)
		}
	}
}

// column fills values, of which there are at most chunkSeconds.
func (r *bitReader) column(values []uint64) {
	predictor, base := r.read(2), r.number()
	if r.read(1) == 0 {
		r.rice(values)
	} else {
		r.sparse(values)
	}
	switch predictor {
	case aboveBase:
		for i := range values {
			values[i] += base
		}
	case aroundBase:
		for i, residual := range values {
			values[i] = base + uint64(unzigzag(residual))
		}
	case afterPrevious:
		for i, residual := range values {
			base += uint64(unzigzag(residual))
			values[i] = base
		}
	default:
		r.fail()
	}
}

func (r *bitReader) sparse(residuals []uint64) {
	clear(residuals)
	count := r.upTo(len(residuals))
	if count == 0 {
		return
	}
	var zeros, others [chunkSeconds]uint64
	r.rice(zeros[:count])
	r.rice(others[:count])
	for i, skipped := range zeros[:count] {
		if skipped >= uint64(len(residuals)) {
			r.fail()
			return
		}
		residuals[skipped], residuals = others[i]+1, residuals[skipped+1:]
	}
}
