package backend

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
)

// After a refresh a watch pauses for as long as the refresh took, within these bounds. A burst of changes then costs
// few refreshes, however large the directory.
const (
	minRefreshPause = 5 * time.Millisecond
	maxRefreshPause = time.Second
)

// A Mirror is a back end's copy of one directory.
type Mirror interface {
	// Refresh brings the copy up to date, and returns it sorted. It returns the
	// same slice if nothing has changed, and never modifies one it has returned.
	Refresh(ctx context.Context) ([]cluster.Entry, error)
	// Stale signals that a Refresh is due.
	Stale() <-chan struct{}
	// Close can be called while an abandoned Refresh is still running.
	Close()
}

// Watch implements cluster.Session over the mirror that open returns.
func (l *Lifetime) Watch(ctx context.Context, log *zap.Logger, dir string, open func() Mirror) <-chan []cluster.Entry {
	states := make(chan []cluster.Entry)
	if !l.Go(func() {
		defer close(states)
		err := CheckDir(dir)
		if err == nil {
			mirror := open()
			defer mirror.Close()
			err = l.follow(ctx, mirror, states)
		}
		if ctx.Err() == nil && l.Err() == nil {
			log.Warn("cannot watch a directory", zap.String("dir", dir), zap.Error(err))
		}
	}) {
		close(states)
	}
	return states
}

func (l *Lifetime) follow(ctx context.Context, mirror Mirror, states chan<- []cluster.Entry) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	var sent []cluster.Entry
	for first := true; ; first = false {
		began := time.Now()
		state, err := Call(ctx, l, func() ([]cluster.Entry, error) { return mirror.Refresh(ctx) })
		if err != nil {
			return err
		}
		pauseOver := time.After(min(max(time.Since(began), minRefreshPause), maxRefreshPause))
		if first || len(state) != len(sent) || (len(state) > 0 && &state[0] != &sent[0]) {
			sent = state
			select {
			case states <- slices.Clone(state):
			case <-ctx.Done():
			}
		}
		select {
		case <-pauseOver:
		case <-ctx.Done():
		}
		select {
		case <-mirror.Stale():
		case <-ctx.Done():
		}
	}
}

// Merge returns the sorted entries with changes applied; nil deletes a name.
// If that changes nothing it returns the slice it was given.
func Merge(entries []cluster.Entry, changes map[string]*cluster.Entry) []cluster.Entry {
	if len(changes) == 0 {
		return entries
	}
	merged := make([]cluster.Entry, 0, len(entries)+len(changes))
	rest, differs := entries, false
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		i, found := Find(rest, name)
		merged, rest = append(merged, rest[:i]...), rest[i:]
		change := changes[name]
		differs = differs || found != (change != nil) || (found && !equal(rest[0], *change))
		if found {
			rest = rest[1:]
		}
		if change != nil {
			merged = append(merged, *change)
		}
	}
	if !differs {
		return entries
	}
	return append(merged, rest...)
}

// Find returns where name is, or belongs, in sorted entries.
func Find(entries []cluster.Entry, name string) (int, bool) {
	return slices.BinarySearchFunc(entries, name, func(e cluster.Entry, name string) int { return strings.Compare(e.Name, name) })
}

func equal(a, b cluster.Entry) bool {
	return a.Version == b.Version && a.Created.Equal(b.Created) && a.Ephemeral == b.Ephemeral && a.Mine == b.Mine && bytes.Equal(a.Data, b.Data)
}

// Signal sends on a channel of capacity 1, unless a signal is already waiting there. It never blocks.
func Signal(oneSlot chan<- struct{}) {
	select {
	case oneSlot <- struct{}{}:
	default:
	}
}
