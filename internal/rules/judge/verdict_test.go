package judge

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/metric"
)

var runs = flag.Uint64("runs", 200, "how many seeded canaries of each sort are judged")

const (
	// A canary begins at the second 600, after ten minutes of history, and is judged for five.
	began, ended = 600, 900
	resource     = "POST:/orders"
)

// A line is one machine's second, before any rule has acted.
type line struct{ calls, failing, rt float64 }

// noisyFleet returns 4 to 12 machines' seconds, and how many of the first are in the canary. Machines differ up to
// threefold in load and twofold in speed. All share a drift and some surges; each has its own bursts and pauses.
func noisyFleet(random *rand.Rand) (fleet [][ended]line, canaries int) {
	fleet = make([][ended]line, 4+random.IntN(9))
	rate, rt, failing := 10*math.Pow(30, random.Float64()), 3*math.Pow(40, random.Float64()), 0.02*random.Float64()
	// spells returns a factor for each second, which is above 1 about once in every seconds, for up to length.
	spells := func(every, length int, factor float64) (all [ended]float64) {
		for second, left := 0, 0; second < ended; second, left = second+1, left-1 {
			if random.IntN(every) == 0 {
				left = 1 + random.IntN(length)
			}
			if all[second] = 1; left > 0 {
				all[second] = factor
			}
		}
		return all
	}
	shared, slowDependency, drift := spells(400, 20, 1.3), spells(900, 60, 3), 0.0
	for second := range shared {
		drift += 0.012*random.NormFloat64() - drift/150 // it wanders by about a tenth
		shared[second] *= math.Exp(drift)
	}
	for m := range fleet {
		weight, speed, bursts, pauses := 0.5+random.Float64(), 0.7+0.7*random.Float64(), spells(120, 8, 2), spells(300, 3, 10)
		for second := range fleet[m] {
			mean := rate * weight * shared[second] * bursts[second]
			fleet[m][second] = line{
				max(0, mean+1.5*math.Sqrt(mean)*random.NormFloat64()), failing * speed * slowDependency[second],
				rt * speed * pauses[second] * slowDependency[second] * math.Exp(random.NormFloat64()/4),
			}
		}
	}
	return fleet, (len(fleet) + 9) / 10
}

// A sort of canary has a limit, as a multiple of its machines' mean calls, and may do more than replay can know.
type sort struct {
	name     string
	limit    func(*rand.Rand) float64
	effect   func(r *rand.Rand, expected float64) func(line) (_ line, blocked float64)
	harmless bool
}

func between(low, high float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return low + (high-low)*r.Float64() }
}

func changing(change func(*line)) func(*rand.Rand, float64) func(line) (line, float64) {
	return func(*rand.Rand, float64) func(line) (line, float64) {
		return func(l line) (line, float64) { change(&l); return l, 0 }
	}
}

var sorts = []sort{
	{"a limit above all demand", between(4, 8), changing(func(*line) {}), true},
	{"a limit that cuts bursts", between(1.4, 2), changing(func(*line) {}), true},
	{"a lower limit that is meant to block", between(0.4, 1.1), changing(func(*line) {}), true},
	{"ten times the blocks that were expected", between(1, 2.5), func(_ *rand.Rand, expected float64) func(line) (line, float64) {
		return func(l line) (line, float64) { return l, l.calls * min(1, 10*max(expected, 0.002)) }
	}, false},
	{"a third of the calls blocked, and none expected", between(4, 8), func(*rand.Rand, float64) func(line) (line, float64) {
		return func(l line) (line, float64) { return l, l.calls / 3 }
	}, false},
	{"a fifth of the calls fail", between(4, 8), changing(func(l *line) { l.failing += 0.2 }), false},
	{"three times as slow, and 50 ms more", between(4, 8), changing(func(l *line) { l.rt = 3*l.rt + 50 }), false},
}

