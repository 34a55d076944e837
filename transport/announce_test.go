package transport_test

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/transport"
)

const (
	key  = "/transport/instances/a%2Fb@127.0.0.1:8719"
	data = `{"app":"a/b","appType":0,"ip":"127.0.0.1","port":8719,"hostname":"h","version":"1.8.9"}`
	// longestCheck is the most time between two checks of the item.
	longestCheck = 15 * time.Second
)

var machine = transport.Machine{App: "a/b", IP: netip.MustParseAddr("127.0.0.1"), Port: 8719, Hostname: "h", Version: "1.8.9"}

// A site is a service's coordinator, and another client of the same tree.
type site struct {
	t     *testing.T
	own   *standalone.Coordinator
	other cluster.Session
	reads atomic.Int64
}

func inBubble(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		own, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		other := own.Connect()
		t.Cleanup(func() { clustertest.Close(t, own); clustertest.Close(t, other) })
		test(t, &site{t: t, own: own, other: clustertest.Session(t, other)})
	})
}

// Session gives out sessions that may read nothing but the item.
func (s *site) Session(ctx context.Context) (cluster.Session, error) {
	session, err := s.own.Session(ctx)
	return narrowSession{session, s}, err
}

func (s *site) Close() error { return nil }

type narrowSession struct {
	cluster.Session
	site *site
}

func (n narrowSession) Get(ctx context.Context, path string) (cluster.Entry, error) {
	n.site.reads.Add(1)
	if path != key {
		n.site.t.Errorf("it reads %s", path)
	}
	return n.Session.Get(ctx, path)
}

func (n narrowSession) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	n.site.t.Errorf("it watches %s", dir)
	return n.Session.Watch(ctx, dir)
}

func (s *site) announce(log *zap.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	go func() {
		if err := transport.Announce(ctx, s, machine, log); err != nil {
			s.t.Error(err)
		}
	}()
	synctest.Wait()
	return func() { cancel(); synctest.Wait() }
}

func (s *site) wantHeld() {
	s.t.Helper()
	if entry := clustertest.Get(s.t, clustertest.Session(s.t, s.own), key); !entry.Mine || string(entry.Data) != data {
		s.t.Fatalf("the item is %+v with the data %s", entry, entry.Data)
	}
}

func TestTheItemIsHeldUntilACleanStop(t *testing.T) {
	inBubble(t, func(t *testing.T, s *site) {
		stop := s.announce(zap.NewNop())
		s.wantHeld()

		s.own.Expire()
		time.Sleep(time.Second)
		s.wantHeld()

		clustertest.Commit(t, s.other, cluster.Delete(key, cluster.AnyVersion))
		time.Sleep(longestCheck)
		s.wantHeld()

		s.reads.Store(0)
		time.Sleep(time.Hour)
		if reads := s.reads.Load(); reads > 400 {
			t.Errorf("it read %d times in a quiet hour", reads)
		}

		stop()
		_, err := s.other.Get(t.Context(), key)
		clustertest.WantError(t, err, cluster.ErrNotFound)
	})
}

func TestWhatIsThereAtFirstIsReplaced(t *testing.T) {
	for name, op := range map[string]cluster.Op{"stale": cluster.CreateEphemeral(key, []byte(data)), "heartbeat": cluster.Create(key, []byte(data))} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *site) {
				clustertest.Commit(t, s.other, op)
				defer s.announce(zap.NewNop())()
				s.wantHeld()
			})
		})
	}
}

func TestALiveRivalIsLeftAloneButAHeartbeatIsNot(t *testing.T) {
	inBubble(t, func(t *testing.T, s *site) {
		core, logged := observer.New(zap.WarnLevel)
		defer s.announce(zap.New(core))()
		clustertest.Commit(t, s.other, cluster.Delete(key, cluster.AnyVersion), cluster.CreateEphemeral(key, []byte("rival")))
		time.Sleep(10 * time.Minute)
		if entry := clustertest.Get(t, s.other, key); !entry.Mine {
			t.Errorf("the rival lost its item to %s", entry.Data)
		}
		if count := logged.FilterMessageSnippet("another live process").Len(); count < 1 || count > 11 {
			t.Errorf("the rival was logged %d times in ten minutes", count)
		}

		clustertest.Commit(t, s.other, cluster.Delete(key, cluster.AnyVersion), cluster.Create(key, []byte(data)))
		time.Sleep(longestCheck)
		s.wantHeld()
	})
}

func TestAnInvalidMachineIsRefused(t *testing.T) {
	err := transport.Announce(t.Context(), nil, transport.Machine{App: " "}, zap.NewNop())
	if err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "app is blank") {
		t.Errorf("got %v", err)
	}
}
