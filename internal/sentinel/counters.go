package sentinel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

// CountedSeconds is how many ended seconds a process's counters hold, besides the current one.
const CountedSeconds = 59

// A Count is a number of calls.
type Count struct{ Pass, Block, Exception int64 }

// Calls are counts by resource, named as the metric log names them.
type Calls map[string]Count

// Add adds to a resource's count.
func (c Calls) Add(resource string, more Count) {
	sum := c[resource]
	c[resource] = Count{sum.Pass + more.Pass, sum.Block + more.Block, sum.Exception + more.Exception}
}

// Total returns the passed and the blocked calls of all resources.
func (c Calls) Total() (total int64) {
	for _, count := range c {
		total += count.Pass + count.Block
	}
	return total
}

// Counters are what one process has counted in memory, whatever became of its metric log.
type Counters struct {
	// Clock is the machine's time of reading. It is zero if there was no call in the last minute.
	Clock time.Time
	// Recent counts the calls of the last half to whole second.
	Recent int64
	// Earlier has the rest of the last minute's calls.
	Earlier Calls
	// Exact says that Earlier is precisely the CountedSeconds before Clock's second. Sentinel
	// counts recent calls in half seconds, so that needs a reading late in a second, or no recent call.
	Exact bool
}

// Counters reads the machine's live counters. Errors are as for Metrics.
func (c *Client) Counters(ctx context.Context, target Endpoint) (Counters, error) {
	return getNodes(ctx, c, target, "clusterNode?type=notZero", ReadCounters)
}

type counterNode struct {
	Resource                                          string
	Timestamp                                         int64
	PassQPS, BlockQPS, ExceptionQPS                   int64
	OneMinutePass, OneMinuteBlock, OneMinuteException int64
}

// ReadCounters reads the reply of the command clusterNode.
func ReadCounters(body io.Reader) (Counters, error) {
	counters, first := Counters{Earlier: Calls{}}, time.Time{}
	err := readNodes(body, func(node counterNode) error {
		if node.Timestamp <= 0 || node.Timestamp > maxClockMillis {
			return ErrNotSentinel
		}
		counters.Clock = time.UnixMilli(node.Timestamp)
		first = cmp.Or(first, counters.Clock)
		counters.Recent += node.PassQPS + node.BlockQPS
		counters.Earlier.Add(strings.ReplaceAll(node.Resource, "|", "_"), Count{
			node.OneMinutePass - node.PassQPS, node.OneMinuteBlock - node.BlockQPS, node.OneMinuteException - node.ExceptionQPS,
		})
		return nil
	})
	// Sentinel takes each node's timestamp after it reads the counts. If the timestamp is just past a half or whole
	// second, the counts may be from before that boundary.
	into := time.Duration(first.Nanosecond())
	settled := into > 510*time.Millisecond || counters.Recent == 0 && into > 10*time.Millisecond
	counters.Exact = first.IsZero() || settled && first.Unix() == counters.Clock.Unix()
	return counters, err
}

// Calls sums the reply's lines of the seconds first to last, without the inbound total.
func (r *Reply) Calls(first, last int64) Calls {
	calls := Calls{}
	for i := range r.Lines {
		line := &r.Lines[i]
		if !line.Broken && first <= line.Second && line.Second <= last && string(line.Resource) != InboundTotal {
			// The conversion to runes replaces invalid UTF-8 as JSON decoding does, so that the names match those in
			// Counters.
			calls.Add(string([]rune(string(line.Resource))), Count{line.Values.Pass, line.Values.Block, line.Values.Exception})
		}
	}
	return calls
}

// FirstSecond reads the first second with lines from the given one on. Otherwise it is as Metrics.
func (c *Client) FirstSecond(ctx context.Context, target Endpoint, from int64) (*Reply, error) {
	return c.metrics(ctx, target, fmt.Sprintf("metric?startTime=%d&maxLines=1", from*1000))
}
