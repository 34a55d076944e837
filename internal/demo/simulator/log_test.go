package simulator

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

// newLog has the lines a and b in every second from 10 on.
func newLog() *Log {
	return NewLog(func(int64) []Line { return []Line{{Resource: "a", Pass: 1}, {Resource: "b", Pass: 2, Block: 1}} }, time.Unix(10, 0))
}

// outline shows each line of a read as its second and its resource, such as "10a".
func outline(l *Log, first, last, nowMillis int64) string {
	reply, ok := l.Read(nil, first, last, time.UnixMilli(nowMillis))
	if !ok {
		return "HTTP 400"
	}
	var words []string
	for line := range strings.Lines(string(reply)) {
		fields := strings.Split(line, "|")
		words = append(words, strings.TrimSuffix(fields[0], "000")+fields[1])
	}
	return strings.Join(words, " ")
}

func TestALogIsServedAsSentinelServesIt(t *testing.T) {
	for _, c := range []struct {
		name        string
		fault       func(*Log)
		first, last int64
		want        string
	}{
		{"both ends are included", func(*Log) {}, 11, 12, "11a 11b 12a 12b"},
		{"nothing is before the start", func(*Log) {}, 0, 10, "10a 10b"},
		{"rolled lines never come back", func(l *Log) { l.Roll(12); l.Roll(11) }, 10, 12, "12a 12b"},
		{"a flush stops halfway", func(l *Log) { l.Pause(11, 1) }, 10, 12, "10a 10b 11a"},
		{"a flush goes on", func(l *Log) { l.Pause(11, 1); l.Resume() }, 11, 11, "11a 11b"},
		{"a broken line in the range", func(l *Log) { l.Break(11, 9) }, 11, 11, "HTTP 400"},
		{"a broken line just after the range", func(l *Log) { l.Break(12, 0) }, 11, 11, "HTTP 400"},
		{"a broken line further on", func(l *Log) { l.Break(12, 1) }, 11, 11, "11a 11b"},
		{"a broken line before the range", func(l *Log) { l.Break(10, 0) }, 11, 11, "11a 11b"},
		{"a broken line that is not flushed", func(l *Log) { l.Break(11, 1); l.Pause(11, 1) }, 11, 11, "11a"},
		{"a read from an unindexed second", func(l *Log) { l.Unindex(11) }, 11, 12, "12a 12b"},
		{"a read through an unindexed second", func(l *Log) { l.Unindex(11) }, 10, 11, "10a 10b 11a 11b"},
		{"a read from the older file", func(l *Log) { l.Fork(11) }, 10, 12, "10a 10b"},
		{"a read from the newer file", func(l *Log) { l.Fork(11) }, 11, 11, "11a 11b"},
	} {
		l := newLog()
		c.fault(l)
		if got := outline(l, c.first, c.last, 20_000); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestASecondAppearsAfterTheFlushDelayAndStaysIfTheClockStepsBack(t *testing.T) {
	l := newLog()
	for _, step := range []struct {
		now  int64
		want string
	}{{11_599, ""}, {11_600, "10a 10b"}, {5_000, "10a 10b"}} {
		if got := outline(l, 10, 99, step.now); got != step.want {
			t.Errorf("at %d ms: got %q, want %q", step.now, got, step.want)
		}
	}
}

func TestALineHasTheFieldsOfItsRelease(t *testing.T) {
	l := NewLog(func(int64) []Line { return []Line{{"a|b", 1, 2, 3, 4, 5, 6}} }, time.Unix(10, 0))
	for fields, want := range map[int]string{7: "10000|a_b|1|2|3|4|5\n", 8: "10000|a_b|1|2|3|4|5|0\n", 10: "10000|a_b|1|2|3|4|5|0|0|6\n"} {
		l.SetFields(fields)
		if got, _ := l.Read(nil, 10, 10, time.Unix(20, 0)); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFirstSecondSkipsIdleAndUnindexedSeconds(t *testing.T) {
	l := NewLog(Named(1, "a").When(func(second int64) bool { return second%5 == 0 }), time.Unix(10, 0))
	l.Unindex(15)
	for from, want := range map[int64]int64{0: 10, 11: 20, 21: 23} {
		if got := l.FirstSecond(from, time.Unix(23, 0)); got != want {
			t.Errorf("from %d: got %d, want %d", from, got, want)
		}
	}
}

func TestCountersHoldTheLastMinuteOfTheProcess(t *testing.T) {
	traffic := func(int64) []Line {
		return []Line{{Resource: "a", Pass: 1}, {Resource: "__total_inbound_traffic__", Pass: 1}}
	}
	for now, want := range map[int64]struct{ recent, minute int64 }{12_499: {2, 3}, 12_500: {1, 3}, 200_900: {1, 60}} {
		var got []counterNode
		err := json.Unmarshal(NewLog(traffic, time.Unix(10, 0)).Counters(nil, time.UnixMilli(now)), &got)
		if err != nil || len(got) != 1 || got[0] != (counterNode{Resource: "a", Timestamp: now, PassQPS: want.recent, OneMinutePass: want.minute}) {
			t.Errorf("at %d ms: got %+v, %v", now, got, err)
		}
	}
}

func TestTrafficDependsOnlyOnItsSeedAndSecond(t *testing.T) {
	for name, traffic := range map[string]func(seed uint64) Traffic{
		"Named": func(seed uint64) Traffic { return Named(seed, "a", "b") },
		"Shape": func(seed uint64) Traffic { return NewShape(2, 1).Traffic(seed) },
	} {
		one := traffic(1)
		want := one(10)
		if reflect.DeepEqual(one(11), want) || reflect.DeepEqual(traffic(2)(10), want) {
			t.Errorf("%s: another second or seed gives the same lines", name)
		}
		if !reflect.DeepEqual(one(10), want) || !reflect.DeepEqual(traffic(1)(10), want) {
			t.Errorf("%s: the same second and seed give other lines", name)
		}
	}
}
