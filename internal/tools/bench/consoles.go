package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

// These are as in console/ui.
const (
	pageTick          = 5 * time.Second
	trendInterval     = 3 * pageTick
	slowRequestFactor = 8
	pageRange         = 15 * time.Minute
	// sparklinesInView is for a window 1080 pixels high.
	sparklinesInView   = 22
	browserConnections = 6
)

type consoles struct {
	Machines int           `default:"10000"`
	Consoles int           `default:"10"`
	Cluster  bool          `help:"Three nodes on ZooKeeper and a search server, with the consoles spread over them."`
	For      time.Duration `default:"1m" help:"For each page, and for none."`
}

// A poll is a request that a page repeats.
type poll struct {
	route string
	every time.Duration
	query func(now time.Time) string
}

func fixed(query string) func(time.Time) string { return func(time.Time) string { return query } }

func rangeTo(to time.Time) string {
	return "from=" + to.Add(-pageRange).UTC().Format(time.RFC3339) + "&to=" + to.UTC().Format(time.RFC3339)
}

var (
	sessionPoll = poll{"session", time.Minute, fixed("")}
	firingPoll  = poll{"alerts/incidents", pageTick, fixed("open=true")}
)

func (c *consoles) fleetPage() []poll {
	polls := []poll{
		sessionPoll, firingPoll,
		{"targets/apps", pageTick, fixed("shared=true")},
		{"apps", pageTick, func(now time.Time) string { return rangeTo(now.Truncate(pageTick)) + "&limit=10000&shared=true" }},
	}
	for i := 0; i < min(c.Machines, sparklinesInView*machinesPerApp); i += machinesPerApp {
		polls = append(polls, poll{"series", trendInterval, func(now time.Time) string {
			return rangeTo(now.Truncate(pageTick)) + "&app=" + appOf(i) + "&resource=&points=60&measures=pass,peak_pass,peak_block&shared=true"
		}})
	}
	return polls
}

func resourcesPage() []poll {
	return []poll{
		sessionPoll, firingPoll,
		{"resources", pageTick, func(now time.Time) string {
			return rangeTo(now.Truncate(pageTick)) + "&app=&machine=&q=&limit=10000&shared=true"
		}},
	}
}

func machinesPage() []poll {
	return []poll{
		sessionPoll,
		{"targets", pageTick, fixed("trouble=false&sort=health&order=desc&limit=100&shared=true")},
		{"departures", 3 * pageTick, fixed("shared=true")},
	}
}

func (c *consoles) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	traffic := shape.traffic(c.Machines)
	if c.Cluster {
		return runCluster(ctx, binary, dir, traffic, func(r *rig.Rig) error {
			var nodes []*muster.Node
			for _, node := range r.Nodes {
				nodes = append(nodes, node.Node)
			}
			return c.compare(ctx, nodes, r.ZooKeeper.Servers[0].Received)
		})
	}
	return withSite(ctx, binary, dir, traffic, 10*time.Second, func(s *site, beat func()) error {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		return c.compare(ctx, []*muster.Node{s.Node}, nil)
	})
}

// compare measures the nodes with no console open, and then with each page. zooKeeperRequests may be nil.
func (c *consoles) compare(ctx context.Context, nodes []*muster.Node, zooKeeperRequests func() (int64, error)) error {
	var pids []int
	for _, node := range nodes {
		pids = append(pids, node.Pid())
	}
	var unwatched cost
	for _, page := range []struct {
		name  string
		polls []poll
	}{{"No page", nil}, {"Machines page", machinesPage()}, {"Fleet page", c.fleetPage()}, {"Fleet's resources", resourcesPage()}} {
		if err := resetPeakMemory(pids); err != nil {
			return err
		}
		answers, closeAll := c.open(ctx, nodes, page.polls)
		used, requestRate, err := c.measureOpen(ctx, pids, zooKeeperRequests)
		if err = errors.Join(err, closeAll()); err != nil {
			return err
		}
		if page.polls == nil {
			unwatched = used
		}
		report(page.name+": CPU and peak memory of the nodes", "%.3f cores (%+.3f), %.0f MB", used.allCores(), used.allCores()-unwatched.allCores(), used.megabytes)
		if zooKeeperRequests != nil {
			report(page.name+": ZooKeeper requests", "%.0f a second", requestRate)
		}
		answers.report(page.name)
	}
	return nil
}

func resetPeakMemory(pids []int) (err error) {
	for _, pid := range pids {
		err = errors.Join(err, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0o600))
	}
	return err
}

// measureOpen waits until all consoles are open. It then returns the processes' cost, and the counter's growth a second.
func (c *consoles) measureOpen(ctx context.Context, pids []int, counter func() (int64, error)) (cost, float64, error) {
	if counter == nil {
		counter = func() (int64, error) { return 0, nil }
	}
	if err := daemon.Pause(ctx, trendInterval); err != nil {
		return cost{}, 0, err
	}
	began := time.Now()
	before, beforeErr := counter()
	used, err := measure(ctx, nil, c.For, pids...)
	after, afterErr := counter()
	return used, float64(after-before) / time.Since(began).Seconds(), errors.Join(beforeErr, err, afterErr)
}

// open shows a page on every console, one after another, so that each has its own phase. closeAll returns the first failure.
func (c *consoles) open(ctx context.Context, nodes []*muster.Node, polls []poll) (_ *answerLog, closeAll func() error) {
	answers := &answerLog{byRoute: map[string][]pageAnswer{}}
	showing, stop := context.WithCancel(ctx)
	var browsers errgroup.Group
	for i := range c.Consoles {
		client := nodes[i%len(nodes)].Client
		first := time.Now().Add(trendInterval * time.Duration(i) / time.Duration(c.Consoles))
		client.HTTP = &http.Client{Transport: &http.Transport{MaxConnsPerHost: browserConnections, MaxIdleConnsPerHost: browserConnections}}
		for _, p := range polls {
			browsers.Go(func() error {
				for due := first; daemon.Pause(showing, time.Until(due)) == nil; {
					began := time.Now()
					body, err := client.Get(ctx, "/api/v1/"+p.route+"?"+p.query(began))
					if err != nil {
						return err
					}
					took := time.Since(began)
					answers.add(p.route, pageAnswer{took, len(body)})
					// A page asks less often for what is slow, and only on a tick.
					due = due.Add((max(p.every, slowRequestFactor*took) + pageTick - time.Second).Truncate(pageTick))
				}
				return nil
			})
		}
	}
	return answers, func() error { stop(); return browsers.Wait() }
}

type pageAnswer struct {
	took  time.Duration
	bytes int
}

type answerLog struct {
	mu      sync.Mutex
	byRoute map[string][]pageAnswer
}

func (l *answerLog) add(route string, a pageAnswer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byRoute[route] = append(l.byRoute[route], a)
}

func (l *answerLog) report(page string) {
	for _, route := range slices.Sorted(maps.Keys(l.byRoute)) {
		var delays []time.Duration
		bytes := 0
		for _, a := range l.byRoute[route] {
			delays, bytes = append(delays, a.took.Round(time.Millisecond)), bytes+a.bytes
		}
		slices.Sort(delays)
		report(page+": "+route, "%d requests, median %v, p95 %v, %.1f kB each", len(delays), delays[len(delays)/2], delays[len(delays)*95/100], float64(bytes)/float64(len(delays))/1e3)
	}
}
