package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"
)

// HoldByPolling is Hold for a key in a large directory, where n holders that each watch all n keys would cost too
// much. It reads only its own key, about once in each interval.
//
// It replaces whatever it finds at first, and a persistent key at any time. If another session takes the key later, it
// waits until that session releases it.
func HoldByPolling(ctx context.Context, session Session, key string, data []byte, interval time.Duration, log *zap.Logger) error {
	defer release(ctx, session, key)
	for held := false; ; held = true {
		entry, err := session.Get(ctx, key)
		switch {
		case err == nil && entry.Mine && bytes.Equal(entry.Data, data):
		case err == nil && held && entry.Ephemeral && !entry.Mine:
			log.Warn("another live process has taken our key: give each its own address", zap.String("key", key))
		case err == nil || errors.Is(err, ErrNotFound):
			err = takeOver(ctx, session, key, data)
		}
		if err != nil {
			return fmt.Errorf("hold %s: %w", key, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-session.Lost():
			return ErrLost
		case <-time.After(interval/2 + rand.N(interval)):
		}
	}
}
