package console

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
)

// A targetOrder sorts machines by a number or by a text.
type targetOrder struct {
	number func(*targetReading, *targetRow) float64
	text   func(*targetRow) string
}

// targetOrders go by the parameter sort.
var targetOrders = map[string]targetOrder{
	"":        {text: func(row *targetRow) string { return row.App + "\x00" + addressKey(row) }},
	"app":     {},
	"name":    {text: nameKey},
	"address": {text: addressKey},
	"worker":  {text: func(row *targetRow) string { return naturalKey(row.worker) }},
	"version": {text: func(row *targetRow) string { return naturalKey(row.Version) }},
	"health":  {number: func(r *targetReading, row *targetRow) float64 { return float64(r.severity(row)) }},
	"skew":    {number: func(_ *targetReading, row *targetRow) float64 { return math.Abs(tenths(row.diagnosis.Skew)) }},
	"heartbeat": {number: func(_ *targetReading, row *targetRow) float64 {
		if row.announcing {
			return 0
		}
		return 1
	}},
	// It is the end of what is stored that counts, since a lag would grow between two pages.
	"lag": {number: func(_ *targetReading, row *targetRow) float64 {
		if !row.diagnosis.Collecting {
			return -math.MaxFloat64
		}
		return -float64(row.diagnosis.Through.Unix())
	}},
}

func (o targetOrder) rank(r *targetReading, row *targetRow) rank {
	var number float64
	var text string
	if o.number != nil {
		number = o.number(r, row)
	} else if o.text != nil {
		text = o.text(row)
	}
	return rankOf(number, 0, text, row.place())
}

// place is the same for no two machines, and sorts them by app and host name.
func (row *targetRow) place() string {
	return naturalKey(row.App) + "\x00" + nameKey(row) + "\x00" + row.Name
}

func nameKey(row *targetRow) string {
	if row.Hostname == "" {
		return naturalKey(row.Address().String())
	}
	return naturalKey(row.Hostname)
}

// addressKey sorts as AddrPort.Compare does.
func addressKey(row *targetRow) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint16(append([]byte{byte(row.IP.BitLen())}, row.IP.AsSlice()...), row.Port))
}

// naturalKey returns a text that sorts as people expect: in any letter case, and host-2 before host-10. It puts its
// length before each number.
func naturalKey(text string) string {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	text = strings.ToLower(text)
	key := make([]byte, 0, 64)
	for i := 0; i < len(text); i++ {
		if isDigit(text[i]) && (i == 0 || !isDigit(text[i-1])) {
			length := 1
			for length < 9 && i+length < len(text) && isDigit(text[i+length]) {
				length++
			}
			key = append(key, '0'+byte(length))
		}
		key = append(key, text[i])
	}
	return string(key)
}
