package safecopy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
)

// copyTimeout is how long a commit waits for its change to reach the store. After that it succeeds anyway.
const copyTimeout = 2 * time.Second

// A session wraps the coordinator's, and is lost as soon as that is found to have lost data. Its commits stamp
// the units that they change, and wait briefly for the store.
type session struct {
	keeper *Keeper
	inner  cluster.Session
	life   context.Context
	end    context.CancelFunc
}

func newSession(ctx context.Context, k *Keeper, inner cluster.Session) *session {
	s := &session{keeper: k, inner: inner}
	s.life, s.end = context.WithCancel(ctx)
	return s
}

func (s *session) err() error {
	select {
	case <-s.inner.Lost():
	case <-s.life.Done():
	default:
		return nil
	}
	return cluster.ErrLost
}

func (s *session) Lost() <-chan struct{} { return s.life.Done() }

func (s *session) Get(ctx context.Context, key string) (cluster.Entry, error) {
	entry, err := s.inner.Get(ctx, key)
	if s.life.Err() != nil {
		return cluster.Entry{}, cluster.ErrLost
	}
	return entry, err
}

func (s *session) List(ctx context.Context, dir string) ([]string, error) {
	names, err := s.inner.List(ctx, dir)
	if s.life.Err() != nil {
		return nil, cluster.ErrLost
	}
	return names, err
}

func (s *session) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.life, cancel)
	context.AfterFunc(ctx, func() { stop() })
	return s.inner.Watch(ctx, dir)
}

func (s *session) Commit(ctx context.Context, ops ...cluster.Op) error {
	if err := s.err(); err != nil {
		return err
	}
	var units []unit
	for _, op := range ops {
		if u := unitOf(op.Path); u != "" && op.Action != cluster.ActionCheck && !slices.Contains(units, u) {
			units = append(units, u)
		}
	}
	if len(units) == 0 {
		return s.inner.Commit(ctx, ops...)
	}
	if err := s.commitChecked(ctx, ops); err != nil {
		return err
	}
	for _, u := range units {
		if err := s.stamp(ctx, u); err != nil {
			return fmt.Errorf("note the change for the copy: %w", err)
		}
	}
	s.keeper.awaitCopied(ctx, units)
	return nil
}

// awaitCopied waits until the store has the units. It returns at once if the store is known to be failing or slow.
func (k *Keeper) awaitCopied(ctx context.Context, units []unit) {
	timed, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	if !k.await(timed, func() bool { return k.storeErr != nil || !slices.ContainsFunc(units, k.uncopied) }) && ctx.Err() == nil {
		k.update(func() { k.storeErr = fmt.Errorf("the store has not answered in %v", copyTimeout) })
	}
}

// commitChecked commits, unless another node is restoring the coordinator. It stamps the removal of an account
// in the same commit, so that the removal is never mistaken for a loss.
func (s *session) commitChecked(ctx context.Context, ops []cluster.Op) error {
	for {
		all := append([]cluster.Op{cluster.Check(checkedKey, cluster.AnyVersion)}, ops...)
		var removals []finding
		for _, op := range ops {
			if u := unitOf(op.Path); op.Action == cluster.ActionDelete && u.isAccount() {
				f, err := find(ctx, s.inner, u, s.keeper.latest(u))
				if err != nil {
					return err
				}
				f.stamp, f.Content = f.nextStamp(nil), nil
				all, removals = append(all, f.stampKey.set(f.encode())), append(removals, f)
			}
		}
		err := s.inner.Commit(ctx, all...)
		if err == nil {
			for _, f := range removals {
				s.keeper.remember(f.record)
			}
		}
		if !cluster.IsConflict(err) {
			return err
		}
		if mark, err := readKey(ctx, s.inner, checkedKey); err != nil {
			return err
		} else if !mark.exists {
			return errors.Join(cluster.ErrLost, access.ErrHealing)
		}
		if !slices.ContainsFunc(removals, func(f finding) bool {
			now, err := readKey(ctx, s.inner, f.stampKey.path)
			return err == nil && (now.exists != f.stampKey.exists || now.Version != f.stampKey.Version)
		}) {
			return err
		}
	}
}

// stamp gives a changed unit its new stamp, and remembers its state.
func (s *session) stamp(ctx context.Context, u unit) error {
	for {
		f, err := examine(ctx, s.inner, u, s.keeper.latest(u))
		switch {
		case err != nil:
			return err
		case f.isLost():
			return access.ErrHealing
		case f.verdict == vanished:
			return nil
		case f.verdict == changed:
			f.record, err = f.accept(ctx, s.inner)
			if cluster.IsConflict(err) {
				continue
			} else if err != nil {
				return err
			}
		}
		s.keeper.remember(f.record)
		return nil
	}
}
