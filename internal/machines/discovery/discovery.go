// Package discovery follows machines as they come and go. Each machine has an item: its key in the coordinator.
// The package turns stock heartbeats and a stock dashboard's list into items, removes the items of silent
// machines, turns items into the fetch job's shards, and stores each arrival and departure as a store.Stay.
package discovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

// The defaults of Config.
const (
	DefaultTimeout     = time.Minute
	DefaultMaxApps     = 5_000
	DefaultMaxMachines = 100_000
)

// Config is what a Discovery needs.
type Config struct {
	Coordinator cluster.Coordinator
	Documents   store.Documents
	// Node is this node's ip:port.
	Node string
	// Timeout is how long a machine may be silent before its item is removed,
	// and how long its shard then outlives the item.
	Timeout              time.Duration
	MaxApps, MaxMachines int
	// Routes say where machines are dialled. Shards carry the result, so all
	// workers follow the routes of the node that leads the fetch job.
	Routes sentinel.Routes
	// Dashboard, if set, lists a stock dashboard's machines, which are then followed.
	Dashboard func(context.Context) (stockdashboard.Listing, error)
	// Poll calls Answer on every node, this one included. It returns the answers that came in time, and an error
	// if any did not.
	Poll func(context.Context, Question) ([]Answer, error)
	// NewestBlocks reads from the store how far each machine's log has been collected.
	NewestBlocks NewestBlocks
	// Ready, if set, reports whether a load balancer is asked to send heartbeats to this node.
	Ready func() bool
	Log   *zap.Logger
}

// A Discovery is one node's part in following the fleet. It is safe for concurrent use.
type Discovery struct {
	config Config
	// incarnation is random for each process, so the leader can tell that a node has restarted and forgotten its
	// heartbeats.
	incarnation string
	// direct has the heartbeats sent to this node, and listed those sent to the stock dashboard.
	direct, listed beatCache
	mirror         *mirror
	follower       follower
	itemCount      itemCount
	backlog        backlog
	receiver       receiver
}

// New returns a Discovery, which takes heartbeats at once.
func New(config Config) *Discovery {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.MaxApps = cmp.Or(config.MaxApps, DefaultMaxApps)
	config.MaxMachines = cmp.Or(config.MaxMachines, DefaultMaxMachines)
	config.Log = cmp.Or(config.Log, zap.NewNop())
	d := &Discovery{config: config, incarnation: rand.Text(), mirror: newMirror(), direct: beatCache{beats: map[string]beat{}}, listed: beatCache{beats: map[string]beat{}}}
	d.backlog.waiting = map[backlogKey]unrecorded{}
	if config.Dashboard != nil {
		d.follower.read, d.follower.failure = time.Now(), errNotRead
	}
	return d
}

// A Target is an announced machine. The config of its shard can be unmarshalled into one.
type Target struct {
	transport.Machine
	// Since is when the machine was first heard of.
	Since time.Time `json:"since"`
	// Ephemeral marks an item that the service keeps alive itself.
	Ephemeral bool `json:"ephemeral,omitempty"`
	// Departed is when its item was removed, or zero. The rest of its log is still being read.
	Departed time.Time `json:"departed,omitzero"`
	// Via is its endpoint, if that is not simply the announced address.
	Via sentinel.Endpoint `json:"via,omitzero"`
	// Rival is set only in a shard's config.
	Rival Rival `json:"rival,omitzero"`
}

// Endpoint returns where every call to the machine goes.
func (t Target) Endpoint() sentinel.Endpoint { return cmp.Or(t.Via, sentinel.At(t.Address())) }

// Remove deletes a machine's item, and reports whether there was one. A machine
// that is alive comes back with its next heartbeat. The operations in along are committed with the deletion, or not at all.
func (d *Discovery) Remove(ctx context.Context, app string, address netip.AddrPort, along ...cluster.Op) (bool, error) {
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return false, err
	}
	names, err := session.List(ctx, transport.ItemsDir)
	if err != nil {
		return false, err
	}
	// A service may have encoded more of the name than we do.
	wanted, _ := cluster.Unescape(transport.Machine{App: app, IP: address.Addr(), Port: address.Port()}.Item())
	removed := false
	for _, name := range names {
		if text, _ := cluster.Unescape(name); text != wanted {
			continue
		}
		before := d.mirror.latest().find(name)
		err := session.Commit(ctx, append(slices.Clip(along), cluster.Delete(itemKey(name), cluster.AnyVersion))...)
		if err != nil && !errors.Is(err, cluster.ErrNotFound) {
			return false, err
		}
		if err == nil {
			removed, along = true, nil
			d.mirror.wrote(name, func(it item) bool { return it == nil || before != nil && !it.Created.Equal(before.Created) })
		}
	}
	return removed, nil
}

func itemKey(name string) string { return transport.ItemsDir + "/" + name }
