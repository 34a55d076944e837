package effects

import (
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/system_metric"
	"github.com/alibaba/sentinel-golang/util"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/transport/gosentinel"
)

// calls is a batch of inbound calls: N at one instant, Times over, with EveryMs after each time.
type calls struct {
	Resource string `json:"resource"`
	N        int    `json:"n"`
	Times    int    `json:"times"`
	EveryMs  int    `json:"everyMs,omitempty"`
	// AfterMs passes before the batch, and TakeMs during each call that is let in.
	AfterMs  int    `json:"afterMs,omitempty"`
	TakeMs   int    `json:"takeMs,omitempty"`
	Origin   string `json:"origin,omitempty"`
	Entrance string `json:"entrance,omitempty"`
	Args     []any  `json:"args,omitempty"`
	Fail     bool   `json:"fail,omitempty"`
	// Hold keeps the calls running until the last batch is over.
	Hold bool `json:"hold,omitempty"`
	// Together makes the N calls take TakeMs side by side.
	Together bool `json:"together,omitempty"`
	// Load and CPU are what the service believes of its machine.
	Load float64 `json:"load,omitempty"`
	CPU  float64 `json:"cpu,omitempty"`
	// Path makes it a request to a gateway, on the route Resource. Part says where it has the Value: "ip", "host",
	// or under the name "user" in "header", "query" or "cookie".
	Path  string `json:"path,omitempty"`
	Part  string `json:"part,omitempty"`
	Value string `json:"value,omitempty"`
	// TokenServer gives the service's rules to a token server inside it first.
	TokenServer bool `json:"tokenServer,omitempty"`
}

// A service is a real Sentinel behind its command port.
type service struct {
	version string
	address netip.AddrPort
	client  *sentinel.Client
	// probe makes the calls, long after all earlier ones, and returns how many of each batch passed.
	probe          func(t *testing.T, batches []calls) []int
	hasTokenServer bool
}

func newService(t *testing.T, address netip.AddrPort) *service {
	t.Helper()
	s := &service{address: address, client: sentinel.NewClient(sentinel.Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}, 2*time.Minute)}
	daemon.Require(t, daemon.Poll(t.Context(), 2*time.Minute, func() (err error) {
		s.version, err = s.client.Version(t.Context(), sentinel.At(address))
		return err
	}))
	return s
}

// call repeats a command that failed slowly, since a command port waits only three seconds for a stalled caller.
func (s *service) call(t *testing.T, command sentinel.Command) (reply []byte, err error) {
	for range 5 {
		start := time.Now()
		reply, err = s.client.Call(t.Context(), sentinel.At(s.address), s.version, command)
		if err == nil || time.Since(start) < 2*time.Second {
			break
		}
	}
	return reply, err
}

// javaReleases has a release of Sentinel's core from each group that the table tells apart, and the release of
// the modules that it runs with. The probe's pom.xml collects them.
var javaReleases = [][2]string{
	{"1.6.3", "1.6.3"}, {"1.7.2", "1.7.2"}, {"1.8.0", "1.8.0"}, {"1.8.2", "1.8.6"},
	{"1.8.5", "1.8.6"}, {"1.8.6", "1.8.6"}, {"1.8.9", "1.8.9"}, {"1.8.10", "1.8.9"},
}

func startJava(t *testing.T, core, modules string) *service {
	t.Helper()
	jar, err := javaservice.BuildProject(t.Context(), "internal/test/effects/probe", "probe.jar")
	daemon.Require(t, err)
	target := filepath.Dir(string(jar))
	for _, folder := range []string{"core-" + core, "modules-" + modules, "libraries"} {
		jar = jar.With(javaservice.Jar(filepath.Join(target, folder, "*")))
	}
	process, err := jar.Start(t.TempDir(), "probe")
	daemon.Require(t, err)
	t.Cleanup(process.Kill)
	s := newService(t, netip.MustParseAddrPort(daemon.Addr(process.Port)))
	if s.version != core {
		t.Fatalf("it announces %s, not %s", s.version, core)
	}
	s.hasTokenServer = modules == "1.6.3" || modules == "1.8.9"
	s.probe = func(t *testing.T, batches []calls) (passed []int) {
		t.Helper()
		text, err := json.Marshal(batches)
		daemon.Require(t, err)
		reply, err := s.call(t, sentinel.Command{Name: "probe", Parameters: url.Values{"calls": {string(text)}}})
		if err != nil {
			t.Fatalf("%v\n%.3000s", err, process.Output())
		}
		daemon.Require(t, json.Unmarshal(reply, &passed))
		return passed
	}
	return s
}

// fakeClock is the clock that sentinel-golang reads. A call that must wait in a queue does not move it.
type fakeClock struct{ millis atomic.Int64 }

func (c *fakeClock) Now() time.Time            { return time.UnixMilli(c.millis.Load()) }
func (c *fakeClock) Sleep(time.Duration)       {}
func (c *fakeClock) CurrentTimeMillis() uint64 { return uint64(c.millis.Load()) }
func (c *fakeClock) CurrentTimeNano() uint64   { return uint64(c.Now().UnixNano()) }
func (c *fakeClock) advance(millis int)        { c.millis.Add(int64(millis)) }

var goClock fakeClock

// TestMain starts sentinel-golang, which a process can do only once.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "effects-")
	if err == nil {
		defer os.RemoveAll(dir)
		goClock.millis.Store(time.Now().UnixMilli())
		util.SetClock(&goClock)
		settings := config.NewDefaultConfig()
		settings.Sentinel.App.Name, settings.Sentinel.Log.Dir = "probe", dir
		settings.Sentinel.Log.Metric.FlushIntervalSec, settings.Sentinel.Stat.System = 3600, config.SystemStatConfig{}
		err = api.InitWithConfig(settings)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func startGo(t *testing.T) *service {
	t.Helper()
	daemon.Require(t, daemon.RefuseIfShort())
	link, err := gosentinel.Start(gosentinel.Config{Listen: "127.0.0.1:0"})
	daemon.Require(t, err)
	t.Cleanup(link.Close)
	s := newService(t, link.Address())
	s.probe = func(_ *testing.T, batches []calls) (passed []int) {
		goClock.millis.Store(goClock.Now().Truncate(time.Minute).Add(3 * time.Minute).UnixMilli())
		var held []*base.SentinelEntry
		for _, batch := range batches {
			passed = append(passed, callGo(batch, &held))
		}
		for _, entry := range held {
			entry.Exit()
		}
		return passed
	}
	return s
}

func callGo(c calls, held *[]*base.SentinelEntry) (passed int) {
	system_metric.SetSystemLoad(c.Load)
	goClock.advance(c.AfterMs)
	for range c.Times {
		var running []*base.SentinelEntry
		for range c.N {
			entry, blocked := api.Entry(c.Resource, api.WithTrafficType(base.Inbound), api.WithArgs(c.Args...))
			if blocked != nil {
				continue
			}
			passed++
			if c.Fail {
				api.TraceError(entry, errors.New("failed"))
			}
			switch {
			case c.Hold:
				*held = append(*held, entry)
			case c.Together:
				running = append(running, entry)
			default:
				goClock.advance(c.TakeMs)
				entry.Exit()
			}
		}
		if c.Together {
			goClock.advance(c.TakeMs)
		}
		for _, entry := range running {
			entry.Exit()
		}
		goClock.advance(c.EveryMs)
	}
	return passed
}
