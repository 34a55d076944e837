// Package shard decides which worker owns which shard of a job: Assign is the
// pure decision, and Leader is the loop that keeps the coordinator in step with it.
package shard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"unicode/utf8"

	"github.com/muster-metrics/muster/cluster"
)

// Pool stands in for a worker's id where a shard has no owner.
const Pool = "@pool"

const (
	maxNameBytes   = 4 << 10
	maxConfigBytes = 256 << 10
)

// A Shard is one unit of a job's work.
type Shard struct {
	// Name is unique in the job, and up to 4 KiB of UTF-8.
	Name string `json:"name"`
	// Address, if set, restricts the shard to workers that may reach it.
	Address netip.Addr `json:"address,omitzero"`
	// Config is for the job, and may be up to 256 KiB.
	Config json.RawMessage `json:"config,omitempty"`
}

// check names the first shard that cannot be stored. Invalid JSON in a config is found later, when it is encoded.
func check(shards []Shard) error {
	seen := make(map[string]bool, len(shards))
	for _, shard := range shards {
		switch {
		case len(shard.Name) > maxNameBytes || !utf8.ValidString(shard.Name):
			return fmt.Errorf("shard %.100q: its name must be UTF-8 of at most %d bytes", shard.Name, maxNameBytes)
		case len(shard.Config) > maxConfigBytes:
			return fmt.Errorf("shard %.100q: its config has %d bytes, and the limit is %d", shard.Name, len(shard.Config), maxConfigBytes)
		case seen[shard.Name]:
			return fmt.Errorf("shard %.100q is given twice", shard.Name)
		}
		seen[shard.Name] = true
	}
	return nil
}

// A Worker is a process that takes shards.
type Worker struct {
	// ID is a path segment, by convention "<ip>@-@<pid>".
	ID string `json:"-"`
	// Networks are the addresses that it may reach. None means all.
	Networks []netip.Prefix `json:"networks,omitempty"`
	// Draining workers get no shards.
	Draining bool `json:"draining,omitempty"`
}

// Takes reports whether the worker may be given the shard.
func (w Worker) Takes(shard Shard) bool {
	if w.Draining {
		return false
	}
	return !shard.Address.IsValid() || len(w.Networks) == 0 ||
		slices.ContainsFunc(w.Networks, func(network netip.Prefix) bool { return network.Contains(shard.Address.Unmap()) })
}

// A Source tells a job's leader what the shards are. It calls publish with the whole set, at the start and after each
// change, and returns only when ctx ends or it fails. Held lists the shards that the previous leader had assigned.
type Source func(ctx context.Context, session cluster.Session, held []Shard, publish func([]Shard)) error

// Fixed returns the source of a set that never changes.
func Fixed(shards ...Shard) Source {
	return func(ctx context.Context, _ cluster.Session, _ []Shard, publish func([]Shard)) error {
		publish(shards)
		<-ctx.Done()
		return ctx.Err()
	}
}
