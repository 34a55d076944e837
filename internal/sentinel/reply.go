package sentinel

import (
	"bytes"
	"math"
	"time"
	"unicode/utf8"
)

// ReplyLineCap is where Sentinel ends a reply, in mid-second and with no marker.
const ReplyLineCap = 100_000

// A Reply is a machine's answer to a metric request.
type Reply struct {
	// Lines are the logged lines, ascending by second. A broken line without a
	// time of its own has that of its neighbour.
	Lines []Line
	// Capped says that the last second in Lines may be incomplete, and that
	// later ones were left out.
	Capped bool
	// Backwards says that time ran backwards, as it does where the log of a
	// second process begins. Lines ends there.
	Backwards bool
	// Garbled says that some names are not UTF-8, or went through another charset.
	Garbled bool
	// Clock is the machine's current Unix second, read between Sent and
	// Received, or 0 if the reply does not tell.
	Clock          int64
	Sent, Received time.Time
	// CPU and Load are gauges times 10,000, or 0 if absent.
	CPU, Load uint32

	release func()
}

// Release frees the reply's memory. Its lines may not be used afterwards. A
// second call does nothing.
func (r *Reply) Release() {
	if r.release != nil {
		r.release()
		r.release, r.Lines = nil, nil
	}
}

// ParseReply reads the body of a successful metric request. The reply aliases
// body. It returns ErrCutShort or ErrNotSentinel.
func ParseReply(body []byte) (*Reply, error) {
	reply := &Reply{}
	return reply, reply.parse(body)
}

func (r *Reply) parse(body []byte) error {
	if string(bytes.TrimSpace(body)) == "No metrics" { // up to Sentinel 1.6.0
		return nil
	}
	r.Garbled = !utf8.Valid(body)
	latest, hasTime := int64(0), false
	for raw := range bytes.Lines(body) {
		raw = trimLineEnd(raw)
		if len(raw) == 0 {
			continue
		}
		var line Line
		line.parse(raw)
		if r.takeGauge(&line) || r.Backwards {
			continue
		}
		hasTime = hasTime || line.Second > 0
		switch {
		case line.Broken && line.Second == 0 && len(r.Lines) > 0:
			line.Second = r.Lines[len(r.Lines)-1].Second // as the rest of a name with a line break
		case line.Broken:
			line.Second = max(line.Second, latest)
		case line.Second < latest:
			r.Backwards = true
			continue
		default:
			latest = line.Second
		}
		r.Lines = append(r.Lines, line)
	}
	if len(r.Lines) > 0 && !hasTime {
		return ErrNotSentinel
	}
	if len(body) > 0 && body[len(body)-1] != '\n' {
		return ErrCutShort
	}
	for i := len(r.Lines) - 2; i >= 0; i-- {
		if line, next := &r.Lines[i], r.Lines[i+1].Second; line.Broken && (line.Second == 0 || line.Second > next) {
			line.Second = next
		}
	}
	r.Capped = len(r.Lines) >= ReplyLineCap
	return nil
}

func trimLineEnd(raw []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte("\n")), []byte("\r"))
}

// takeGauge consumes the two lines that Sentinel adds to each reply. They are not from the log, and carry the current
// time whatever range was asked for.
func (r *Reply) takeGauge(line *Line) bool {
	value := uint32(min(line.Values.Pass, math.MaxUint32))
	switch string(line.Resource) {
	case "__cpu_usage__":
		r.CPU = value
	case "__system_load__":
		r.Load = value
	default:
		return false
	}
	r.Clock = line.Second
	return true
}
