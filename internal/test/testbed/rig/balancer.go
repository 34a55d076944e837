package rig

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

const (
	probeInterval = time.Second
	probeTimeout  = 2 * time.Second
	// relayTimeout is after how long Sentinel gives a heartbeat up.
	relayTimeout = 3 * time.Second
)

// A balancer passes each connection to the next node whose last /readyz was good. Like a
// Kubernetes Service it tries no other, so a heartbeat to a node that has just died is lost.
type balancer struct {
	listener net.Listener
	nodes    []string
	ready    []atomic.Bool
	turn     atomic.Uint32
}

func (r *Rig) startBalancer() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	b := &balancer{listener: listener, ready: make([]atomic.Bool, len(r.Nodes))}
	for i, node := range r.Nodes {
		b.nodes = append(b.nodes, node.Addr)
		b.ready[i].Store(node.Running())
		client := node.Client // a test may give the node's own a token later
		r.background(func(ctx context.Context) {
			for daemon.Pause(ctx, probeInterval) == nil {
				probe, cancel := context.WithTimeout(ctx, probeTimeout)
				b.ready[i].Store(client.Ready(probe) == nil)
				cancel()
			}
		})
	}
	r.background(b.serve)
	return listener.Addr().String(), nil
}

func (b *balancer) serve(ctx context.Context) {
	var relays sync.WaitGroup
	defer relays.Wait()
	context.AfterFunc(ctx, func() { _ = b.listener.Close() })
	for {
		client, err := b.listener.Accept()
		if err != nil {
			return
		}
		relays.Go(func() { b.relay(client) })
	}
}

func (b *balancer) relay(client net.Conn) {
	defer client.Close()
	var ready []string
	for i, node := range b.nodes {
		if b.ready[i].Load() {
			ready = append(ready, node)
		}
	}
	if len(ready) == 0 {
		return
	}
	node, err := net.DialTimeout("tcp", ready[int(b.turn.Add(1))%len(ready)], relayTimeout)
	if err != nil {
		return
	}
	defer node.Close()
	_ = node.SetDeadline(time.Now().Add(relayTimeout))
	go func() { _, _ = io.Copy(node, client) }() // ends when either is closed
	_, _ = io.Copy(client, node)
}
