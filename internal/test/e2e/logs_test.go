package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

var shopJar = sync.OnceValues(func() (javaservice.Jar, error) {
	return javaservice.Build(context.Background())
})

// startShop runs the Java example with its files in dir.
func (s *site) startShop(dir, app string, properties ...string) *javaservice.Service {
	s.t.Helper()
	jar, err := shopJar()
	daemon.Require(s.t, err)
	shop, err := jar.Start(dir, app, append(properties, "csp.sentinel.dashboard.server="+s.Addr)...)
	daemon.Require(s.t, err)
	s.t.Cleanup(shop.Kill)
	return shop
}

// awaitCoverage waits until the range has the state, and lacks something for each of the causes.
func (s *site) awaitCoverage(app string, r oracle.Range, state string, causes ...string) {
	s.t.Helper()
	s.eventually(func() error {
		coverage, err := s.Coverage(s.ctx, app, r)
		lacks := func(cause string) bool {
			return !slices.ContainsFunc(coverage.Missing, func(m muster.Missing) bool { return m.Cause == cause })
		}
		if err == nil && (coverage.State != state || slices.ContainsFunc(causes, lacks)) {
			err = fmt.Errorf("the coverage of %s is %+v, want it %s for the causes %q", app, coverage, state, causes)
		}
		return err
	})
}

func nextSeconds(count int64) oracle.Range {
	now := time.Now().Unix()
	return oracle.Range{First: now + 1, Last: now + count}
}

func TestARealServiceThatWritesNoMetricLogIsIncomplete(t *testing.T) {
	s := serve(t)
	blocked := filepath.Join(t.TempDir(), "a file")
	s.must(os.WriteFile(blocked, nil, 0o600))
	s.startShop(t.TempDir(), "no-flush", "csp.sentinel.metric.flush.interval=0")
	s.startShop(t.TempDir(), "no-folder", "csp.sentinel.log.dir="+filepath.Join(blocked, "logs"))
	for _, app := range []string{"no-flush", "no-folder"} {
		target := s.awaitTarget(app, failing("no_metric_log", "counts calls"))
		if !strings.Contains(target.Fix, "flush.interval") || !strings.Contains(target.Fix, "log.dir") {
			t.Errorf("the fix is %q", target.Fix)
		}
		points, err := s.Points(s.ctx, app, oracle.Range{First: target.Since.Unix(), Last: time.Now().Unix() - 10})
		s.must(err)
		if slices.ContainsFunc(points, func(p oracle.Point) bool { return p.State != "incomplete" }) {
			t.Errorf("%s has the points %+v", app, points)
		}
		s.awaitCoverage(app, oracle.Range{First: target.Since.Unix(), Last: target.Since.Unix()}, "incomplete", "no_metric_log")
	}
}

// loggedBy returns the lines of each of the files in a log directory, oldest first.
func loggedBy(t *testing.T, dir string, r oracle.Range) (byFile []oracle.Samples) {
	files, _ := filepath.Glob(filepath.Join(dir, "*-metrics.log*"))
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, ".idx") }) {
		alone := t.TempDir()
		err := os.Link(file, filepath.Join(alone, filepath.Base(file)))
		samples, readErr := oracle.OfLogs(r, alone)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		byFile = append(byFile, samples)
	}
	return byFile
}

func TestTwoRealProcessesOnOneLogAreCountedOnceAndIncomplete(t *testing.T) {
	s := serve(t)
	dir := t.TempDir()
	elder := s.startShop(dir, "shop")
	s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" })
	began := time.Now().Unix()
	younger := s.startShop(dir, "shop")
	if target := s.awaitTarget("shop", failing("shared_log", "same lines")); int(target.Port) != younger.Port || !strings.Contains(target.Fix, "log.use.pid=true") {
		t.Errorf("got %+v", target)
	}
	both := nextSeconds(5)
	s.awaitCoverage("shop", both, "incomplete", "shared_log")
	s.eventually(func() error {
		if _, err := elder.Served(both); err != nil {
			return err
		}
		r := oracle.Range{First: began, Last: both.Last}
		return s.Holds(s.ctx, "shop", r, loggedBy(t, elder.LogDir, r)[0])
	})
}

