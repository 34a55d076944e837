package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
)

// Hold keeps an ephemeral key in place until ctx ends or the session is lost, and then removes it if it can. It
// watches the key's directory, which should be small. A key left by an earlier session is replaced, but only once in a
// call, so that two live processes with one name do not keep taking it from each other.
func Hold(ctx context.Context, session Session, key string, data []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer release(ctx, session, key)
	held := false
	for entries := range session.Watch(ctx, path.Dir(key)) {
		at := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == path.Base(key) })
		switch {
		case at >= 0 && entries[at].Mine && bytes.Equal(entries[at].Data, data):
			held = true
		case at >= 0 && held:
			return fmt.Errorf("another live process claims %s: give each node its own address", key)
		default:
			if err := takeOver(ctx, session, key, data); err != nil {
				return fmt.Errorf("create %s: %w", key, err)
			}
		}
	}
	return ErrWatchEnded
}

// takeOver makes key an ephemeral key of this session, whoever owns it now. The guards go into the same commit.
func takeOver(ctx context.Context, session Session, key string, data []byte, guards ...Op) error {
	entry, err := session.Get(ctx, key)
	switch {
	case err == nil && entry.Mine && bytes.Equal(entry.Data, data):
		return nil
	case err == nil:
		guards = append(guards, Delete(key, entry.Version))
	case !errors.Is(err, ErrNotFound):
		return err
	}
	return session.Commit(ctx, append(guards, CreateEphemeral(key, data))...)
}

// release deletes key if it is ours. If that fails, the key times out.
func release(ctx context.Context, session Session, key string) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if entry, err := session.Get(ctx, key); err == nil && entry.Mine {
		_ = session.Commit(ctx, Delete(key, entry.Version))
	}
}
