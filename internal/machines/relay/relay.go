// Package relay runs a command on any machine from any node. The command goes through
// the worker that fetches the machine's metrics, since other nodes may have no route to it.
package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/shard"
)

var (
	// ErrNoMachine reports an address that is not among an app's machines.
	ErrNoMachine = errors.New("no such machine")
	// ErrNoWorker reports a machine that no worker owns.
	ErrNoWorker = errors.New("no worker has the machine: it has just arrived, its worker is being replaced, or --allow-targets leaves it out")
	// ErrUntrusted reports a write to a machine that may belong to another app.
	ErrUntrusted = errors.New("the machine is not verified, so it gets no write: " +
		"its heartbeats must come from the address that it announces, directly or by a trusted proxy, or carry the heartbeat token, which a Java service can send from Sentinel 1.7.1 on")
)

// A Client runs commands, as *sentinel.Client does.
type Client interface {
	Call(ctx context.Context, target sentinel.Endpoint, version string, command sentinel.Command) ([]byte, error)
}

// A Directory lists the announced machines, as *discovery.Discovery does.
type Directory interface {
	// Targets returns an app's machines, or those of all apps if app is empty.
	Targets(ctx context.Context, app string) ([]discovery.Target, error)
	// Apps returns the apps that have a machine.
	Apps(ctx context.Context) ([]string, error)
}

// Config is what a Fleet needs.
type Config struct {
	Network *peer.Network
	// Self is the ip:port at which other nodes reach this one.
	Self      string
	Directory Directory
	Client    Client
	// Owned returns the machine with this item name, or nil if this node does not own it.
	Owned func(item string) *discovery.Target
	// Assignment reads the fetch job's shards, by worker id. It is called only if there are several workers.
	Assignment func(context.Context) (map[string][]shard.Shard, error)
}

// A Fleet reaches all machines. It is safe for concurrent use.
type Fleet struct {
	Directory
	config Config
	owners owners
	// claim takes an item name. A node answers with its own address if it owns the machine, and otherwise with "".
	claim peer.Method[string, string]
	run   peer.Method[request, response]
}

// New returns a fleet, and makes this node run other nodes' commands on the machines that it owns.
func New(config Config) *Fleet {
	f := &Fleet{Directory: config.Directory, config: config, owners: owners{read: config.Assignment}}
	f.run = peer.Define(config.Network, "command", f.runHere)
	f.claim = peer.Define(config.Network, "owner", func(_ context.Context, item string) (string, error) {
		if config.Owned(item) == nil {
			return "", nil
		}
		return config.Self, nil
	})
	return f
}

// request and response travel between nodes, so their field names must not change.
type request struct {
	Item    string
	Command sentinel.Command
}

type response struct {
	Reply []byte
	Error string
	// Cause is 1 plus the index in causes of the error that Error wraps, or 0 for any other error.
	Cause int
}

// causes are the errors that errors.Is still matches on the calling node. Add new ones at the end.
var causes = []error{ErrNoWorker, ErrUntrusted, sentinel.ErrUnsupported, sentinel.ErrNotSaved, sentinel.ErrRefused, sentinel.ErrUnreachable}

type remoteError struct {
	text  string
	cause error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.cause }

func (f *Fleet) runHere(ctx context.Context, r request) (out response, err error) {
	switch target := f.config.Owned(r.Item); {
	case target == nil:
		err = ErrNoWorker
	case r.Command.Write && !target.Verified():
		err = ErrUntrusted
	case r.Command.Write && target.Contested() != nil:
		err = target.Contested()
	default:
		out.Reply, err = f.config.Client.Call(ctx, target.Endpoint(), target.Version, r.Command)
	}
	if err != nil {
		out.Error = err.Error()
		out.Cause = 1 + slices.IndexFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	return out, nil
}

// Call runs a command on a machine, at most once. The caller must audit a write. The error may
// wrap ErrNoWorker, ErrUntrusted, or sentinel's ErrUnsupported, ErrNotSaved, ErrRefused or ErrUnreachable.
func (f *Fleet) Call(ctx context.Context, target discovery.Target, command sentinel.Command) ([]byte, error) {
	node, err := f.Owner(ctx, target.Item())
	if err != nil {
		return nil, err
	}
	out, err := f.run.Call(ctx, node, request{target.Item(), command})
	if err == nil && out.Error != "" {
		failed := remoteError{text: out.Error}
		if 0 < out.Cause && out.Cause <= len(causes) {
			failed.cause = causes[out.Cause-1]
		}
		err = failed
	}
	return out.Reply, err
}

// Machine returns the app's machine at the address. If app is empty, the machine may belong to any app.
func (f *Fleet) Machine(ctx context.Context, app string, address netip.AddrPort) (discovery.Target, error) {
	targets, err := f.Targets(ctx, app)
	if at := slices.IndexFunc(targets, func(t discovery.Target) bool { return t.Address() == address }); at >= 0 {
		return targets[at], nil
	}
	return discovery.Target{}, cmp.Or(err, fmt.Errorf("%w: app %.64q has none at %s", ErrNoMachine, app, address))
}

// A Caller runs commands on one machine.
type Caller func(context.Context, sentinel.Command) ([]byte, error)

// To returns the Caller of a machine, which works from any node.
func (f *Fleet) To(target discovery.Target) Caller {
	return func(ctx context.Context, command sentinel.Command) ([]byte, error) {
		return f.Call(ctx, target, command)
	}
}

// Direct returns the Caller of a machine that this node owns.
func Direct(client Client, target discovery.Target) Caller {
	return func(ctx context.Context, command sentinel.Command) ([]byte, error) {
		return client.Call(ctx, target.Endpoint(), target.Version, command)
	}
}

// Ask runs a command that only reads, and decodes its JSON reply.
func Ask[T any](ctx context.Context, call Caller, name string, parameters url.Values) (reply T, err error) {
	text, err := call(ctx, sentinel.Command{Name: name, Parameters: parameters})
	if err == nil && json.Unmarshal(text, &reply) != nil {
		err = sentinel.ErrNotSentinel // the decoder's own error could leak parts of the reply
	}
	return reply, err
}

// Each calls work with the index of every item, up to 64 at a time. Result i is the error of item i.
func Each[T any](items []T, work func(i int) error) []error {
	var group errgroup.Group
	group.SetLimit(64)
	errs := make([]error, len(items))
	for i := range items {
		group.Go(func() error { errs[i] = work(i); return nil })
	}
	_ = group.Wait() // the errors are in errs
	return errs
}
