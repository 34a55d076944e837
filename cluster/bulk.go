package cluster

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// concurrentReads keeps a pipelined connection busy.
	concurrentReads = 64
	// fenceBytes is the room left in each commit for the check that a leader's session adds to it.
	fenceBytes = 8 << 10
)

// Children reads the children of dir whose names pass the filter, sorted by
// name. A nil filter passes all. The reads are not one snapshot.
func Children(ctx context.Context, session Session, dir string, filter func(name string) bool) ([]Entry, error) {
	names, err := session.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	if filter != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return !filter(name) })
	}
	entries := make([]Entry, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReads)
	for i, name := range names {
		group.Go(func() (err error) {
			if entries[i], err = session.Get(ctx, dir+"/"+name); errors.Is(err, ErrNotFound) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == "" }), nil
}

// CommitAll applies any number of operations in order, in as many commits as
// their size needs. After an error a prefix may have been applied.
func CommitAll(ctx context.Context, session Session, ops []Op) error {
	for len(ops) > 0 {
		count, size := 1, fenceBytes+ops[0].Size()
		for ; count < len(ops) && size+ops[count].Size() <= MaxCommitBytes; count++ {
			size += ops[count].Size()
		}
		if err := session.Commit(ctx, ops[:count]...); err != nil {
			return err
		}
		ops = ops[count:]
	}
	return nil
}