// try judges one seeded canary as the job does, and returns the verdict and the seconds that it took.
func try(s sort, seed uint64) (rulebook.Verdict, int64) {
	random := rand.New(rand.NewPCG(seed, 18))
	fleet, canaries := noisyFleet(random)
	t := trial{canary: map[string]bool{}, named: []string{resource}}
	var mean float64
	for m := range canaries {
		t.canary[fmt.Sprint(m)] = true
		for _, l := range fleet[m][:began] {
			mean += l.calls / began / float64(canaries)
		}
	}
	limit := math.Ceil(mean * s.limit(random))
	t.tried = map[string]rule.Rate{resource: {PerSecond: limit}}
	before, whole := t.newRecord(0, metric.WindowOf(began)), t.newRecord(metric.WindowOf(began), metric.WindowOf(ended))
	rounded := func(n float64) int64 { return int64(n + random.Float64()) }
	log := func(to record, effect func(line) (line, float64)) {
		for m := range fleet {
			for second, name := to.from.Start(), fmt.Sprint(m); second < to.to.Start(); second++ {
				l, blocked := fleet[m][second], 0.0
				if effect != nil && m < canaries {
					// Sentinel's window slides, so it blocks a little more than whole seconds show.
					l, blocked = effect(l)
					blocked = max(blocked, l.calls-limit*(1-0.05*random.Float64()))
				}
				v := metric.Values{Block: rounded(blocked), Pass: rounded(l.calls - blocked), Lines: 1}
				v.Success, v.Exception, v.TotalRT = v.Pass, rounded(float64(v.Pass)*l.failing), v.Pass*int64(l.rt)
				to.add(query.Sample{Machine: name, Resource: resource, Second: second, Values: &v})
			}
		}
	}
	log(before, nil)
	log(whole, s.effect(random, replayed(sum(before.byResource[resource]).canary)))
	for to := metric.Window(streak); to <= whole.to-whole.from; to++ {
		from := max(0, to-metric.Minute)
		if v := early(before, record{t, whole.from + from, whole.from + to, map[string][]sides{resource: whole.byResource[resource][from:to], rest: make([]sides, to-from)}}); v != nil {
			return *v, to.Start()
		}
	}
	return final(before, whole, ""), ended - began
}

// The log lines of this test are the method behind the figures in docs/plans.md.
func TestHarmlessCanariesAreSeldomAbortedAndHarmfulOnesNeverPromoted(t *testing.T) {
	count := *runs
	if testing.Short() {
		count /= 4
	}
	for _, s := range sorts {
		results, quick := map[rulebook.Result]uint64{}, 0
		for seed := range count {
			v, seconds := try(s, seed)
			if results[v.Result]++; seconds <= 20 {
				quick++
			}
			if v.Result == map[bool]rulebook.Result{true: rulebook.Failed, false: rulebook.Passed}[s.harmless] && results[v.Result] < 4 {
				t.Logf("seed %d after %d s: %+v", seed, seconds, v)
			}
		}
		t.Logf("%s: %v, of which %d ended on the first 20 s", s.name, results, quick)
		if s.harmless && (results[rulebook.Failed] > count/50 || results[rulebook.Passed] < count*2/3) || !s.harmless && results[rulebook.Passed] > 0 {
			t.Errorf("%s: %v", s.name, results)
		}
	}
}

func TestAVerdictNeedsTrafficAndData(t *testing.T) {
	for _, c := range []struct {
		name                   string
		limit                  float64
		canary, blocked, other int64
		lack, want             string
	}{
		{"as expected", 25, 50, 25, 50, "", "passed"},
		{"incomplete", 25, 50, 25, 50, "a gap", "inconclusive: a gap"},
		{"harm in incomplete data", 99, 50, 25, 50, "a gap", `failed: on "POST:/orders": the canary blocked 50% of the calls, and 0% were expected`},
		{"an idle canary", 25, 0, 0, 50, "", `inconclusive: on "POST:/orders": too little traffic`},
		{"idle others", 25, 50, 25, 0, "", `inconclusive: on "POST:/orders": too little traffic`},
		{"a slip of the finger", 1, 50, 49, 50, "", `failed: on "POST:/orders": the canary blocked 98% of the calls, and no rule`},
	} {
		tried := trial{canary: map[string]bool{"a": true}, named: []string{resource}, tried: map[string]rule.Rate{resource: {PerSecond: c.limit}}}
		before, now := tried.newRecord(0, 6), tried.newRecord(0, 6)
		for second := range int64(30) {
			for r, blocked := range map[*record]int64{&before: 0, &now: c.blocked} {
				r.add(query.Sample{Machine: "a", Resource: resource, Second: second, Values: &metric.Values{Pass: c.canary - blocked, Block: blocked}})
				r.add(query.Sample{Machine: "b", Resource: resource, Second: second, Values: &metric.Values{Pass: c.other}})
			}
		}
		if v := final(before, now, c.lack); !strings.HasPrefix(fmt.Sprint(v.Result, ": ", v.Cause), c.want) || v.Figures[0].Canary.Blocked != 30*c.blocked {
			t.Errorf("%s: got %+v", c.name, v)
		}
	}
}
