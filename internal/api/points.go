package api

import "strconv"

// Points are a measure's values over time. One that is unknown is nil.
type Points []*float64

// MarshalJSON writes whole numbers, which most points are, several times faster than the standard encoder.
func (p Points) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 2+4*len(p)), '[')
	for i, value := range p {
		if i > 0 {
			text = append(text, ',')
		}
		switch {
		case value == nil:
			text = append(text, "null"...)
		case *value == float64(uint32(*value)):
			text = strconv.AppendUint(text, uint64(*value), 10)
		default:
			text = strconv.AppendFloat(text, *value, 'f', -1, 64)
		}
	}
	return append(text, ']'), nil
}
