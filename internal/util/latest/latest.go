// Package latest passes on a changing value, dropping the states that a slow
// receiver has not taken.
package latest

// A Value is a channel that holds the most recent state. It has one sender.
type Value[T any] chan T

// New returns an empty Value.
func New[T any]() Value[T] { return make(Value[T], 1) }

// Set replaces whatever has not been received. It never blocks.
func (v Value[T]) Set(state T) {
	select {
	case <-v:
	default:
	}
	v <- state
}
