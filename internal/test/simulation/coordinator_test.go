package simulation

import (
	"context"
	"sync"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
)

const sessionTimeout = 10 * time.Second

// A coordinatorServer acts as ZooKeeper does: a client that is cut off learns at once that its
// session is in doubt, and its ephemeral keys go after the session time-out.
type coordinatorServer struct {
	mu      sync.Mutex
	tree    *standalone.Coordinator
	down    bool
	clients map[*coordinatorClient]bool
	// changed is closed and replaced when a client may have contact again.
	changed chan struct{}
}

func newCoordinatorServer() *coordinatorServer {
	tree, _ := standalone.Open("") // only a directory can fail
	return &coordinatorServer{tree: tree, clients: map[*coordinatorClient]bool{}, changed: make(chan struct{})}
}

// update makes a change, and then ends the contact of each client that is out of reach.
func (s *coordinatorServer) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	for c := range s.clients {
		if s.down || c.cut {
			c.loseContact()
		}
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

// setDown stops or starts the server, which keeps its data and its sessions.
func (s *coordinatorServer) setDown(down bool) { s.update(func() { s.down = down }) }

// wipe deletes all data and all sessions.
func (s *coordinatorServer) wipe() {
	s.update(func() {
		s.tree, _ = standalone.Open("")
		for c := range s.clients {
			c.loseContact()
			c.inner = s.tree.Connect()
		}
	})
}

func (s *coordinatorServer) connect() *coordinatorClient {
	c := &coordinatorClient{server: s}
	s.update(func() { c.inner, s.clients[c] = s.tree.Connect(), true })
	return c
}

// A coordinatorClient's fields are guarded by its server's lock.
type coordinatorClient struct {
	server  *coordinatorServer
	inner   *standalone.Coordinator
	cut     bool
	expiry  *time.Timer
	current *contact
}

func (c *coordinatorClient) loseContact() {
	if c.current != nil {
		c.current.end()
		c.current = nil
	}
}

func (c *coordinatorClient) setCut(cut bool) {
	c.server.update(func() {
		switch {
		case cut && !c.cut:
			c.expiry = time.AfterFunc(sessionTimeout, c.inner.Expire)
		case !cut && c.cut:
			c.expiry.Stop()
		}
		c.cut = cut
	})
}

func (c *coordinatorClient) Session(ctx context.Context) (cluster.Session, error) {
	for {
		c.server.mu.Lock()
		if c.current == nil && !c.cut && !c.server.down {
			if session, err := c.inner.Session(context.WithoutCancel(ctx)); err == nil {
				c.current = &contact{inner: session}
				c.current.life, c.current.end = context.WithCancel(context.Background())
			}
		}
		current, changed := c.current, c.server.changed
		c.server.mu.Unlock()
		if current != nil && ctx.Err() == nil {
			return current, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close leaves the ephemeral keys of a client that is cut off to its session's time-out.
func (c *coordinatorClient) Close() (err error) {
	c.server.update(func() {
		c.loseContact()
		delete(c.server.clients, c)
		if !c.cut {
			err = c.inner.Close()
		}
	})
	return err
}

// A contact is a session that is lost as soon as its client is out of reach.
type contact struct {
	inner cluster.Session
	life  context.Context
	end   context.CancelFunc
}

func (c *contact) Lost() <-chan struct{} { return c.life.Done() }

func (c *contact) Get(ctx context.Context, path string) (cluster.Entry, error) {
	if c.life.Err() != nil {
		return cluster.Entry{}, cluster.ErrLost
	}
	return c.inner.Get(ctx, path)
}

func (c *contact) List(ctx context.Context, dir string) ([]string, error) {
	if c.life.Err() != nil {
		return nil, cluster.ErrLost
	}
	return c.inner.List(ctx, dir)
}

func (c *contact) Commit(ctx context.Context, ops ...cluster.Op) error {
	if c.life.Err() != nil {
		return cluster.ErrLost
	}
	return c.inner.Commit(ctx, ops...)
}

func (c *contact) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(c.life, cancel)
	return c.inner.Watch(ctx, dir)
}
