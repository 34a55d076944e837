package main

import (
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
)

// atEachPhase repeats a measurement for each second of a window, since much of
// the result is the wait for a firing.
func atEachPhase[T int | time.Duration](figure string, measure func(awaitPhase func()) (T, error)) error {
	var results []T
	for phase := time.Second / 2; phase < metric.WindowLength; phase += time.Second {
		result, err := measure(func() { time.Sleep(time.Until((metric.WindowAt(time.Now()) + 1).Time().Add(phase))) })
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	report(figure, "worst %v of %v", slices.Max(results), results)
	return nil
}

func since(began time.Time) time.Duration { return time.Since(began).Round(time.Second / 10) }
