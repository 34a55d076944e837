// Package redisserver runs a real Redis server on loopback.
package redisserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Server keeps its data in an append-only file, so it survives Kill, unless NewStock made it.
// Starting and killing it is not safe for concurrent use.
type Server struct {
	port    int
	dir     string
	process *daemon.Process
	// settings say how it keeps its data.
	settings []string
}

// Start returns once the server serves. The context bounds only the start.
func Start(ctx context.Context) (*Server, error) {
	// By default Redis holds writes back while a slow disk syncs, and a kill then loses them.
	return start(ctx, "--save", "", "--appendonly", "yes", "--appendfsync", "no")
}

func start(ctx context.Context, settings ...string) (*Server, error) {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "muster-redis-")
	if err != nil {
		return nil, err
	}
	s := &Server{port: ports[0], dir: dir, settings: settings}
	if err := s.Restart(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start Redis: %w", err), s.Close())
	}
	return s, nil
}

// New starts a server that closes when the test ends. If Redis is not
// installed the test skips, or fails when CI=true.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context())
	return closeWith(t, s, err)
}

// NewStock is New with Redis's own settings, under which Kill loses all since the last snapshot.
func NewStock(t testing.TB) *Server {
	t.Helper()
	s, err := start(t.Context())
	return closeWith(t, s, err)
}

func closeWith(t testing.TB, s *Server, err error) *Server {
	t.Helper()
	daemon.Require(t, err)
	t.Cleanup(func() { daemon.Require(t, s.Close()) })
	return s
}

// URL is for tests that need no control over the server. It returns
// MUSTER_TEST_REDIS_URL, or else a new server's.
func URL(t testing.TB) string {
	t.Helper()
	if url := os.Getenv("MUSTER_TEST_REDIS_URL"); url != "" {
		return url
	}
	return New(t).URL()
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return daemon.Addr(s.port) }

// URL returns the server's redis:// URL.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.process.Kill() }

// Wipe kills the server and deletes its data. Restart brings it back empty.
func (s *Server) Wipe() error {
	s.Kill()
	return errors.Join(os.RemoveAll(s.dir), os.Mkdir(s.dir, 0o700))
}

// Restart starts the server if it is down, on the same port and data, and
// returns once it serves.
func (s *Server) Restart(ctx context.Context) (err error) {
	if s.process.Running() {
		return nil
	}
	s.process, err = daemon.Start(filepath.Join(s.dir, "output.log"), exec.Command("redis-server",
		append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(s.port), "--dir", s.dir}, s.settings...)...))
	if err != nil {
		return err
	}
	return s.process.Await(ctx, s.ping)
}

// Close kills the server and deletes its files.
func (s *Server) Close() error {
	s.Kill()
	return os.RemoveAll(s.dir)
}

// Snapshot makes the server save its data now, as it does by itself from time to time.
func (s *Server) Snapshot() error { return s.ask("SAVE", "+OK") }

func (s *Server) ping() error { return s.ask("PING", "+PONG") }

func (s *Server) ask(command, want string) error {
	const patience = 10 * time.Second
	conn, err := net.DialTimeout("tcp", s.Addr(), patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, command+"\r\n"); err != nil {
		return err
	}
	answer, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && answer != want+"\r\n" {
		return fmt.Errorf("%s answers %q", s.Addr(), answer)
	}
	return err
}
