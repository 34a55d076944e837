package sentinel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	dialTimeout    = 3 * time.Second
	maxHeaderBytes = 64 << 10
	userAgent      = "muster"
)

// commandTransport is the one place that dials a machine. It stands in for
// http.Transport because a command port takes one request per connection, and
// because a JVM with the wrong charset sends more than its Content-Length.
type commandTransport struct {
	guard   Guard
	timeout time.Duration
	dial    Dialer
}

// A Dialer opens connections as net.Dialer.DialContext does.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

func (t commandTransport) connect(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
	if t.dial != nil {
		return t.dial(ctx, "tcp", target.String())
	}
	// Dialer.DialTCP would bind first. Each call would then need a local port of its own, also for the minute after it.
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	return dialer.DialContext(ctx, "tcp", target.String())
}

var connReaders = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

func (t commandTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	target, err := netip.ParseAddrPort(request.URL.Host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	closing := *request
	closing.Close = true
	return t.call(request.Context(), target, request, closing.Write)
}

// get sends a GET for a path that is already escaped. Pulls go this way, since building an http.Request costs more
// than parsing a reply.
func (t commandTransport) get(ctx context.Context, target netip.AddrPort, path, authorization string) (*http.Response, error) {
	return t.call(ctx, target, nil, func(conn io.Writer) error {
		if authorization != "" {
			authorization = "Authorization: " + authorization + "\r\n"
		}
		_, err := io.WriteString(conn, http.MethodGet+" "+path+" HTTP/1.1\r\nHost: "+target.String()+"\r\nUser-Agent: "+userAgent+"\r\n"+authorization+"Connection: close\r\n\r\n")
		return err
	})
}

// call writes one request on a new connection, and reads the head of its response. The request may be nil for a GET.
func (t commandTransport) call(ctx context.Context, target netip.AddrPort, request *http.Request, write func(io.Writer) error) (*http.Response, error) {
	if err := t.guard.Check(target); err != nil {
		return nil, err
	}
	conn, err := t.connect(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	call := &exchange{
		conn:    conn,
		limited: io.LimitedReader{R: conn, N: maxHeaderBytes},
		reader:  connReaders.Get().(*bufio.Reader),
		unwatch: context.AfterFunc(ctx, func() { _ = conn.Close() }),
	}
	call.reader.Reset(&call.limited)
	response, err := call.start(request, write, time.Now().Add(t.timeout))
	if err != nil {
		_ = call.Close()
	}
	return response, err
}

// An exchange owns one connection, and is the body of its response.
type exchange struct {
	conn    net.Conn
	limited io.LimitedReader
	reader  *bufio.Reader
	unwatch func() bool
	body    io.Reader
}

func (e *exchange) start(request *http.Request, write func(io.Writer) error, deadline time.Time) (*http.Response, error) {
	if err := e.conn.SetDeadline(deadline); err != nil {
		return nil, wireError(err, ErrHungUp)
	}
	// A server may refuse a long request and close before it is all sent. Reading gives its answer, or the same failure.
	_ = write(e.conn)
	if _, err := e.reader.Peek(1); err != nil {
		return nil, wireError(err, ErrHungUp)
	}
	response, err := http.ReadResponse(e.reader, request)
	switch {
	case err != nil && e.limited.N == 0:
		return nil, fmt.Errorf("%w: its header is over %d KiB", ErrTooLarge, maxHeaderBytes>>10)
	case err != nil:
		return nil, wireError(err, ErrCutShort)
	}
	e.limited.N = math.MaxInt64
	e.body = response.Body
	if !response.ProtoAtLeast(1, 1) {
		// Such a server always closes, so what follows the declared length is body too.
		e.body = io.MultiReader(response.Body, e.reader)
	}
	// http.Client parses Location before it asks whether to follow, and would quote it.
	response.Header.Del("Location")
	response.Body = e
	return response, nil
}

func (e *exchange) Read(p []byte) (int, error) {
	n, err := e.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = wireError(err, ErrCutShort)
	}
	return n, err
}

func (e *exchange) Close() error {
	if e.reader != nil {
		e.unwatch()
		connReaders.Put(e.reader)
		e.reader, e.body = nil, http.NoBody
	}
	return e.conn.Close()
}

// wireError maps err to one of this package's errors, since its text can quote the peer. It returns closed if the peer
// only closed the connection.
func wireError(err, closed error) error {
	_, network := errors.AsType[*net.OpError](err)
	_, system := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), network, system:
		return closed
	}
	return ErrNotSentinel
}
