package sentinel

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	// longTimeout is the time-out of calls that should not time out.
	longTimeout = time.Minute
	okHeader    = "HTTP/1.0 200 OK\r\n\r\n"
)

// A mock is a command port on loopback that answers with raw bytes.
type mock struct {
	address netip.AddrPort
	calls   atomic.Int64
}

type behaviour func(net.Conn, *http.Request)

func serve(t *testing.T, ip string, answer behaviour) *mock {
	t.Helper()
	listener, err := net.Listen("tcp", ip+":0")
	if err != nil {
		t.Fatal(err)
	}
	m := &mock{address: netip.MustParseAddrPort(listener.Addr().String())}
	var handlers sync.WaitGroup
	t.Cleanup(func() { listener.Close(); handlers.Wait() })
	handlers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			m.calls.Add(1)
			handlers.Go(func() {
				defer conn.Close()
				if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					answer(conn, request)
				}
			})
		}
	})
	return m
}

func sends(reply string) behaviour {
	return func(conn net.Conn, _ *http.Request) { _, _ = io.WriteString(conn, reply) }
}

// stalls sends start, and then nothing until the client hangs up.
func stalls(start string) behaviour {
	return func(conn net.Conn, _ *http.Request) {
		_, _ = io.WriteString(conn, start)
		_, _ = io.Copy(io.Discard, conn)
	}
}

// floods repeats unit until the client hangs up, or far past any limit.
func floods(start, unit string) behaviour {
	return func(conn net.Conn, _ *http.Request) {
		chunk := []byte(strings.Repeat(unit, 1+(64<<10)/len(unit)))
		_, err := io.WriteString(conn, start)
		for sent := 0; err == nil && sent < 4*MaxReplyBytes; sent += len(chunk) {
			_, err = conn.Write(chunk)
		}
	}
}

func capture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name + ".http")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func allow(network string) Guard {
	return Guard{Allowed: []netip.Prefix{netip.MustParsePrefix(network)}}
}

func newClient() *Client { return NewClient(allow("127.0.0.1/32"), longTimeout) }

func read(t *testing.T, client *Client, target netip.AddrPort) *Reply {
	t.Helper()
	reply, err := client.Metrics(t.Context(), At(target), 1, 2)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// wantFailure also checks that the failed call holds no memory.
func wantFailure(t *testing.T, client *Client, target netip.AddrPort, want error, text string) {
	t.Helper()
	_, err := client.Metrics(t.Context(), At(target), 1, 2)
	if err == nil || want != nil && !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %v with %q", err, want, text)
	}
	if holdsMemory(client) {
		t.Errorf("shared memory is still held after %v", err)
	}
}

func holdsMemory(client *Client) bool {
	if !client.memory.TryAcquire(sharedReplyBytes) {
		return true
	}
	client.memory.Release(sharedReplyBytes)
	return false
}
