package link

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a link and the two ends of one connection through it.
func connect(t *testing.T) (l *Link, client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	l = New(t, listener.Addr().String())
	client, err = net.Dial("tcp", l.Addr())
	must(t, err)
	server, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { client.Close(); server.Close() })
	return l, client, server
}

func send(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Write([]byte{1})
	must(t, err)
}

func receive(conn net.Conn, patience time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func wantSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := receive(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want silence", err)
	}
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := receive(conn, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want a closed connection", err)
	}
}

func TestCutClosesOldAndNewConnections(t *testing.T) {
	l, client, server := connect(t)
	l.Cut()
	wantClosed(t, client)
	wantClosed(t, server)
	if late, err := net.Dial("tcp", l.Addr()); err == nil {
		defer late.Close()
		wantClosed(t, late)
	}
}

func TestBlackholeDeliversLate(t *testing.T) {
	l, client, server := connect(t)
	l.Blackhole()
	send(t, client)
	client.Close()
	wantSilence(t, server)
	l.Heal()
	must(t, receive(server, time.Minute))
	if err := receive(server, time.Minute); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want the client's close", err)
	}
}

func TestHoldRequestsPassesReplies(t *testing.T) {
	l, client, server := connect(t)
	l.HoldRequests()
	send(t, client)
	send(t, server)
	must(t, receive(client, time.Minute))
	wantSilence(t, server)
}

func TestDropRepliesPassesRequests(t *testing.T) {
	l, client, server := connect(t)
	l.DropReplies()
	send(t, server)
	send(t, client)
	must(t, receive(server, time.Minute))
	wantSilence(t, client)
}

func TestDelayAddsLatency(t *testing.T) {
	const delay = 100 * time.Millisecond
	l, client, server := connect(t)
	l.Delay(delay)
	sent := time.Now()
	send(t, client)
	must(t, receive(server, time.Minute))
	if took := time.Since(sent); took < delay {
		t.Errorf("arrived after %v, want at least %v", took, delay)
	}
}
