package peer

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

// A testCluster is a set of nodes under a fake clock, whose calls go straight to each other's handlers.
type testCluster struct {
	*testing.T
	tree  *standalone.Coordinator
	nodes map[string]*node
}

type node struct {
	*Network
	greet Method[string, string]
	stop  func()
	// intercept, if set, gets the node's incoming calls instead.
	intercept http.HandlerFunc
}

func inCluster(t *testing.T, test func(*testCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &testCluster{T: t, nodes: map[string]*node{}}
		l.newInstallation()
		test(l)
	})
}

func (l *testCluster) newInstallation() {
	tree, err := standalone.Open("")
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(func() { clustertest.Close(l.T, tree) })
	l.tree = tree
}

func (l *testCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if n := l.nodes[r.URL.Host]; n.intercept != nil {
		n.intercept(recorder, r)
	} else {
		n.ServeHTTP(recorder, r)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (l *testCluster) add(name string, roles ...Role) *node {
	n := &node{Network: New(name, roles, zap.NewNop())}
	n.client.Transport, l.nodes[name] = l, n
	n.greet = Define(n.Network, "greet", func(_ context.Context, guest string) (string, error) {
		if guest == "" {
			return "", errors.New("nobody to greet")
		}
		return name + " greets " + guest, nil
	})
	return n
}

func (l *testCluster) start(name string, roles ...Role) *node { return l.run(l.add(name, roles...)) }

func (l *testCluster) run(n *node) *node {
	coordinator := l.tree.Connect()
	ctx, cancel := context.WithCancel(l.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx, coordinator) })
	n.stop = func() { cancel(); running.Wait(); clustertest.Close(l.T, coordinator); synctest.Wait() }
	l.Cleanup(n.stop)
	synctest.Wait()
	return n
}

func (l *testCluster) want(got []string, want ...string) {
	l.Helper()
	if !slices.Equal(got, want) {
		l.Errorf("got %q, want %q", got, want)
	}
}

func (l *testCluster) wantFailure(from *node, to, guest, cause string) {
	l.Helper()
	if _, err := from.greet.Call(l.Context(), to, guest); err == nil || !strings.Contains(err.Error(), cause) || !strings.HasPrefix(err.Error(), "node "+to) {
		l.Errorf("got %v, want %s", err, cause)
	}
}

func TestNodesFindEachOtherByRole(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		b := l.start("b", Console, Fetcher)
		a, c := l.start("a", Fetcher), l.start("c", Registry)
		l.want(c.Nodes(Fetcher), "a", "b")
		l.want(a.Nodes(Roles()...), "a", "b", "c")
		b.stop()
		l.want(a.Nodes(Console))
		if !a.Has("a") || a.Has("b") || !a.Has("c") {
			l.Errorf("a has a, b and c: %v %v %v", a.Has("a"), a.Has("b"), a.Has("c"))
		}
	})
}

func TestCallsReturnTheAnswerOrItsCause(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a, b := l.start("a", Console), l.start("b", Console)
		for _, to := range []string{"a", "b"} {
			if got, err := a.greet.Call(l.Context(), to, "订单"); got != to+" greets 订单" {
				l.Errorf("got %q, %v", got, err)
			}
			l.wantFailure(a, to, "", "nobody to greet")
		}

		notJSON := func(context.Context, int) (float64, error) { return math.NaN(), nil }
		Define(b.Network, "nan", notJSON)
		if _, err := Define(a.Network, "nan", notJSON).Call(l.Context(), "b", 0); err == nil || !strings.Contains(err.Error(), "NaN") {
			l.Errorf("got %v", err)
		}

		b.intercept = http.RedirectHandler("http://a"+PathPrefix+"greet", http.StatusTemporaryRedirect).ServeHTTP
		l.wantFailure(a, "b", "x", "HTTP 307")
	})
}

func TestCallAllDoesNotWaitForAFrozenNode(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a := l.start("a", Fetcher)
		l.start("b", Fetcher)
		l.start("c", Console)
		l.start("frozen", Fetcher).intercept = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		began := time.Now()
		answers, err := a.greet.CallAll(l.Context(), "x", Fetcher)
		l.want(slices.Sorted(slices.Values(answers)), "a greets x", "b greets x")
		if !errors.Is(err, context.DeadlineExceeded) || !strings.HasPrefix(err.Error(), "node frozen") || time.Since(began) != 2*time.Second {
			l.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestOnlyNodesOfTheSameInstallationAreAnswered(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a, unstarted := l.start("a", Console), l.add("unstarted", Console)
		l.wantFailure(a, "unstarted", "x", "secret has not been read")
		l.wantFailure(unstarted, "a", "x", "secret has not been read")
		l.newInstallation()
		l.wantFailure(l.start("stranger", Console), "a", "x", "HTTP 403: the call is not signed")
	})
}

func TestASignatureCoversTheMethodTheBodyAndTheTime(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a, b := l.start("a", Console), l.start("b", Console)
		Define(b.Network, "other", func(context.Context, string) (string, error) { return "", nil })
		check := func(cause string, change func(*http.Request)) {
			l.Helper()
			b.intercept = func(w http.ResponseWriter, r *http.Request) { change(r); b.ServeHTTP(w, r) }
			l.wantFailure(a, "b", "x", cause)
		}
		unread, forged := io.NopCloser(iotest.ErrReader(errors.New("the body was read"))), `"y"`
		check("not signed", func(r *http.Request) { r.Header.Del(signatureHeader); r.Body = unread })
		check("not signed", func(r *http.Request) { r.URL.Path = PathPrefix + "other" })
		check("not signed", func(r *http.Request) { r.Header.Set(timeHeader, time.Now().Add(time.Minute).Format(time.RFC3339)) })
		check("not signed", func(r *http.Request) { r.Header.Set(digestHeader, digest([]byte(forged))) })
		check("not the one that was signed", func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader(forged)) })
		check("check the nodes' clocks", func(*http.Request) { time.Sleep(5*time.Minute + time.Second) })
		check("check the nodes' clocks", func(r *http.Request) { _ = a.sign(r, []byte(`"x"`), time.Now().Add(6*time.Minute)) })
		check("HTTP 413: the body is too large: the limit is 256 MiB", func(r *http.Request) { r.ContentLength, r.Body = maxMessageBytes+1, unread })

		b.intercept = func(w http.ResponseWriter, r *http.Request) {
			_ = a.sign(r, []byte(`"x"`), time.Now().Add(4*time.Minute))
			b.ServeHTTP(w, r)
		}
		if _, err := a.greet.Call(l.Context(), "b", "x"); err != nil {
			l.Errorf("clocks four minutes apart: %v", err)
		}
	})
}
