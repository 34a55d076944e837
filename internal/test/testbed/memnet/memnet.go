// Package memnet is a network in memory, for programs that run under testing/synctest.
package memnet

import (
	"context"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// connectTimeout is how long a dial waits for a host that is cut off.
const connectTimeout = 3 * time.Second

// A Network connects hosts. Its zero value is ready, and it is safe for concurrent use.
type Network struct {
	mu        sync.Mutex
	listeners map[netip.AddrPort]*listener
	// conns has the client's end of each open connection.
	conns    map[*conn]bool
	lastPort uint16
}

// A Host is one process's view of the network. Several may have one ip.
type Host struct {
	network *Network
	ip      netip.Addr
	cut     bool // guarded by network.mu
}

// Host returns a new host at the ip.
func (n *Network) Host(ip netip.Addr) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners, n.conns = map[netip.AddrPort]*listener{}, map[*conn]bool{}
	}
	return &Host{network: n, ip: ip}
}

// SetCut cuts the host off, or joins it again. Cutting closes its connections, and new ones time out.
func (h *Host) SetCut(cut bool) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.cut = cut
	for c := range h.network.conns {
		if cut && (c.from == h || c.to == h) {
			_ = c.Conn.Close() // which ends the server's side too
			delete(h.network.conns, c)
		}
	}
}

// freePort needs the network's lock.
func (h *Host) freePort() netip.AddrPort {
	h.network.lastPort++
	return netip.AddrPortFrom(h.ip, 1<<15|h.network.lastPort)
}

// Listen is as net.ListenConfig's, for an ip:port.
func (h *Host) Listen(_ context.Context, _, address string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if at.Port() == 0 {
		at = h.freePort()
	}
	if h.network.listeners[at] != nil {
		return nil, syscall.EADDRINUSE
	}
	l := &listener{host: h, address: at, accepted: make(chan net.Conn), closed: make(chan struct{})}
	h.network.listeners[at] = l
	return l, nil
}

// DialContext is as net.Dialer's, for an ip:port.
func (h *Host) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	h.network.mu.Lock()
	l, from := h.network.listeners[to], h.freePort()
	if h.cut || l != nil && l.host.cut {
		h.network.mu.Unlock()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(connectTimeout):
			return nil, os.ErrDeadlineExceeded
		}
	}
	if l == nil {
		h.network.mu.Unlock()
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	client := &conn{Conn: near, local: from, remote: to, from: h, to: l.host}
	h.network.conns[client] = true
	h.network.mu.Unlock()
	select {
	case l.accepted <- &conn{Conn: far, local: to, remote: from, from: h, to: l.host}:
		return client, nil
	case <-l.closed:
		_ = client.Close()
		return nil, syscall.ECONNREFUSED
	}
}

type listener struct {
	host     *Host
	address  netip.AddrPort
	accepted chan net.Conn
	closed   chan struct{}
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	n := l.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[l.address] == l {
		delete(n.listeners, l.address)
		close(l.closed)
	}
	return nil
}

// A conn is one end of a connection that the host from has made.
type conn struct {
	net.Conn
	local, remote netip.AddrPort
	from, to      *Host
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) Close() error {
	c.from.network.mu.Lock()
	defer c.from.network.mu.Unlock()
	delete(c.from.network.conns, c)
	return c.Conn.Close()
}