func TestEqualCallsOfTwoRealProcessesWithTheirOwnLogsAreBothCounted(t *testing.T) {
	s := serve(t)
	shops := []*javaservice.Service{s.startShop(t.TempDir(), "shop", "shop.quiet=true"), s.startShop(t.TempDir(), "shop", "shop.quiet=true")}
	for _, shop := range shops {
		s.must(shop.Call("warm-up")) // which opens the command port
	}
	for _, shop := range shops {
		s.awaitTarget("shop", func(t muster.Target) bool { return int(t.Port) == shop.Port && t.State == "ok" })
	}
	calls := nextSeconds(12)
	for second := calls.First; second <= calls.Last+3; second++ {
		time.Sleep(time.Until(time.Unix(second, int64(200*time.Millisecond))))
		s.must(errors.Join(shops[0].Call("probe"), shops[1].Call("probe")))
	}
	logged, err := oracle.OfLogs(calls, shops[0].LogDir, shops[1].LogDir)
	s.must(err)
	s.eventually(func() error { return s.Holds(s.ctx, "shop", calls, logged) })
	if gaps := s.gaps("shop"); len(gaps) > 0 {
		t.Errorf("there are the gaps %+v", gaps)
	}
}

// callSeven starts a service that makes seven calls as its metric writer starts, and no more.
// It returns them as they are logged, and a range that holds them.
func (s *site) callSeven(dir, app string, properties ...string) (logged oracle.Samples, r oracle.Range) {
	s.t.Helper()
	r = nextSeconds(3600)
	time.Sleep(time.Until(time.Unix(r.First, 0)))
	shop := s.startShop(dir, app, append(properties, "shop.quiet=true")...)
	for range 7 {
		s.must(shop.Call("seven"))
	}
	s.eventually(func() (err error) {
		logged, err = oracle.OfLogs(r, shop.LogDir)
		var total oracle.Sum
		for _, sum := range logged {
			total = total.Plus(sum)
		}
		if total.Pass != 7 {
			return errors.Join(fmt.Errorf("%d calls are logged", total.Pass), err)
		}
		return nil
	})
	r.Last = time.Now().Unix()
	return logged, r
}

func TestARealFirstSecondIsUnknownWithoutLookingLikeAnOutage(t *testing.T) {
	s := serve(t)
	logged, r := s.callSeven(t.TempDir(), "shop")
	s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" })
	later := nextSeconds(15)
	later.First = later.Last
	s.awaitCoverage("shop", later, "complete")

	points, err := s.Points(s.ctx, "shop", oracle.Range{First: r.First, Last: later.Last})
	s.must(err)
	_, err = logged.CheckComplete(points)
	s.must(err)
	coverage, err := s.Coverage(s.ctx, "shop", oracle.Range{First: r.First, Last: later.Last})
	s.must(err)
	target := s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" })
	if coverage.State == "incomplete" || coverage.Collected != 1 || len(target.Warnings) > 0 || len(s.gaps("shop")) > 0 {
		t.Errorf("the start shows as %+v, %+v and the gaps %+v", coverage, target, s.gaps("shop"))
	}
}

func TestARealFirstSecondIsReadThroughTheLogOfTheProcessBefore(t *testing.T) {
	s, dir := serve(t, "--backfill=20s"), t.TempDir()
	before := s.startShop(dir, "shop", "csp.sentinel.heartbeat.api.path=/unheard")
	s.eventually(func() error { _, err := before.Served(oracle.Range{Last: time.Now().Unix() - 3}); return err })
	time.Sleep(2 * time.Second)
	before.Kill()
	time.Sleep(20 * time.Second)
	logged, r := s.callSeven(dir, "shop")
	s.eventually(func() error { return s.Holds(s.ctx, "shop", r, logged) })
}
