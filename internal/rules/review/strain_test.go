package review

import (
	"math/rand/v2"
	"testing"
)

func TestARiseWithLoadIsFoundAtItsLoad(t *testing.T) {
	for name, c := range map[string]struct {
		rt   func(minute int, load float64) float64
		from float64
	}{
		"a knee at 300":            {func(_ int, load float64) float64 { return 10 + max(0, load-300)/2 }, 300},
		"no rise":                  {func(int, float64) float64 { return 10 }, 0},
		"an incident at some load": {func(minute int, _ float64) float64 { return map[bool]float64{true: 900, false: 10}[minute < 30] }, 0},
		"slower when idle":         {func(_ int, load float64) float64 { return 10 + 2000/load }, 0},
	} {
		random, readings := rand.New(rand.NewPCG(1, 1)), make([]reading, 1440)
		for minute := range readings {
			load := 50 + 450*random.Float64()
			readings[minute] = reading{load, c.rt(minute, load) * (0.8 + 0.4*random.Float64())}
		}
		if s, found := rise(readings, func(usual float64) float64 { return 1.5*usual + 2 }); found != (c.from > 0) || found && (s.Load < c.from || s.Load > c.from+30) {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}
