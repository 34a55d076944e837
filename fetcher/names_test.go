package fetcher

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/registry"
)

// worldCap is the cap on an app's names in a world.
const worldCap = 100

// junk logs perSecond new names in every second. Each gets that many calls a second, for that many seconds.
func junk(perSecond int, calls, seconds int64) simulator.Traffic {
	return func(second int64) (lines []simulator.Line) {
		for born := second - seconds + 1; born <= second; born++ {
			for i := range perSecond {
				lines = append(lines, simulator.Line{Resource: fmt.Sprintf("/order/%d/%d", born, i), Pass: calls})
			}
		}
		return lines
	}
}

// calling adds calls of a resource in every nth second from now on.
func calling(resource string, calls, nth int64, traffic simulator.Traffic) simulator.Traffic {
	from := time.Now().Unix() + 5
	return func(second int64) []simulator.Line {
		if second < from || second%nth != 0 {
			return traffic(second)
		}
		return append(traffic(second), simulator.Line{Resource: resource, Pass: calls})
	}
}

// ownRows returns how many seconds of the last half minute the resource has its own row in.
func (w *world) ownRows(s *service, resource string) (count int) {
	found, _ := w.stored(s)
	for key := range found {
		if key.resource == resource && key.second >= time.Now().Unix()-30 {
			count++
		}
	}
	return count
}

func (w *world) resourceCount(s *service) int {
	m := w.worker.machines[s.Item()]
	records, err := m.dictionary.List(w.Context(), registry.Endpoint, registry.ID(m.series.App))
	w.must(err)
	return len(records)
}

func TestANameThatMattersGetsAnIdAmidJunk(t *testing.T) {
	for name, c := range map[string]struct {
		junk       simulator.Traffic
		calls, nth int64
		ruled      bool
		most       int
	}{
		"steady amid one-off names":      {junk(20, 1, 1), 1, 5, false, worldCap + 1},
		"busy amid names that recur":     {junk(3, 1, 20), 40, 1, false, 2*worldCap + 1},
		"ruled amid names that are busy": {junk(3, 100, 20), 1, 15, true, 3*worldCap + 1},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				config := w.worker.config
				config.Ruled = func(context.Context, string) ([]string, error) {
					return map[bool][]string{true: {"pay|now"}}[c.ruled], nil
				}
				w.worker = New(config)
				w.parts.Go(func() { w.worker.Run(w.Context()) })
				s := w.announce("shop", 8719, calling("pay|now", c.calls, c.nth, c.junk))
				w.run(12, s)
				if own, count := w.ownRows(s, "pay_now"), w.resourceCount(s); own == 0 || count > c.most {
					t.Errorf("it has %d rows of its own, and the app has %d names", own, count)
				}
			})
		})
	}
}

func TestAnotherWorkerLearnsTheIdOfANameThatIsRareOnItsMachines(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.worker.config
		config.Registry = registry.New(registry.Config{Documents: w.store, Remote: w.registry.Persist})
		other := New(config)
		w.parts.Go(func() { config.Registry.Run(w.Context()) })
		w.parts.Go(func() { other.Run(w.Context()) })
		flooded, quiet := w.announce("shop", 8719, calling("pay", 1, 1, junk(10, 1, 1))), w.announce("shop", 8720, calling("pay", 1, 20, junk(0, 0, 0)))
		for range 12 {
			w.run(1, flooded)
			w.pull(other, quiet)
		}
		if w.ownRows(quiet, "pay") == 0 {
			t.Error("its calls are still in the overflow row")
		}
	})
}
