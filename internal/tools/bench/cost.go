package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/metric"
)

// A cost is what some processes used while they collected.
type cost struct {
	samplesPerSecond float64
	// cores has a figure for each process.
	cores []float64
	// megabytes is the sum of their peaks of resident memory.
	megabytes float64
	// seconds are those that a node stored meanwhile.
	seconds oracle.Range
}

func (c cost) allCores() (sum float64) {
	for _, cores := range c.cores {
		sum += cores
	}
	return sum
}

// perMillion is in CPU-seconds for a million samples.
func (c cost) perMillion() float64 { return c.allCores() / c.samplesPerSecond * 1e6 }

func (c cost) String() string {
	return fmt.Sprintf("%.0f samples a second, %.3f cores, %.2f CPU-s per million, %.0f MB", c.samplesPerSecond, c.allCores(), c.perMillion(), c.megabytes)
}

// usage returns the CPU time and the peak resident memory of a process and its children.
func usage(pid int) (cpuSeconds, megabytes float64, err error) {
	processes, err := procfs.AllProcs()
	found := false
	for _, process := range processes {
		// An error means that some other process has just ended.
		if stat, err := process.Stat(); err == nil && stat.PGRP == pid {
			status, err := process.NewStatus()
			if err != nil {
				return 0, 0, err
			}
			found, cpuSeconds, megabytes = true, cpuSeconds+stat.CPUTime(), megabytes+float64(status.VmHWM)/1e6
		}
	}
	if err == nil && !found {
		err = fmt.Errorf("process %d has ended", pid)
	}
	return cpuSeconds, megabytes, err
}

// A cpuMeter adds up the CPU time that some processes take during calls.
type cpuMeter struct {
	seconds []float64 // of each process
	calls   int
}

func (m *cpuMeter) measure(pids []int, call func() error) error {
	if m.calls++; m.seconds == nil {
		m.seconds = make([]float64, len(pids))
	}
	add := func(sign float64) (failure error) {
		for i, pid := range pids {
			seconds, _, err := usage(pid)
			m.seconds[i], failure = m.seconds[i]+sign*seconds, cmp.Or(failure, err)
		}
		return failure
	}
	return cmp.Or(add(-1), call(), add(1))
}

// meanMillis returns what each process took during an average call.
func (m *cpuMeter) meanMillis() (millis []float64) {
	for _, seconds := range m.seconds {
		millis = append(millis, seconds*1000/float64(m.calls))
	}
	return millis
}

// measure takes whole windows, starting and ending in the idle time between two firings. A span of whole minutes has
// its share of roll-ups.
func measure(ctx context.Context, traffic []simulator.Traffic, span time.Duration, pids ...int) (cost, error) {
	first := metric.WindowAt(time.Now()) + 1
	end := first + metric.Window(max(1, span/metric.WindowLength))
	// Each firing stores the window before its own.
	c := cost{cores: make([]float64, len(pids)), seconds: oracle.Range{First: (first - 1).Start(), Last: (end - 1).Start() - 1}}
	length := float64(c.seconds.Last - c.seconds.First + 1)
	for _, window := range []metric.Window{first, end} {
		if err := daemon.Pause(ctx, time.Until(window.Time().Add(1900*time.Millisecond))); err != nil {
			return c, err
		}
		before := slices.Clone(c.cores)
		c.megabytes = 0
		for i, pid := range pids {
			cpuSeconds, megabytes, err := usage(pid)
			if err != nil {
				return c, err
			}
			c.cores[i], c.megabytes = cpuSeconds/length-before[i], c.megabytes+megabytes
		}
	}
	c.samplesPerSecond = float64(countSamples(traffic, c.seconds)) / length
	return c, nil
}

func countSamples(traffic []simulator.Traffic, seconds oracle.Range) (samples int) {
	for _, machine := range traffic {
		for second := seconds.First; second <= seconds.Last; second++ {
			samples += len(machine(second))
		}
	}
	return samples
}
