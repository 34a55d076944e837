package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/transport"
)

const nodeA, nodeB, nodeB2, nodeC = "127.0.0.1:1", "127.0.0.2:1", "127.0.0.2:2", "127.0.0.3:1"

var shop = discovery.Target{Machine: transport.Machine{App: "shop", IP: netip.MustParseAddr("127.0.0.9"), Port: 8719}}

// A testCluster is four workers on in-memory connections, and one machine. Calls start on nodeA.
type testCluster struct {
	t     *testing.T
	fleet *Fleet
	// join connects a node to the others.
	join func(*peer.Network)

	mu              sync.Mutex
	owner, assigned string // a node's address, and a worker's id
	target          discovery.Target
	machineErr      error
	asked           []string
	assignmentReads int
}

type pipeListener struct {
	conns chan net.Conn
	ctx   context.Context
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}
func (pipeListener) Close() error   { return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func withCluster(t *testing.T, test func(*testCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		var running sync.WaitGroup
		t.Cleanup(func() { running.Wait(); clustertest.Close(t, tree) })
		c := &testCluster{t: t, owner: nodeC, assigned: "127.0.0.3@-@7", target: shop}
		listeners := map[string]pipeListener{}
		c.join = func(network *peer.Network) {
			network.UseDialer(func(_ context.Context, _, address string) (net.Conn, error) {
				near, far := net.Pipe()
				listeners[address].conns <- far
				return near, nil
			})
			running.Go(func() { network.Run(t.Context(), tree) })
			synctest.Wait()
		}
		for _, self := range []string{nodeC, nodeB2, nodeB, nodeA} {
			network := peer.New(self, peer.Roles(), zap.NewNop())
			listeners[self] = pipeListener{make(chan net.Conn), t.Context()}
			c.fleet = New(Config{Network: network, Self: self, Client: c, Assignment: c.assignment, Owned: func(string) *discovery.Target { return c.ownedBy(self) }})
			server, listener := &http.Server{Handler: network}, listeners[self]
			running.Go(func() { _ = server.Serve(listener); _ = server.Close() })
			c.join(network)
		}
		test(c)
	})
}

func (c *testCluster) ownedBy(node string) *discovery.Target {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = append(c.asked, node)
	if node != c.owner {
		return nil
	}
	return new(c.target)
}

func (c *testCluster) assignment(ctx context.Context) (map[string][]shard.Shard, error) {
	c.assignmentReads++
	if c.assigned == "" { // the coordinator is out of reach
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return map[string][]shard.Shard{c.assigned: {{Name: shop.Item()}}}, nil
}

func (c *testCluster) Call(_ context.Context, _ sentinel.Endpoint, _ string, command sentinel.Command) ([]byte, error) {
	return []byte(command.Name), c.machineErr
}

// wantCall checks which nodes one call involves, and how often the assignment has been read so far.
func (c *testCluster) wantCall(reads int, nodes ...string) {
	c.t.Helper()
	c.asked = nil
	reply, err := c.fleet.Call(c.t.Context(), shop, sentinel.Command{Name: "version"})
	asked := slices.Compact(slices.Sorted(slices.Values(c.asked)))
	if string(reply) != "version" || err != nil || c.assignmentReads != reads || !slices.Equal(asked, nodes) {
		c.t.Errorf("got %q (%v) from %v after %d reads, want %v after %d", reply, err, asked, c.assignmentReads, nodes, reads)
	}
}

func TestOnlyTheOwnerIsAskedAndTheAssignmentIsReadOnce(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.wantCall(1, nodeC)
		time.Sleep(2 * minRereadInterval)
		c.wantCall(1, nodeC)
	})
}

func TestAMachineThatMovesIsFoundBeforeTheAssignmentIsReadAgain(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.wantCall(1, nodeC)
		c.owner, c.assigned = nodeB2, "127.0.0.2@-@8"
		c.wantCall(1, nodeA, nodeB, nodeB2, nodeC)
		c.wantCall(1, nodeA, nodeB, nodeB2, nodeC)
		time.Sleep(minRereadInterval)
		c.wantCall(2, nodeB, nodeB2)
	})
}

func TestAMachineIsFoundWithoutTheCoordinator(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		c.assigned = ""
		c.wantCall(1, nodeA, nodeB, nodeB2, nodeC)
	})
}

func TestErrorsKeepTheirIdentityBetweenNodes(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		want := func(cause error, write bool) {
			if _, err := c.fleet.Call(c.t.Context(), shop, sentinel.Command{Write: write}); !errors.Is(err, cause) {
				c.t.Errorf("got %v, want %v", err, cause)
			}
		}
		c.target.Unverified = true
		for _, cause := range []error{sentinel.ErrUnsupported, sentinel.ErrNotSaved, sentinel.ErrRefused, sentinel.ErrUnreachable} {
			c.machineErr = fmt.Errorf("wrapped: %w", cause)
			want(cause, false)
		}
		want(ErrUntrusted, true)
		c.owner = ""
		want(ErrNoWorker, false)
	})
}

// The method names and JSON keys here are those that nodes of earlier releases use.
func TestAnOlderNodeCanCallThisOne(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		old := peer.New("127.0.0.4:1", nil, zap.NewNop())
		c.join(old)
		c.machineErr = sentinel.ErrRefused
		owner, ownerErr := peer.Define[string, string](old, "owner", nil).Call(c.t.Context(), nodeC, shop.Item())
		request := json.RawMessage(`{"Item":"shop@127.0.0.9:8719","Command":{"Name":"hi"}}`)
		reply, err := peer.Define[json.RawMessage, json.RawMessage](old, "command", nil).Call(c.t.Context(), nodeC, request)
		want := fmt.Sprintf(`{"Reply":"aGk=","Error":%q,"Cause":5}`, sentinel.ErrRefused)
		if err = errors.Join(ownerErr, err); err != nil || owner != nodeC || string(reply) != want {
			c.t.Errorf("got %s from %s (%v), want %s", reply, owner, err, want)
		}
	})
}
