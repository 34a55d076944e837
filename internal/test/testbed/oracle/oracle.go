// Package oracle works out what Muster must answer, from simulated traffic or
// from a real service's log files. It shares no code with Muster.
package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/demo/simulator"
)

// A Key names one resource's Unix second.
type Key struct {
	Resource string
	Second   int64
}

// A Sum is that of all lines with one key.
type Sum struct {
	Pass, Block, Success, Exception, TotalRT, Lines int64
}

// Plus returns the sum of both.
func (s Sum) Plus(o Sum) Sum {
	return Sum{s.Pass + o.Pass, s.Block + o.Block, s.Success + o.Success, s.Exception + o.Exception, s.TotalRT + o.TotalRT, s.Lines + o.Lines}
}

// Samples are all that one app logged in some range.
type Samples map[Key]Sum

// A Range is the Unix seconds First to Last, both included.
type Range struct{ First, Last int64 }

// Contains reports whether the second is in the range.
func (r Range) Contains(second int64) bool { return r.First <= second && second <= r.Last }

func (s Samples) add(second int64, line simulator.Line) {
	if line.Resource == "__total_inbound_traffic__" {
		return
	}
	key := Key{strings.ReplaceAll(line.Resource, "|", "_"), second}
	s[key] = s[key].Plus(Sum{line.Pass, line.Block, line.Success, line.Exception, line.RT * line.Success, 1})
}

// OfTraffic adds up the traffic of an app's machines.
func OfTraffic(r Range, machines ...simulator.Traffic) Samples {
	samples := Samples{}
	for _, traffic := range machines {
		for second := r.First; second <= r.Last; second++ {
			for _, line := range traffic(second) {
				samples.add(second, line)
			}
		}
	}
	return samples
}

// OfLogs adds up the metric logs that Sentinel wrote in the directories. It
// skips the pieces of a line whose name holds a line break.
func OfLogs(r Range, dirs ...string) (Samples, error) {
	samples := Samples{}
	for _, dir := range dirs {
		files, err := filepath.Glob(filepath.Join(dir, "*-metrics.log*"))
		if err != nil {
			return nil, err
		}
		for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, ".idx") }) {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			for line := range strings.Lines(string(text)) {
				if second, parsed, ok := parseLogLine(line); ok && r.Contains(second) {
					samples.add(second, parsed)
				}
			}
		}
	}
	return samples, nil
}

// OfFinishedLog is OfLogs for one directory. It fails until that has a second
// after the range, since only then is the range whole.
func OfFinishedLog(r Range, dir string) (Samples, error) {
	samples, err := OfLogs(Range{r.First, math.MaxInt64}, dir)
	if all := len(samples); err == nil && len(samples.Without(Range{r.Last + 1, math.MaxInt64})) == all {
		err = fmt.Errorf("the log in %s ends before second %d", dir, r.Last+1)
	}
	return samples, err
}

// parseLogLine reads millis|local time|resource|pass|block|success|exception|rt|….
func parseLogLine(text string) (second int64, line simulator.Line, ok bool) {
	fields := strings.Split(strings.TrimSuffix(text, "\n"), "|")
	if len(fields) < 8 {
		return 0, line, false
	}
	ok = true
	number := func(i int) int64 {
		n, err := strconv.ParseInt(fields[i], 10, 64)
		ok = ok && err == nil
		return n
	}
	line = simulator.Line{Resource: fields[2], Pass: number(3), Block: number(4), Success: number(5), Exception: number(6), RT: number(7)}
	second = number(0) / 1000
	return second, line, ok
}

// Without deletes the samples in the ranges, and returns s.
func (s Samples) Without(ranges ...Range) Samples {
	maps.DeleteFunc(s, func(key Key, _ Sum) bool {
		return slices.ContainsFunc(ranges, func(r Range) bool { return r.Contains(key.Second) })
	})
	return s
}

// Compare returns nil if got is exactly want. Expecting nothing is an error,
// since that would prove nothing.
func Compare(want, got Samples) error {
	if len(want) == 0 {
		return fmt.Errorf("the oracle expects no sample, and got %d", len(got))
	}
	all := maps.Clone(want)
	maps.Copy(all, got)
	wrong := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(key Key) bool { return want[key] == got[key] })
	if len(wrong) == 0 {
		return nil
	}
	slices.SortFunc(wrong, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Second, b.Second), strings.Compare(a.Resource, b.Resource))
	})
	first := wrong[0]
	return fmt.Errorf("%d of %d samples differ, in the seconds %d to %d; the first is %.80q: got %+v, want %+v",
		len(wrong), len(all), first.Second, wrong[len(wrong)-1].Second, first.Resource, got[first], want[first])
}
