package sentinel

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestCountersSeparateRecentCallsFromEarlierOnes(t *testing.T) {
	got, err := newClient().Counters(t.Context(), At(serve(t, "127.0.0.1", sends(okHeader+`[
		{"resource":"a|b","timestamp":5600,"passQps":2,"blockQps":1,"exceptionQps":1,"oneMinutePass":12,"oneMinuteBlock":4,"oneMinuteException":3},
		{"resource":"a_b","timestamp":5601,"oneMinutePass":5}]`)).address))
	// The log writes both names as a_b.
	if err != nil || !maps.Equal(got.Earlier, Calls{"a_b": {15, 3, 2}}) || got.Earlier.Total() != 18 || got.Recent != 3 || got.Clock.UnixMilli() != 5601 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCountersAreExactOnlyWhenReadClearOfABoundary(t *testing.T) {
	check := func(want bool, recent int, millis ...int) {
		t.Helper()
		var nodes []string
		for _, at := range millis {
			nodes = append(nodes, fmt.Sprintf(`{"resource":"a","timestamp":%d,"passQps":%d,"oneMinutePass":9}`, at, recent))
		}
		if got, err := ReadCounters(strings.NewReader("[" + strings.Join(nodes, ",") + "]")); err != nil || got.Exact != want {
			t.Errorf("%d recent calls at %v: got %+v, %v", recent, millis, got, err)
		}
	}
	check(true, 0)
	check(true, 1, 5511, 5999)
	check(false, 1, 5510, 5600)
	check(false, 1, 5200)
	check(false, 1, 5999, 6000)
	check(true, 0, 5011)
	check(false, 0, 5010)
}

func TestOtherRepliesAreNotTakenForCounters(t *testing.T) {
	for body, want := range map[string]error{
		`[{"resource":"a"}]`: ErrNotSentinel, `[{"timestamp":1798218255937000000}]`: ErrNotSentinel, `{}`: ErrNotSentinel, `[{"timestamp":5000}`: ErrCutShort,
	} {
		if _, err := newClient().Counters(t.Context(), At(serve(t, "127.0.0.1", sends(okHeader+body)).address)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", body, err, want)
		}
	}
}

func TestALogsCallsAreSummedUnderTheNamesThatCountersHave(t *testing.T) {
	reply, err := ParseReply([]byte(logged(4, "a") + logged(5, "a") + logged(5, InboundTotal) + "5000|broken\n" + logged(6, "a") + logged(6, "\xb6\xa9") + logged(7, "a")))
	if got := reply.Calls(5, 6); err != nil || !maps.Equal(got, Calls{"a": {Pass: 2}, "\ufffd\ufffd": {Pass: 1}}) {
		t.Errorf("got %v, %v", got, err)
	}
}
