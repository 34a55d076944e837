package simulation

import (
	"context"
	"net/url"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// startWatchingLive follows the shop's newest seconds through a node. A second that claims all the machines must be
// exact, and no other may have more than was logged. Stop wants a fresh second of all the machines.
func (w *world) startWatchingLive(client muster.Client, machines int) (stop func()) {
	const resource = "GET:/a"
	ctx, cancel := context.WithCancel(w.t.Context())
	logged, newest, ended := map[int64]int64{}, int64(0), make(chan struct{})
	check := func(m api.Live) bool {
		for i, second := range m.Times {
			if _, known := logged[second]; !known {
				logged[second] = w.Logged("shop", oracle.Range{First: second, Last: second})[oracle.Key{Resource: resource, Second: second}].Pass
			}
			got, whole := int64(m.Series[0].Values["pass"][i]), m.Points[i].Collected == machines
			if got > logged[second] || whole && got != logged[second] {
				w.t.Errorf("the second %d is live with %d calls and %+v, but had %d", second, got, m.Points[i], logged[second])
			}
			if whole {
				newest = second
			}
		}
		return true
	}
	go func() {
		defer close(ended)
		for sleep.For(ctx, time.Second) {
			_ = client.Watch(ctx, url.Values{"app": {"shop"}, "resource": {resource}}, check) // faults end it
		}
	}()
	return func() {
		cancel()
		<-ended
		if age := time.Now().Unix() - newest; age > 3 {
			w.t.Errorf("the newest live second of all machines is %d s old", age)
		}
	}
}
