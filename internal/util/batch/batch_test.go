package batch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/util/batch"
)

var errNegative = errors.New("a negative item")

// start runs a batcher of three items or one second, whose flush takes a minute.
// A flush's result is its items and when it began.
func start(t *testing.T) *batch.Batcher[int, string] {
	began := time.Now()
	b := batch.New(3, time.Second, func(_ context.Context, items []int) (string, error) {
		defer time.Sleep(time.Minute)
		if slices.Min(items) < 0 {
			return "", errNegative
		}
		return fmt.Sprint(items, " at ", time.Since(began)), nil
	})
	go b.Run(t.Context())
	return b
}

// results makes the calls 100 ms apart.
func results(t *testing.T, b *batch.Batcher[int, string], calls ...[]int) []string {
	got := make([]string, len(calls))
	var callers sync.WaitGroup
	for i, items := range calls {
		callers.Go(func() {
			out, err := b.Do(t.Context(), items...)
			got[i] = out
			if err != nil {
				got[i] = err.Error()
			}
		})
		time.Sleep(100 * time.Millisecond)
	}
	callers.Wait()
	return got
}

func TestCallsShareABatchAndItsResult(t *testing.T) {
	check := func(name string, calls [][]int, want ...string) {
		t.Helper()
		synctest.Test(t, func(t *testing.T) {
			if got := results(t, start(t), calls...); !slices.Equal(got, want) {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		})
	}
	check("lingering counts from the first call", [][]int{{1}, {2}}, "[1 2] at 1s", "[1 2] at 1s")
	check("a full batch goes at once, and no call is split", [][]int{{1}, {2, 3, 4}}, "[1 2 3 4] at 100ms", "[1 2 3 4] at 100ms")
	check("one flush at a time", [][]int{{1, 2, 3}, {4, 5}, {6}}, "[1 2 3] at 0s", "[4 5 6] at 1m0s", "[4 5 6] at 1m0s")
	check("an error ends with its batch", [][]int{{1}, {2, -3}, {4}}, "a negative item", "a negative item", "[4] at 1m1.1s")
}

func TestACallerThatGivesUpHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		// The first leaves during its flush, and the second before it gets a place.
		for _, items := range [][]int{{1, 2, 3}, {4}} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := b.Do(ctx, items...); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			cancel()
		}
		if got, err := b.Do(t.Context(), 5); got != "[5] at 1m1s" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
