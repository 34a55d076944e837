package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/sentinel/commandtoken"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/transport"
)

func parseAnnounce(t *testing.T, args ...string) *announceCommand {
	t.Helper()
	parsed, err := parseArgs(append([]string{"announce"}, args...)...)
	daemon.Require(t, err)
	return &parsed.Announce
}

func TestBadSidecarFlagsNameTheirCause(t *testing.T) {
	t.Setenv("MUSTER_ZOOKEEPER", "127.0.0.1:1")
	for flag, cause := range map[string]string{
		"--target=localhost:8719":    "is not an address such as",
		"--target=127.0.0.1":         "is not an address such as",
		"--target=127.0.0.1:0":       "unspecified",
		"--app= ":                    "app is blank",
		"--zookeeper= ":              "--zookeeper is missing",
		"--appname=Muster":           "lower-case",
		"--check-interval=0s":        "--check-interval",
		"--zookeeper-ca=missing.pem": "missing.pem",
	} {
		if _, err := parseAnnounce(t, "--app=shop", "--target=127.0.0.1:2", flag).sidecar(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", flag, err, cause)
		}
	}
}

// A commandPort is a fake service that cycles through its answers.
type commandPort struct {
	answers atomic.Pointer[[]string]
	calls   atomic.Int64
}

const hangUp = ""

func (p *commandPort) answer(answers ...string) { p.answers.Store(&answers) }

func (p *commandPort) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	answers := *p.answers.Load()
	answer := answers[int(p.calls.Add(1))%len(answers)]
	switch answer {
	case hangUp:
		panic(http.ErrAbortHandler)
	case commandtoken.Refusal:
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, answer)
}

func (p *commandPort) awaitCalls(t *testing.T, count int64) {
	t.Helper()
	enough := p.calls.Load() + count
	eventually(t, func() error {
		if calls := p.calls.Load(); calls < enough {
			return fmt.Errorf("there were %d calls of %d", calls, enough)
		}
		return nil
	})
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	daemon.Require(t, daemon.Poll(t.Context(), time.Minute, check))
}

func TestTheSidecarHoldsTheItemWhileTheCommandPortAnswers(t *testing.T) {
	config := zookeeper.Config{
		Servers: zkserver.Addrs(t), Root: strings.ToLower(rand.Text()), Digest: "muster:1", ServiceDigest: "service:2", OpenDirs: []string{transport.ItemsDir},
	}
	node, err := zookeeper.Open(config, zap.NewNop())
	daemon.Require(t, err)
	defer node.Close()
	session, wire, port := clustertest.Session(t, node), link.New(t, config.Servers[0]), &commandPort{}
	port.answer("<html>")
	service := httptest.NewServer(port)
	defer service.Close()
	address := service.Listener.Addr().String()

	command := parseAnnounce(t, "--app=a/b", "--app-type=1", "--hostname=h", "--target="+address, "--check-interval=100ms",
		"--zookeeper="+wire.Addr(), "--appname="+config.Root, "--zookeeper-digest=service:2", "--session-timeout=6s", "--log-level=error")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := command.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	awaitItem := func(version string) cluster.Entry {
		t.Helper()
		data := fmt.Sprintf(`{"app":"a/b","appType":1,"ip":"127.0.0.1","port":%s,"hostname":"h","version":%q}`, strings.TrimPrefix(address, "127.0.0.1:"), version)
		return clustertest.Await(t, session.Watch(t.Context(), transport.ItemsDir), func(items []cluster.Entry) bool {
			return len(items) == 1 && items[0].Name == "a%2Fb@"+address && items[0].Ephemeral && string(items[0].Data) == data
		})[0]
	}
	awaitNone := func() {
		t.Helper()
		clustertest.AwaitState(t, session.Watch(t.Context(), transport.ItemsDir))
	}

	t.Log("another program has the port, and then the service")
	port.awaitCalls(t, 5)
	clustertest.WantNames(t, session, transport.ItemsDir)
	port.answer("1.8.9")
	first := awaitItem("1.8.9")

	t.Log("it is busy")
	port.answer(hangUp, hangUp, "1.8.9")
	port.awaitCalls(t, 10)
	if now := awaitItem("1.8.9"); !now.Created.Equal(first.Created) {
		t.Error("the item was withdrawn")
	}

	t.Log("it goes, comes back, and is changed between two calls")
	port.answer(hangUp)
	awaitNone()
	port.answer(commandtoken.Refusal)
	awaitItem("unknown")
	port.answer("1.8.10")
	awaitItem("1.8.10")

	t.Log("it goes during an outage of ZooKeeper that a session would survive")
	wire.Cut()
	port.answer(hangUp)
	port.awaitCalls(t, missesToWithdraw+2)
	wire.Heal()
	awaitNone()

	t.Log("the sidecar stops")
	port.answer("1.8.9")
	awaitItem("1.8.9")
	stop()
	running.Wait()
	clustertest.WantNames(t, session, transport.ItemsDir)
}
