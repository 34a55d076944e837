// Package sentinel speaks Alibaba Sentinel's wire protocol: metric lines,
// heartbeats, and a client for the command port that dials only what it may.
package sentinel

import (
	"bytes"
	"hash/crc32"
	"math"

	"github.com/muster-metrics/muster/metric"
)

// InboundTotal is the name under which Sentinel logs the sum of inbound calls.
const InboundTotal = "__total_inbound_traffic__"

const (
	// maxDigits admits any epoch millisecond, and keeps sums far from overflow.
	maxDigits = 14
	// maxTotalRT is where a float64 stops being exact.
	maxTotalRT = 1 << 53
)

// A Line is one resource's measures in one second.
type Line struct {
	Second   int64 // Unix time on the machine's clock
	Resource []byte
	Values   metric.Values
	Class    uint8
	// Broken marks a line that did not parse. Only Raw and Second are set, and
	// Second is 0 if even that was unreadable.
	Broken bool
	Raw    []byte
}

// ParseLine reads
//
//	timestamp|resource|pass|block|success|exception|rt[|occupiedPass[|concurrency|classification]]
//
// and ignores any further fields. The result aliases raw, which has no line end.
func ParseLine(raw []byte) (line Line) {
	line.parse(raw)
	return line
}

// parse is ParseLine into a zero Line, which saves copying one.
func (l *Line) parse(raw []byte) {
	millis, rest, ok := cutNumber(raw)
	if l.Raw = raw; ok {
		l.Second = millis / 1000
	}
	l.Broken = !ok || !l.parseMeasures(rest)
}

// parseMeasures reads the rest of a line, from its resource on. It sets nothing if that is broken.
func (l *Line) parseMeasures(rest []byte) (ok bool) {
	resource, rest, named := bytes.Cut(rest, []byte("|"))
	if !named {
		return false
	}

	const required = 5
	var fields [8]int64
	for i := 0; i < required || i < len(fields) && rest != nil; i++ {
		if fields[i], rest, ok = cutNumber(rest); !ok {
			return false
		}
	}
	success, rt, class := fields[2], fields[4], fields[7]
	if float64(rt)*float64(success) > maxTotalRT {
		return false
	}
	l.Resource, l.Class = resource, uint8(min(class, math.MaxUint8))
	l.Values = metric.Values{
		Pass: fields[0], Block: fields[1], Success: success, Exception: fields[3], TotalRT: rt * success,
		OccupiedPass: fields[5], Concurrency: fields[6], Lines: 1,
	}
	return true
}

// cutNumber reads a field of digits. Rest is nil after the last field.
func cutNumber(src []byte) (number int64, rest []byte, ok bool) {
	for i, c := range src {
		if c == '|' {
			return number, src[i+1:], i > 0
		}
		if c < '0' || c > '9' || i == maxDigits {
			return 0, nil, false
		}
		number = number*10 + int64(c-'0')
	}
	return number, nil, len(src) > 0
}

// AnchorOf returns the digest by which a later reply shows that it has the same lines.
func AnchorOf(lines []Line) metric.Anchor {
	anchor := metric.Anchor{Lines: uint32(len(lines))}
	for i := range lines {
		anchor.Digest = crc32.Update(anchor.Digest, castagnoli, lines[i].Raw)
	}
	return anchor
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)
