package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// dialOnce makes one pass over the servers, in their order in cfg.
func dialOnce(t *testing.T, cfg Config, resolver *net.Resolver) error {
	t.Helper()
	d, err := newDialer(cfg, zap.NewNop())
	must(t, err)
	d.servers, d.resolver = cfg.Servers, resolver
	s, err := d.connect(clustertest.Context(t))
	if err == nil {
		s.End()
	}
	return err
}

func TestDialing(t *testing.T) {
	server := zkserver.New(t, zkserver.Options{TLS: true})
	plain, secure := server.Servers[0].Addr, server.Servers[0].TLSAddr

	t.Run("TLS", func(t *testing.T) {
		cfg := newTree(secure)
		wantText(t, dialOnce(t, cfg, nil), "takes TLS")
		cfg.TLS = &tls.Config{}
		wantText(t, dialOnce(t, cfg, nil), "certificate")
		cfg.TLS, cfg.Servers = server.ClientTLS, []string{strings.Replace(secure, "127.0.0.1", "localhost", 1)}
		s := connect(t, cfg)
		clustertest.Commit(t, s, cluster.CreateEphemeral("/item", nil))
		wantMine(t, s, "/item")
	})

	t.Run("MutePeerIsPassedOver", func(t *testing.T) {
		mute := link.New(t, plain)
		mute.Blackhole()
		cfg := newTree(mute.Addr(), plain)
		cfg.SessionTimeout = 8 * time.Second
		must(t, dialOnce(t, cfg, nil))
	})

	t.Run("NamesAreResolvedAtEachDial", func(t *testing.T) {
		var asked atomic.Int64
		noDNS := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			asked.Add(1)
			return nil, errors.New("no name server")
		}}
		d, err := newDialer(newTree("gone.invalid", plain), zap.NewNop())
		must(t, err)
		d.servers, d.resolver = []string{"gone.invalid:2181", plain}, noDNS
		for range 2 {
			s, err := d.connect(t.Context())
			must(t, err)
			s.End()
			if asked.Swap(0) == 0 {
				t.Error("the name was not looked up")
			}
		}
		wantText(t, dialOnce(t, newTree("gone.invalid:2181"), noDNS), "gone.invalid")
	})

	t.Run("ClampedTimeoutIsLogged", func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		cfg := newTree(plain)
		cfg.SessionTimeout = time.Hour
		c, err := Open(cfg, zap.New(core))
		must(t, err)
		defer clustertest.Close(t, c)
		clustertest.Session(t, c)
		if logs.FilterField(zap.Duration("granted", longSession)).Len() != 1 {
			t.Errorf("got %v, want one warning with the granted time-out", logs.All())
		}
	})
}

func TestSessionSaysWhyThereIsNone(t *testing.T) {
	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.Config.ReadHeaderTimeout = 10 * time.Millisecond
	web.Start()
	defer web.Close()
	c := open(t, newTree(web.Listener.Addr().String()))
	for limit := clustertest.Context(t); ; {
		ctx, cancel := context.WithTimeout(limit, 20*time.Millisecond)
		_, err := c.Session(ctx)
		cancel()
		clustertest.WantError(t, err, context.DeadlineExceeded)
		if strings.Contains(err.Error(), web.Listener.Addr().String()) || limit.Err() != nil {
			wantText(t, err, "port")
			return
		}
	}
}

func TestHandshakeRefusesAnotherProtocol(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		defer theirs.Close()
		if _, err := theirs.Read(make([]byte, 100)); err == nil {
			_, _ = theirs.Write([]byte("HTTP"))
		}
	}()
	_, err := handshake(ours, credentials{}, time.Second)
	clustertest.WantError(t, err, errNotZooKeeper)
}
