package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// A dialer makes one session after another. It is not safe for concurrent use.
type dialer struct {
	log      *zap.Logger
	tls      *tls.Config
	resolver *net.Resolver // nil for the system's
	root     string
	servers  []string
	timeout  time.Duration
	access   access

	next        int // index into servers
	credentials credentials
	granted     time.Duration
}

// connect tries each server once, starting after the one used last.
func (d *dialer) connect(ctx context.Context) (backend.ServerSession, error) {
	var failures error
	for range d.servers {
		server := d.servers[d.next]
		d.next = (d.next + 1) % len(d.servers)
		s, err := d.connectTo(ctx, server)
		if errors.Is(err, errExpired) {
			d.log.Warn("the ZooKeeper session has expired, and its ephemeral keys are gone")
			d.credentials = credentials{}
			s, err = d.connectTo(ctx, server)
		}
		if err == nil {
			return s, nil
		}
		failures = errors.Join(failures, fmt.Errorf("connect to ZooKeeper at %s: %w", server, err))
	}
	return nil, failures
}

func (d *dialer) connectTo(ctx context.Context, server string) (*session, error) {
	socket, err := d.dial(ctx, server)
	if err != nil {
		return nil, err
	}
	resumed := socket.credentials.ID == d.credentials.ID
	d.credentials = socket.credentials
	if socket.timeout != d.timeout && socket.timeout != d.granted {
		d.log.Warn("ZooKeeper granted another session time-out: change ours, or its minSessionTimeout and maxSessionTimeout",
			zap.Duration("asked", d.timeout), zap.Duration("granted", socket.timeout))
	}
	d.granted = socket.timeout

	s, err := d.newSession(socket)
	if err != nil {
		socket.Close()
		return nil, err
	}
	if err := s.Do(ctx, s.prepare); err != nil {
		if ctx.Err() != nil {
			s.End()
		} else {
			_ = s.Lose(err)
			s.Abandon()
		}
		return nil, err
	}
	d.log.Info("connected to ZooKeeper", zap.String("server", server),
		zap.String("session", fmt.Sprintf("%#x", uint64(d.credentials.ID))), zap.Bool("resumed", resumed))
	return s, nil
}

// dial gives up on a silent server early enough to resume the session on another before it expires.
func (d *dialer) dial(ctx context.Context, server string) (*handshakenConn, error) {
	limit := max(d.timeout/4, time.Second)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	plain := &net.Dialer{Resolver: d.resolver}
	dial := plain.DialContext
	if d.tls != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: d.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", server)
	if err != nil {
		return nil, err
	}

	interrupt := context.AfterFunc(ctx, func() { conn.Close() })
	socket, err := handshake(conn, d.credentials, d.timeout)
	switch {
	case !interrupt():
		err = fmt.Errorf("no answer to the handshake in %v", limit)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		err = fmt.Errorf("the server hung up: check that it has a quorum, its maxClientCnxns, and whether the port takes TLS: %w", err)
	case err == nil:
		return socket, nil
	}
	conn.Close()
	return nil, err
}

// oneSocket is the library's dialer and host provider. It gives out one
// connection, and then makes the library wait to be closed.
type oneSocket struct{ socket net.Conn }

func (*oneSocket) Init([]string) error { return nil }
func (*oneSocket) Len() int            { return 1 }
func (*oneSocket) Connected()          {}

func (o *oneSocket) Next() (server string, pause bool) { return "", o.socket == nil }

func (o *oneSocket) dial(string, string, time.Duration) (net.Conn, error) {
	socket := o.socket
	if socket == nil {
		return nil, net.ErrClosed
	}
	o.socket = nil
	return socket, nil
}
