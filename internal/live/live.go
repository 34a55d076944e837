// Package live gives those who watch an app its newest seconds, before they are stored.
//
// A console node has one feed for each watched app. Every second the feed asks the
// workers, which read the machines, and passes the answer to all its watchers.
package live

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/util/latest"
)

const (
	maxWatchers = 200
	// maxMachines is for one feed.
	maxMachines = 200
)

var errStopping = errors.New("the node is stopping")

// Config is what a Hub needs.
type Config struct {
	// Targets returns an app's announced machines.
	Targets func(ctx context.Context, app string) ([]discovery.Target, error)
	// Ask asks all workers, with a deadline, and returns the answers that came in time.
	Ask func(context.Context, fetcher.LiveQuery) []fetcher.LiveReport
	// AllAnswer reports whether every node is of a release that answers Ask.
	AllAnswer func() bool
}

// A Subject is what a feed reads: an app, or one of its machines if Machine is valid.
type Subject struct {
	App     string
	Machine netip.AddrPort
}

// A Hub has one node's feeds. It is safe for concurrent use.
type Hub struct {
	config  Config
	running sync.WaitGroup
	// stopped is closed once Run's context has ended.
	stopped chan struct{}

	mu       sync.Mutex
	feeds    map[Subject]*feed
	watchers int
}

// A watcher that is slow misses messages, and loses nothing by that unless it misses fetcher.LiveSeconds of them.
type watcher struct {
	resources []string
	messages  latest.Value[api.Live]
}

// New returns a hub, which does nothing until someone watches.
func New(config Config) *Hub {
	return &Hub{config: config, stopped: make(chan struct{}), feeds: map[Subject]*feed{}}
}

// Run waits until ctx ends, and then ends every Watch.
func (h *Hub) Run(ctx context.Context) {
	<-ctx.Done()
	h.mu.Lock()
	close(h.stopped)
	for _, f := range h.feeds {
		f.stop()
	}
	h.mu.Unlock()
	h.running.Wait()
}

// Watch calls send about once a second, until that fails or ctx ends. If the node has no room or stops, the last
// message says so. The resource "" is the sum of all.
func (h *Hub) Watch(ctx context.Context, subject Subject, resources []string, send func(api.Live) error) error {
	w := &watcher{resources, latest.New[api.Live]()}
	if err := h.join(ctx, subject, w); err != nil {
		return send(unavailable(err.Error()))
	}
	defer h.leave(subject, w)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-h.stopped:
			return send(unavailable(errStopping.Error()))
		case message := <-w.messages:
			if err := send(message); err != nil {
				return err
			}
		}
	}
}

func (h *Hub) join(ctx context.Context, subject Subject, w *watcher) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	select {
	case <-h.stopped:
		return errStopping
	default:
	}
	if h.watchers == maxWatchers {
		return fmt.Errorf("%d pages and commands are watching on this node already", maxWatchers)
	}
	f := h.feeds[subject]
	if f == nil {
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		f = &feed{hub: h, subject: subject, stop: stop, watchers: map[*watcher]bool{}}
		h.feeds[subject] = f
		h.running.Go(func() { f.run(ctx) })
	}
	f.watchers[w] = true
	h.watchers++
	return nil
}

func (h *Hub) leave(subject Subject, w *watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[subject]
	delete(f.watchers, w)
	h.watchers--
	if len(f.watchers) == 0 {
		f.stop()
		delete(h.feeds, subject)
	}
}

func unavailable(reason string) api.Live {
	return api.Live{Unavailable: reason, Times: []int64{}, Points: []api.Tally{}, Series: []api.LiveSeries{}}
}
