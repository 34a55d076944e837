// Package ctxlock has a lock for code that holds it across I/O.
package ctxlock

import (
	"context"
	"sync"
)

// A Mutex lets a waiter give up when its context ends. Unlike sync.Mutex, it also lets the clock
// of testing/synctest advance while one waits. Its zero value is unlocked.
type Mutex struct {
	init sync.Once
	held chan struct{}
}

// Lock returns the context's error if that ends first. Otherwise the caller must Unlock.
func (m *Mutex) Lock(ctx context.Context) error {
	m.init.Do(func() { m.held = make(chan struct{}, 1) })
	select {
	case m.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unlock lets the next waiter in.
func (m *Mutex) Unlock() { <-m.held }
