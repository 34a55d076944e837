package backend

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
)

func TestASessionIsLostBeforeItsLeaseRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began, renewals := NewLifetime(), time.Now(), 0
		// Renewals are sent at 3 s and 6 s, and take 2 s. The one at 9 s gets no reply.
		l.KeepAlive(began, 12*time.Second, func() error {
			renewals++
			time.Sleep(2 * time.Second)
			if renewals == 3 {
				<-l.Lost()
			}
			return nil
		})
		l.Wait()
		if lost := time.Since(began); lost != 14*time.Second || !errors.Is(l.Err(), cluster.ErrLost) {
			t.Errorf("lost at %v with %v, want 8 s after the last answered renewal was sent", lost, l.Err())
		}
	})
}

func TestACallEndsWithItsContextOrItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLifetime()
		hang := func() error { time.Sleep(time.Hour); return nil }
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := l.Do(ctx, hang); !errors.Is(err, context.DeadlineExceeded) || l.Err() != nil {
			t.Errorf("got %v, and the session has %v", err, l.Err())
		}
		time.AfterFunc(time.Second, func() { _ = l.Lose(context.DeadlineExceeded) })
		if err := l.Do(t.Context(), hang); !errors.Is(err, cluster.ErrLost) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want only ErrLost", err)
		}
		if l.Go(func() {}) {
			t.Error("a lost session starts a task")
		}
		l.Wait()
	})
}

// A fakeSession records how the Reconnector disposed of it.
type fakeSession struct {
	cluster.Session
	life     *Lifetime
	disposal string
}

func (s *fakeSession) Lost() <-chan struct{} { return s.life.Lost() }
func (s *fakeSession) Err() error            { return s.life.Err() }
func (s *fakeSession) Abandon()              { s.disposal += "abandoned" }
func (s *fakeSession) End()                  { s.disposal += "ended"; _ = s.life.Lose(ErrClosed) }

func TestAReconnectorBacksOffAndReplacesALostSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up, failures := time.Now().Add(time.Minute), 0
		r := Reconnect(zap.NewNop(), func(context.Context) (ServerSession, error) {
			if time.Now().Before(up) {
				failures++
				return nil, errors.New("the server is down")
			}
			return &fakeSession{life: NewLifetime()}, nil
		})
		defer r.Close()
		session := func() *fakeSession {
			s, err := r.Session(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return s.(*fakeSession)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.Session(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "the server is down") {
			t.Errorf("without a server: got %v", err)
		}
		first := session()
		if late := time.Since(up); late > maxPause || failures > 130 || session() != first {
			t.Errorf("connected %v late, after %d failures", late, failures)
		}
		_ = first.life.Lose(errors.New("cut"))
		second := session()
		_ = r.Close()
		if _, err := r.Session(t.Context()); !errors.Is(err, ErrClosed) || first.disposal != "abandoned" || second.disposal != "ended" {
			t.Errorf("after Close: got %v; the lost session was %q and the last %q", err, first.disposal, second.disposal)
		}
	})
}
