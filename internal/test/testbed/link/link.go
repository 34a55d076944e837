// Package link is a TCP relay on loopback whose faults a test controls.
package link

import (
	"fmt"
	"net"
	"sync"
	"testing"
	"time"
)

type fault int

const (
	none fault = iota
	cut
	blackhole
	holdRequests
	dropReplies
)

// A Link relays connections to one target. It has one fault at a time, which
// applies to open and new connections alike. It is safe for concurrent use.
type Link struct {
	target   string
	listener net.Listener
	tasks    sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond // signals a new fault, or the end of a relay
	fault   fault
	delay   time.Duration
	relays  map[*relay]struct{}
}

// Start opens a healthy link to target, a host:port.
func Start(target string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("open a link to %s: %w", target, err)
	}
	l := &Link{target: target, listener: listener, relays: map[*relay]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	l.tasks.Go(l.accept)
	return l, nil
}

// New starts a link that closes when the test ends.
func New(t testing.TB, target string) *Link {
	t.Helper()
	l, err := Start(target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

// Addr is the host:port that clients dial.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Cut closes all connections, and resets new ones. The link keeps its port.
func (l *Link) Cut() { l.set(cut) }

// Blackhole passes nothing either way, not even a close. As over a real
// network, what was sent meanwhile arrives late, after Heal.
func (l *Link) Blackhole() { l.set(blackhole) }

// HoldRequests is Blackhole for what clients send. The target is still heard.
func (l *Link) HoldRequests() { l.set(holdRequests) }

// DropReplies passes what clients send, and discards what the target sends.
// A connection that has lost bytes is closed when the fault ends.
func (l *Link) DropReplies() { l.set(dropReplies) }

// Delay adds latency to each direction, beside any fault.
func (l *Link) Delay(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay = d
}

// Heal ends the fault and the delay.
func (l *Link) Heal() {
	l.Delay(0)
	l.set(none)
}

// Close closes the link and its connections, and waits for its goroutines.
func (l *Link) Close() {
	l.listener.Close()
	l.Cut()
	l.tasks.Wait()
}

func (l *Link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = f
	for r := range l.relays {
		if f == cut || (r.lostBytes && f != dropReplies) {
			r.end()
		}
	}
	l.changed.Broadcast()
}

func (l *Link) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		l.tasks.Go(func() { l.serve(client.(*net.TCPConn)) })
	}
}
