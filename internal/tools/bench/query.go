package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/tools/tool"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/store/embedded"
)

const (
	shopMachines = 200
	// The wide apps have one machine each.
	wideApps, wideResources = 100, 1000
	// liveHistory is what the machines' logs hold at the start.
	liveHistory = 6 * time.Minute
)

type query struct {
	Store   string        `enum:"embedded,elasticsearch" default:"embedded" help:"embedded or elasticsearch."`
	History int           `default:"1" help:"How many times 65 minutes of blocks and 30 days of hours the store holds."`
	For     time.Duration `default:"2m" help:"How long to ask. Whole minutes meet each phase of the roll-up job equally."`
	Heavy   time.Duration `default:"1m" help:"How long to send heavy queries afterwards."`
	Profile string        `type:"path" placeholder:"FILE" help:"Save a CPU profile, which adds to the delays."`
}

func (q *query) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) (err error) {
	open := func() (store.Store, error) {
		return embedded.Open(filepath.Join(string(dir), "data", "muster", "store"), zap.NewNop())
	}
	var flags []string
	var searchPids []int
	if q.Store == "elasticsearch" {
		var search *searchserver.Server
		if search, err = searchserver.Start(ctx, searchserver.Default(), "-Xmx2g", "-XX:TieredStopAtLevel=4"); err != nil {
			return err
		}
		defer tool.Close(&err, search.Stop)
		report("Search server", "%s", searchserver.Default())
		if !search.External {
			searchPids = append(searchPids, search.Pid())
		}
		flags, open = []string{"--elasticsearch", search.URL}, func() (store.Store, error) {
			return elastic.Open(elastic.Config{URLs: []string{search.URL}, Prefix: "muster"}, zap.NewNop())
		}
	}
	p := seededHistory{app: "shop", machines: shopMachines, end: metric.WindowAt(time.Now().Add(-liveHistory)).Floor(metric.Minute)}
	p.blocksFrom = p.end - metric.Window(q.History)*65*metric.Minute
	p.hoursFrom = p.end.Floor(metric.Hour) - metric.Window(q.History)*30*metric.Day
	seeded, err := open()
	if err != nil {
		return err
	}
	if err := errors.Join(p.seed(ctx, seeded), seeded.Close()); err != nil {
		return err
	}

	s := &site{}
	defer func() { s.machines.Close() }()
	if err := startQueriedFleet(s, p.end.Time()); err != nil {
		return err
	}
	if s.Node, err = binary.Node(string(dir), append(flags, "--backfill", time.Since(p.end.Time().Add(-time.Minute)).String())...); err != nil {
		return err
	}
	return s.run(ctx, func(beat func()) error {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		// Two firings roll the backfill up.
		if err := daemon.Pause(ctx, 2*time.Minute+20*time.Second); err != nil {
			return err
		}
		if err := errors.Join(peakMemory(s, "while catching up"), resetPeakMemory([]int{s.Pid()})); err != nil {
			return err
		}
		if err := q.measure(ctx, s, append([]int{s.Pid()}, searchPids...)); err != nil {
			return err
		}
		return errors.Join(q.overload(ctx, s), peakMemory(s, "under queries"))
	})
}

func startQueriedFleet(s *site, begin time.Time) error {
	// Each of a wide app's resources is busy once in ten seconds.
	var wide [10][]simulator.Line
	for i := range int64(wideResources) {
		line := simulator.Line{Resource: fmt.Sprintf("GET:/api/v1/tenant-%04d/orders", i), Pass: 1 + i%7, Block: i % 3, Success: 1 + i%7, RT: i % 300}
		wide[i%10] = append(wide[i%10], line)
	}
	for i := range shopMachines + wideApps {
		app, traffic := "shop", shape.Traffic(uint64(i))
		if i >= shopMachines {
			app, traffic = fmt.Sprint("wide-", i-shopMachines), func(second int64) []simulator.Line { return wide[(second+int64(i))%10] }
		}
		if err := s.add(app, traffic, begin); err != nil {
			return err
		}
	}
	return nil
}

// measure asks each question in turn, one at a time. It also reports the mean CPU that each process took meanwhile.
func (q *query) measure(ctx context.Context, s *site, pids []int) (err error) {
	if q.Profile != "" {
		var profiling sync.WaitGroup
		var profileErr error
		defer func() { profiling.Wait(); err = errors.Join(err, profileErr) }()
		profiling.Go(func() { profileErr = saveProfile(ctx, s.Client, q.For, q.Profile) })
	}
	delays, spent := make([][]time.Duration, len(questions)), make([]cpuMeter, len(questions))
	for end := time.Now().Add(q.For); time.Now().Before(end); {
		for i, question := range questions {
			var body []byte
			err := spent[i].measure(pids, func() (err error) {
				began := time.Now()
				body, err = s.Get(ctx, question.path)
				delays[i] = append(delays[i], time.Since(began).Round(time.Millisecond))
				return err
			})
			if err == nil {
				err = question.check(body)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", question.name, err)
			}
		}
	}
	for i, d := range delays {
		slices.Sort(d)
		report(questions[i].name, "median %v, p95 %v, of %d; CPU-ms of the node and any search server %.0f", d[len(d)/2], d[len(d)*95/100], len(d), spent[i].meanMillis())
	}
	last := oracle.Range{First: time.Now().Unix() - 200, Last: time.Now().Unix() - 20}
	return s.Holds(ctx, "shop", last, oracle.OfTraffic(last, s.traffic[:shopMachines]...))
}

// overload compares the worst lag of any machine without queries, and under heavy ones.
func (q *query) overload(ctx context.Context, s *site) error {
	if q.Heavy == 0 {
		return nil
	}
	quiet, err := s.worstLag(ctx, q.Heavy/2)
	if err != nil {
		return err
	}
	const clients = 8
	asking, stop := context.WithCancel(ctx)
	answered, failures := make([]int, clients), make([]error, clients)
	var group sync.WaitGroup
	for i := range clients {
		group.Go(func() {
			for failures[i] == nil && asking.Err() == nil {
				if _, err := s.Get(asking, heavyQuestions[i%len(heavyQuestions)]); err == nil {
					answered[i]++
				} else if asking.Err() == nil {
					failures[i] = err
				}
			}
		})
	}
	loaded, err := s.worstLag(ctx, q.Heavy)
	stop()
	group.Wait()
	report("Worst lag: no queries; 8 clients of heavy ones", "%.0f s; %.0f s (answers to each: %v)", quiet, loaded, answered)
	return errors.Join(err, errors.Join(failures...))
}

func (s *site) worstLag(ctx context.Context, span time.Duration) (worst float64, err error) {
	for end := time.Now().Add(span); err == nil && time.Now().Before(end); time.Sleep(300 * time.Millisecond) {
		var targets []muster.Target
		targets, err = s.Targets(ctx, "")
		for _, target := range targets {
			worst = max(worst, target.LagSeconds)
		}
	}
	return worst, err
}
