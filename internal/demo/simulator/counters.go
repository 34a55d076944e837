package simulator

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

type counterNode struct {
	Resource           string `json:"resource"`
	Timestamp          int64  `json:"timestamp"`
	PassQPS            int64  `json:"passQps"`
	BlockQPS           int64  `json:"blockQps"`
	ExceptionQPS       int64  `json:"exceptionQps"`
	OneMinutePass      int64  `json:"oneMinutePass"`
	OneMinuteBlock     int64  `json:"oneMinuteBlock"`
	OneMinuteException int64  `json:"oneMinuteException"`
}

// Counters returns the reply to clusterNode. It counts calls, or the log's own traffic if calls is nil. All calls of a
// second happen at its start. As in Sentinel, the rates in the first half of a second also include the second before.
func (l *Log) Counters(calls Traffic, now time.Time) []byte {
	first := now.Unix() - 59
	if calls == nil {
		l.change(func() { calls, first = l.traffic, max(first, l.oldest) })
	}
	byName := map[string]counterNode{}
	for second := first; second <= now.Unix(); second++ {
		for _, line := range calls(second) {
			if line.Resource == "__total_inbound_traffic__" {
				continue
			}
			n := byName[line.Resource]
			n.Resource, n.Timestamp = line.Resource, now.UnixMilli()
			n.OneMinutePass, n.OneMinuteBlock, n.OneMinuteException = n.OneMinutePass+line.Pass, n.OneMinuteBlock+line.Block, n.OneMinuteException+line.Exception
			if second >= now.Add(-time.Second/2).Unix() {
				n.PassQPS, n.BlockQPS, n.ExceptionQPS = n.PassQPS+line.Pass, n.BlockQPS+line.Block, n.ExceptionQPS+line.Exception
			}
			byName[line.Resource] = n
		}
	}
	reply, _ := json.Marshal(slices.AppendSeq([]counterNode{}, maps.Values(byName))) // numbers and text cannot fail
	return reply
}

// FirstSecond returns the first indexed second with lines from the given one on, or the present if there is none.
func (l *Log) FirstSecond(from int64, now time.Time) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	second := max(from, l.oldest)
	for second < now.Unix() && (l.unindexed[second] || len(l.traffic(second)) == 0) {
		second++
	}
	return second
}
