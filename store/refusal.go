package store

import (
	"context"
	"errors"

	"github.com/muster-metrics/muster/metric"
)

// A PartialError is returned by a Put that stored the blocks of all series except the refused ones.
type PartialError struct {
	// Refused has the cause for each series. It is not empty.
	Refused map[metric.Series]error
}

// Error returns one of the causes.
func (e *PartialError) Error() string { return e.Unwrap().Error() }

func (e *PartialError) Unwrap() error {
	for _, cause := range e.Refused {
		return cause
	}
	return nil
}

// ErrorFor returns what the result of a Put means for one series: nil if all its blocks are stored.
func ErrorFor(series metric.Series, err error) error {
	if partial, is := errors.AsType[*PartialError](err); is {
		return partial.Refused[series]
	}
	return err
}

type makingRoomKey struct{}

// ToMakeRoom returns a context for the small writes that are needed before old data can be dropped. A store
// whose disk is nearly full still accepts documents and roll-ups that are written with it.
func ToMakeRoom(ctx context.Context) context.Context {
	return context.WithValue(ctx, makingRoomKey{}, true)
}

// MakesRoom reports whether the context came from ToMakeRoom.
func MakesRoom(ctx context.Context) bool { return ctx.Value(makingRoomKey{}) != nil }
