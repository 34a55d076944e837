package peer

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
)

// record makes a call from a to b, and returns a function that sends the same request again to any node.
func (l *testCluster) record(a, b *node) (replay func(to *node, without ...string) int) {
	var header http.Header
	var body []byte
	b.intercept = func(w http.ResponseWriter, r *http.Request) {
		header = r.Header.Clone()
		body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		b.ServeHTTP(w, r)
	}
	if _, err := a.greet.Call(l.Context(), b.self, "x"); err != nil {
		l.Fatal(err)
	}
	b.intercept = nil
	return func(to *node, without ...string) int {
		r, w := httptest.NewRequest(http.MethodPost, PathPrefix+"greet", bytes.NewReader(body)), httptest.NewRecorder()
		r.Header = header.Clone()
		for _, name := range without {
			r.Header.Del(name)
		}
		to.ServeHTTP(w, r)
		return w.Code
	}
}

func TestARecordedCallIsRefusedEverywhereAndAtAnyTime(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a, b, c := l.start("a", Console), l.start("b", Fetcher), l.start("c", Fetcher)
		replay := l.record(a, b)
		refused := func(when string, to *node) {
			l.Helper()
			if replay(to) == http.StatusOK || replay(to, "Muster-Call-Signature") == http.StatusOK {
				l.Errorf("%s: the replay is served", when)
			}
		}
		refused("at another node", c)
		for range 12 {
			refused("at the same node", b)
			time.Sleep(20 * time.Second)
		}
		replay = l.record(a, b)
		b.stop()
		refused("after a restart", l.start("b", Fetcher))
		if _, err := a.greet.Call(l.Context(), "b", "x"); err != nil {
			l.Errorf("a new call after the restart: %v", err)
		}
	})
}

func TestAForgedRefusalDoesNotMakeACallRunTwice(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a, b := l.start("a", Console), l.start("b", Fetcher)
		runs := 0
		count := func(context.Context, string) (int, error) { runs++; return runs, nil }
		Define(b.Network, "count", count)
		call := Define(a.Network, "count", count)
		l.record(a, b) // gives a the ticket
		b.intercept = func(w http.ResponseWriter, r *http.Request) {
			b.intercept = nil
			b.ServeHTTP(httptest.NewRecorder(), r)
			w.Header().Set("Muster-Ticket", r.Header.Get("Muster-Ticket"))
			w.WriteHeader(http.StatusPreconditionFailed)
		}
		if _, err := call.Call(l.Context(), "b", ""); runs != 1 || err == nil || !strings.Contains(err.Error(), "made before") {
			l.Errorf("it ran %d times, and gave %v", runs, err)
		}
	})
}

func TestTheEarlierSignatureIsGoodOnlyWhileANodeNeedsIt(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a, b, earlier := l.start("a", Console), l.start("b", Fetcher), l.add("earlier", Registry)
		earlier.features = nil
		l.run(earlier)
		replay := l.record(a, b)
		if status := replay(b, "Muster-Call-Signature"); status != http.StatusOK {
			l.Errorf("during an upgrade: got %d", status)
		}
		earlier.stop()
		time.Sleep(departureGrace + time.Second)
		if status := replay(b, "Muster-Call-Signature"); status != http.StatusForbidden {
			l.Errorf("after it: got %d", status)
		}
	})
}

func TestALongCallFetchesItsTicketOverHTTPAndObeysTheBudget(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	address := server.Listener.Addr().String()
	caller, called := New("127.0.0.1:1", nil, zap.NewNop()), New(address, nil, zap.NewNop())
	caller.secret, called.secret = []byte("secret"), []byte("secret")
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Expect") != "100-continue" {
			t.Error("a long body was sent before the node had accepted the call")
		}
		called.ServeHTTP(w, r)
	})
	server.Start()
	defer server.Close()
	defer caller.client.CloseIdleConnections()
	count := func(_ context.Context, names []string) (int, error) { return len(names), nil }
	Define(called, "count", count)
	call := Define(caller, "count", count)
	if got, err := call.Call(t.Context(), address, []string{strings.Repeat("x", 512<<10)}); got != 1 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	ignore := func(context.Context, []struct{}) (int, error) { return 0, nil }
	Define(called, "ignore", ignore)
	if _, err := Define(caller, "ignore", ignore).Call(t.Context(), address, make([]struct{}, 1_400_000)); err == nil || !strings.Contains(err.Error(), "so many values") {
		t.Errorf("got %v", err)
	}
}
