package judge

import (
	"fmt"
	"math"
)

// A measure is one of the three things by which a canary is judged. docs/plans.md has its thresholds too.
type measure struct {
	// of returns the value of some calls, and how many calls it rests on.
	of func(tally) (value float64, calls int64)
	// expected is the canary's value if its rules do no harm, given the time before it and the same time on the others.
	expected func(before, now sides) float64
	// usual is the value in a window before the canary, as if its rules had been in force.
	usual func(tally) float64
	// harmless is the most that passes, and harmful the least that fails.
	harmless func(expected float64, calls int64) float64
	harmful  func(expected float64) float64
	// margin is added to harmful in a look at only a few windows.
	margin float64
	// certain reports whether there are enough calls to fail on.
	certain func(tally) bool
	// lasting is the share of a trial's windows that must be harmful, so that one pause of a process aborts nothing.
	lasting  float64
	describe func(value, expected float64) string
}

const (
	// leastCalls is how many calls a comparison needs on each side.
	leastCalls = 50
	// shutOff is the share of blocked calls that fails whatever replay expects, since it is most likely a slip.
	shutOff = 0.95
)

var measures = [...]measure{blocks, failures, slowness}

var blocks = measure{
	of:       func(t tally) (float64, int64) { return share(t.Block, t.calls()), t.calls() },
	expected: expectedBlocks,
	usual:    func(t tally) float64 { return min(replayed(t), shutOff/2) },
	harmless: func(e float64, calls int64) float64 { return min(3*e, e+0.25) + share(5, calls) },
	// Replay is too low by up to 4% of the calls when they come in bursts.
	harmful: func(e float64) float64 { return min(3*e+0.05, e+0.4) },
	margin:  0.05,
	certain: func(t tally) bool { return t.Block >= 20 },
	describe: func(value, expected float64) string {
		return fmt.Sprintf("the canary blocked %s of the calls, and %s were expected", percent(value), percent(expected))
	},
}

// replayed is the share of calls that the canary's limit would have rejected, with those that other rules did reject.
func replayed(t tally) float64 {
	return min(1, share(t.overTried+max(0, t.Block-t.overHeld), t.calls()))
}

// expectedBlocks goes by the replay of the time before the canary, which is what its author could know. A canary is
// never blamed for what the others block too, or for what their limit would have blocked in its place.
func expectedBlocks(before, now sides) float64 {
	basis := before.canary
	if basis.calls() < leastCalls {
		basis = now.others
	}
	return max(replayed(basis), unavoidable(now))
}

func unavoidable(now sides) float64 {
	return max(share(now.others.Block, now.others.calls()), share(now.canary.overHeld, now.canary.calls()))
}

func failureShare(t tally) float64 { return share(t.Exception, max(t.Success, t.Exception)) }

var failures = measure{
	of: func(t tally) (float64, int64) { return failureShare(t), max(t.Success, t.Exception) },
	expected: func(before, now sides) float64 {
		return failureShare(now.others) + max(0, failureShare(before.canary)-failureShare(before.others))
	},
	usual:    failureShare,
	harmless: func(e float64, calls int64) float64 { return 1.5*e + 0.01 + share(3, calls) },
	harmful:  func(e float64) float64 { return min(2*e+0.02, e+0.4) },
	margin:   0.05,
	certain:  func(t tally) bool { return t.Exception >= 15 },
	lasting:  1.0 / 3,
	describe: func(value, expected float64) string {
		return fmt.Sprintf("%s of the canary's calls failed, and %s were expected", percent(value), percent(expected))
	},
}

var slowness = measure{
	of: func(t tally) (float64, int64) { return t.RT(), t.Success },
	expected: func(before, now sides) float64 {
		if before.canary.Success == 0 || before.others.Success == 0 {
			return max(now.others.RT(), before.canary.RT())
		}
		// The log has whole milliseconds, so 1 is added before two times are compared.
		return max((now.others.RT()+1)*(before.canary.RT()+1)/(before.others.RT()+1)-1, before.canary.RT())
	},
	usual:    func(t tally) float64 { return t.RT() },
	harmless: func(e float64, _ int64) float64 { return 1.5*e + 10 },
	harmful:  func(e float64) float64 { return 2*e + 20 },
	margin:   20,
	certain:  func(t tally) bool { return t.Success >= 20 },
	lasting:  1.0 / 3,
	describe: func(value, expected float64) string {
		return fmt.Sprintf("the canary's calls took %.0f ms, and %.0f ms were expected", value, expected)
	},
}

func percent(share float64) string { return fmt.Sprint(math.Round(share*1000)/10, "%") }
