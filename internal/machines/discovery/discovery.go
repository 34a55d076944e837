// Package discovery follows machines as they come and go. It turns stock
// heartbeats and a stock dashboard's list into items, removes the items of silent
// machines, turns items into the fetch job's shards, and records each arrival and departure.
package discovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path"
	"slices"
	"strings"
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
	// Poll puts a question to Answer on every node, this one included. It
	// returns the answers that came in time, and an error if any did not.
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
	// incarnation changes whenever a node forgets what it has heard.
	incarnation string
	// heard has the heartbeats to this node, and listed those to the dashboard.
	heard, listed heard
	follower      follower
	census        census
	backlog       backlog
	hearing       hearing
}

// New returns a Discovery, which takes heartbeats at once.
func New(config Config) *Discovery {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.MaxApps = cmp.Or(config.MaxApps, DefaultMaxApps)
	config.MaxMachines = cmp.Or(config.MaxMachines, DefaultMaxMachines)
	config.Log = cmp.Or(config.Log, zap.NewNop())
	d := &Discovery{config: config, incarnation: rand.Text(), heard: heard{beats: map[string]beat{}}, listed: heard{beats: map[string]beat{}}}
	d.backlog.waiting = map[backlogKey]unrecorded{}
	if config.Dashboard != nil {
		d.follower.read, d.follower.failure = time.Now(), errNotRead
	}
	return d
}

// A Target is an announced machine. The config of its shard reads as one.
type Target struct {
	transport.Machine
	// Since is when it was first heard of.
	Since time.Time `json:"since"`
	// Ephemeral marks an item that the service keeps alive itself.
	Ephemeral bool `json:"ephemeral,omitempty"`
	// Departed is when its item went. Its log is still being drained.
	Departed time.Time `json:"departed,omitzero"`
	// Via is its endpoint, if that is not simply the announced address.
	Via sentinel.Endpoint `json:"via,omitzero"`
}

// Endpoint returns where every call to the machine goes.
func (t Target) Endpoint() sentinel.Endpoint { return cmp.Or(t.Via, sentinel.At(t.Address())) }

// Targets returns the machines of an app, or of all apps if that is empty,
// sorted by app and address.
func (d *Discovery) Targets(ctx context.Context, app string) ([]Target, error) {
	targets, _, err := d.Survey(ctx, app)
	return targets, err
}

// Survey is Targets that also says, by name, why each other item is ignored.
func (d *Discovery) Survey(ctx context.Context, app string) (targets []Target, ignored map[string]error, err error) {
	items, err := d.items(ctx, app)
	if err != nil {
		return nil, nil, err
	}
	call := d.newRoster().update(items)
	for _, item := range call.admitted {
		targets = append(targets, item.Value.Target)
	}
	slices.SortFunc(targets, func(a, b Target) int {
		return cmp.Or(strings.Compare(a.App, b.App), a.Address().Compare(b.Address()))
	})
	return targets, call.refused, nil
}

// Apps returns the sorted names of the apps that have an item.
func (d *Discovery) Apps(ctx context.Context) ([]string, error) {
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	names, err := session.List(ctx, transport.ItemsDir)
	for i, name := range names {
		names[i] = appOfItem(name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(app string) bool { return app == "" }), err
}

func (d *Discovery) items(ctx context.Context, app string) ([]cluster.Entry, error) {
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return nil, fmt.Errorf("list machines: %w", err)
	}
	items, err := cluster.Children(ctx, itemReader{session}, transport.ItemsDir, func(name string) bool {
		return app == "" || appOfItem(name) == app
	})
	if err != nil {
		return nil, fmt.Errorf("list machines: %w", err)
	}
	return items, nil
}

// An itemReader shows an item that cannot be read as one without data, as a
// watch does, so that it does not hide the others.
type itemReader struct{ cluster.Session }

func (r itemReader) Get(ctx context.Context, key string) (cluster.Entry, error) {
	blank := cluster.Entry{Name: path.Base(key)}
	if !isPlain(key) {
		return blank, nil
	}
	entry, err := r.Session.Get(ctx, key)
	if errors.Is(err, fs.ErrPermission) {
		return blank, nil
	}
	return entry, err
}

// appOfItem also reads a name whose "@" and ":" are encoded. It returns "" for
// a name that is no item's.
func appOfItem(name string) string {
	text, _ := cluster.Unescape(name)
	return text[:max(0, strings.LastIndexByte(text, '@'))]
}

// Remove deletes a machine's item, and reports whether there was one. A machine
// that is alive comes back with its next heartbeat.
func (d *Discovery) Remove(ctx context.Context, app string, address netip.AddrPort) (bool, error) {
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
		err := session.Commit(ctx, cluster.Delete(itemKey(name), cluster.AnyVersion))
		if err != nil && !errors.Is(err, cluster.ErrNotFound) {
			return false, err
		}
		removed = removed || err == nil
	}
	return removed, nil
}

func itemKey(name string) string { return transport.ItemsDir + "/" + name }
