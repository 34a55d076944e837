package wallclock

import (
	"fmt"
	"testing"
	"time"
)

func TestOnlyWhatMostServicesHaveReachedIsConfirmed(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for _, c := range []struct {
		name string
		// All are distances from the true time.
		node, confirmed time.Duration
		services        []time.Duration
		wrong           bool
	}{
		{"all agree", 0, 0, []time.Duration{0, 0}, false},
		{"one service is ahead", 0, 0, []time.Duration{week, 0, 0}, false},
		{"one service is behind", 0, 0, []time.Duration{-week, 0, 0}, false},
		{"the node is ahead", week, 0, []time.Duration{0}, true},
		{"the first service shares the node's clock", week, 0, []time.Duration{week, 0, 0}, true},
		{"half of them do", week, 0, []time.Duration{week, 0}, false},
		{"the node is behind", -week, -week, []time.Duration{0}, true},
	} {
		start, running := time.Unix(1e9, 0), time.Duration(0)
		judge := Of(func() time.Time { return start.Add(running + c.node) }, func() time.Duration { return running })
		for ; running < time.Minute; running += 5 * time.Second {
			for i, ahead := range c.services {
				judge.Observe(fmt.Sprint(i), Reading{Time: start.Add(running + ahead), Placed: true})
			}
		}
		if v := judge.Now(); v.Confirmed.Sub(start.Add(running)) != c.confirmed || v.Wrong() != c.wrong {
			t.Errorf("%s: at %s the verdict is %+v", c.name, start.Add(running), v)
		}
	}
}

// BenchmarkObserve is what each pull pays, on a worker with 5,000 machines that are pulled every 5 s.
func BenchmarkObserve(b *testing.B) {
	start, running, services := time.Unix(1e9, 0), time.Duration(0), make([]string, 5000)
	for i := range services {
		services[i] = fmt.Sprint("shop@127.0.0.1:", i)
	}
	judge := Of(func() time.Time { return start.Add(running) }, func() time.Duration { return running })
	for i := 0; b.Loop(); i++ {
		running += time.Millisecond
		judge.Observe(services[i%len(services)], Reading{Time: start.Add(running + time.Duration(i%997)*time.Millisecond), Placed: true})
	}
}
