package zookeeper

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// A short session is for tests that wait until it expires; a long one outlives any test.
const (
	shortSession = 4 * time.Second
	longSession  = 40 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q and no password", err, want)
	}
}

// newTree returns the settings for an installation that nobody has used.
func newTree(servers ...string) Config {
	return Config{Servers: servers, Root: "test-" + rand.Text(), SessionTimeout: longSession}
}

func open(t *testing.T, cfg Config) *Coordinator {
	t.Helper()
	c, err := Open(cfg, zap.NewNop())
	must(t, err)
	t.Cleanup(func() { clustertest.Close(t, c) })
	return c
}

func connect(t *testing.T, cfg Config) cluster.Session {
	t.Helper()
	return clustertest.Session(t, open(t, cfg))
}

func openLinked(t *testing.T, cfg Config) (*Coordinator, *link.Link) {
	t.Helper()
	l := link.New(t, cfg.Servers[0])
	cfg.Servers = []string{l.Addr()}
	return open(t, cfg), l
}

// connectRaw returns a client that is not ours.
func connectRaw(t *testing.T, servers []string) *zk.Conn {
	t.Helper()
	conn, events, err := zk.Connect(servers, longSession, zk.WithLogger(debugLogger{zap.NewNop().Sugar()}))
	must(t, err)
	t.Cleanup(func() {
		conn.Close()
		clustertest.AwaitClosed(t, events)
	})
	return conn
}

// onOneServer runs subtests that can share a server.
func onOneServer(t *testing.T, tests map[string]func(*testing.T, Config)) {
	servers := zkserver.Addrs(t)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(t, newTree(servers...)) })
	}
}

func TestContract(t *testing.T) {
	servers := zkserver.Addrs(t)
	clustertest.Run(t, func(t *testing.T) func() clustertest.Client {
		cfg := newTree(servers...)
		if strings.HasSuffix(t.Name(), "SessionLoss") {
			cfg.SessionTimeout = shortSession
		}
		return func() clustertest.Client {
			c, l := openLinked(t, cfg)
			return clustertest.Client{Coordinator: c, Isolate: l.Blackhole, Heal: l.Heal}
		}
	})
}

func TestOpenRefusesBadSettings(t *testing.T) {
	check := func(want string, change func(*Config)) {
		t.Helper()
		cfg := newTree("127.0.0.1:1")
		change(&cfg)
		_, err := Open(cfg, zap.NewNop())
		wantText(t, err, want)
	}
	check("no servers", func(c *Config) { c.Servers = nil })
	check("not host:port", func(c *Config) { c.Servers = []string{"127.0.0.1:1/chroot"} })
	check("not host:port", func(c *Config) { c.Servers = []string{"me:hunter2@127.0.0.1:1"} })
	check("installation name", func(c *Config) { c.Root = "" })
	check("installation name", func(c *Config) { c.Root = "a/b" })
	check("reserves", func(c *Config) { c.Root = "zookeeper" })
	check("session time-out", func(c *Config) { c.SessionTimeout = -time.Second })
	check("user:password", func(c *Config) { c.Digest = "hunter2" })
	check("user:password", func(c *Config) { c.Digest, c.ServiceDigest = "a:b", "hunter2" })
	check("set both", func(c *Config) { c.ServiceDigest = "service:hunter2" })
	check("invalid path", func(c *Config) { c.Digest, c.OpenDirs = "a:b", []string{"items"} })
}

func TestLinksNothingOfTheServer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}").Output()
	must(t, err)
	const module = "github.com/muster-metrics/muster/"
	for dep := range strings.FieldsSeq(string(out)) {
		allowed := false
		for _, prefix := range []string{module + "cluster", module + "internal/util/sleep", "github.com/go-zookeeper/zk", "go.uber.org/", "golang.org/x/sync/"} {
			allowed = allowed || strings.HasPrefix(dep, prefix)
		}
		if !allowed {
			t.Errorf("services that import this package would link %s", dep)
		}
	}
}
