package review_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/seed"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/rules/review"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
)

const (
	hour, day = 3600, 86400
	machines  = 4
	// end is 2020-06-01T00:00:00Z, a Monday. The sale was on the ninth day before.
	end, sale = 1590969600, end - 9*day
)

// A plant is a resource, and what the review is to say of it.
type plant struct {
	name  string
	limit int64
	// rate gives a machine's mean calls a second at the day's busiest hour, so many days before the end.
	rate func(machine int, daysAgo float64) float64
	want review.Kind
}

func either(first bool, a, b float64) float64 {
	if first {
		return a
	}
	return b
}

func steady(rate float64) func(int, float64) float64 {
	return func(int, float64) float64 { return rate }
}

func onTheSale(usual, then float64) func(int, float64) float64 {
	return func(_ int, daysAgo float64) float64 {
		return either(8 < daysAgo && daysAgo <= 9, then, usual)
	}
}

var plants = []plant{
	{"tight", 100, steady(110), review.Blocks},
	{"tight at weekends", 100, func(_ int, ago float64) float64 { return either(int(ago)%7 < 2, 130, 40) }, review.Blocks},
	{"tight since last week", 100, func(_ int, ago float64) float64 { return either(ago < 5, 150, 40) }, review.Blocks},
	{"hot key", 100, func(machine int, _ float64) float64 { return []float64{10, 150, 10, 10}[machine] }, review.Uneven},
	{"growing", 560, func(_ int, ago float64) float64 { return 400 - 5*ago }, review.Soon},
	{"wide open", 50_000, steady(60), review.TooHigh},
	{"bare", 0, steady(200), review.Unprotected},
	{"GET:/order", 100, steady(0), review.Unused},
	{"retired", 100, steady(0), review.Unused},

	{"GET:/orders", 0, steady(5), ""},
	{"ample", 300, steady(100), ""},
	{"over the limit only in sum", 150, steady(90), ""},
	{"close but flat", 560, steady(440), ""},
	{"growing with room", 2000, func(_ int, ago float64) float64 { return 400 - 5*ago }, ""},
	{"one sale", 200, onTheSale(60, 900), ""},
	{"sized for the sale", 3000, onTheSale(60, 900), ""},
	{"bare but for one sale", 0, onTheSale(8, 900), ""},
	{"mended", 100, func(_ int, ago float64) float64 { return either(ago > 15, 150, 40) }, ""},
	{"uneven with room", 400, func(machine int, _ float64) float64 { return []float64{10, 150, 10, 10}[machine] }, ""},
	{"rare", 50, steady(0.3), ""},
	{"behind a breaker", 0, steady(200), ""},
	{"api/by pattern", 0, steady(200), ""},
}

// A fleet is one app's hours, each of which had calls in its first window only.
type fleet struct {
	*history.History
	t    *testing.T
	seed uint64
	// peaks is the oracle: by resource and by 30 days before the end, the demand and its first second and machine.
	peaks map[string]*[2]review.Peak
}

func (f *fleet) traffic(machine int) simulator.Traffic {
	return func(second int64) (lines []simulator.Line) {
		random := rand.New(rand.NewPCG(f.seed, uint64(second)*machines+uint64(machine)))
		for _, p := range plants {
			mean := p.rate(machine, float64(end-second)/day) * (0.6 - 0.4*math.Cos(2*math.Pi*float64(second%day)/day))
			calls := int64(max(0, math.Round(mean+random.NormFloat64()*math.Sqrt(mean))))
			line := simulator.Line{Resource: p.name, Pass: calls, RT: 10 + max(0, calls-300)/2}
			if p.limit > 0 && calls > p.limit {
				line.Pass, line.Block = p.limit, calls-p.limit
			}
			if line.Success = line.Pass; calls > 0 {
				lines = append(lines, line)
			}
			peak, at := &f.peaks[p.name][(end-1-second)/(30*day)], time.Unix(second, 0).UTC()
			if calls > peak.Demand || calls == peak.Demand && at.Before(peak.At) {
				*peak = review.Peak{Demand: calls, At: at, Machine: history.Address(1 + machine).String()}
			}
		}
		return lines
	}
}

// newFleet stores so many hours before the end. Old hours are in format 1. Hours for which lost is true were not collected.
func newFleet(t *testing.T, seeded uint64, hours int64, old bool, lost func(hoursAgo int64) bool) *fleet {
	f := &fleet{history.New(t), t, seeded, map[string]*[2]review.Peak{}}
	var addresses, names []string
	for machine := 1; machine <= machines; machine++ {
		addresses = append(addresses, history.Address(machine).String())
		f.Stay("shop", machine, end-hours*hour-1, 0)
	}
	for _, p := range plants {
		names, f.peaks[p.name] = append(names, p.name), new([2]review.Peak)
	}
	ids, err := seed.Register(t.Context(), f.Registry, "shop", addresses, names)
	f.Must(err)
	f.Listen(end-100*day, end+hour)
	for ago := hours; ago > 0; ago-- {
		start, totals := metric.WindowOf(end-ago*hour), seed.Totals{}
		if lost != nil && lost(ago) {
			continue
		}
		var blocks []metric.Block
		for machine, series := range ids.Series {
			block := ids.Block(f.traffic(machine), start)
			block.Series = series
			blocks = append(blocks, block)
		}
		f.Must(new(metric.Adder).Sum(blocks, totals.Add))
		for _, s := range totals {
			if old {
				s.Demand = metric.Demand{}
			}
		}
		f.Must(f.Kept.PutRollups(t.Context(), ids.Hour(start, start, totals)))
	}
	// Each run rolls up the day in which the one before stopped.
	for at := int64(end - 12*day); at <= end; at += day {
		f.Must(rollup.New(rollup.Config{Store: f.Kept, Registry: f.Registry, HasOlderNodes: func() bool { return old }}).RollAll(t.Context(), time.Unix(at+10, 0)))
	}
	return f
}

func (f *fleet) rules() review.Rules {
	read := func(kind rule.Kind, text string) []rule.Rule {
		rules, err := rule.ReadReply(kind, []byte(text))
		f.Must(err)
		return rules
	}
	flow := read(rule.Flow, `[{"resource":"api/.*","regex":true,"count":900}]`)
	for _, p := range plants {
		if p.limit > 0 {
			flow = append(flow, read(rule.Flow, fmt.Sprintf(`[{"resource":%q,"count":%d}]`, p.name, p.limit))...)
		}
	}
	return review.Rules{Lists: map[rule.Kind][]rule.Rule{rule.Flow: flow, rule.Degrade: read(rule.Degrade, `[{"resource":"behind a breaker","count":90,"timeWindow":5}]`)}}
}

var lastMonth = query.Scope{App: "shop", From: end - 30*day, To: end}

func (f *fleet) review(rules review.Rules) review.Review {
	r, err := review.Reviewer{Query: f.Engine}.Review(f.t.Context(), lastMonth, rules)
	f.Must(err)
	return r
}

func (f *fleet) wantFindings(r review.Review, made func(plant) bool) {
	f.t.Helper()
	for _, p := range plants {
		var got review.Finding
		if at := slices.IndexFunc(r.Findings, func(found review.Finding) bool { return found.Resource == p.name }); at >= 0 {
			got = r.Findings[at]
		}
		if want := map[bool]review.Kind{true: p.want}[made(p)]; got.Kind != want || got.Near != map[bool]string{true: "GET:/orders"}[want != "" && p.name == "GET:/order"] {
			f.t.Errorf("%s: got %q (%s), want %q", p.name, got.Kind, got.Message, want)
		}
	}
}

func all(plant) bool { return true }

func TestTheReviewFindsEachPlantedCaseAndHasTheOraclesFigures(t *testing.T) {
	for seeded := range map[bool]uint64{true: 1, false: 2}[testing.Short()] {
		f := newFleet(t, seeded, 46*24, false, nil)
		r := f.review(f.rules())
		f.wantFindings(r, all)
		if first, last := r.Findings[0], r.Findings[len(r.Findings)-1]; first.Kind != review.Blocks && first.Kind != review.Uneven || last.Resource != "retired" ||
			first.Data != (review.Data{State: "complete", Stored: 1, Usable: 30, Unit: "days"}) {
			t.Errorf("the findings go from %+v to %+v", first, last)
		}
		if len(r.Resources) != len(plants) {
			t.Errorf("there are %d resources", len(r.Resources))
		}
		for _, got := range r.Resources {
			p := plants[slices.IndexFunc(plants, func(p plant) bool { return p.name == got.Resource })]
			now, before := f.peaks[p.name][0], f.peaks[p.name][1]
			want := review.Resource{App: "shop", Resource: p.name, Calls: got.Calls, Blocked: got.Blocked, Peak: now, Findings: got.Findings}
			if p.limit > 0 {
				want.Limit, want.Headroom = new(float64(p.limit)), new(1-float64(now.Demand)/float64(p.limit))
			}
			if before.Demand > 0 {
				want.Change = new(float64(now.Demand)/float64(before.Demand) - 1)
			}
			gotText, _ := json.Marshal(got)
			if wantText, _ := json.Marshal(want); string(gotText) != string(wantText) {
				t.Errorf("got  %s\nwant %s", gotText, wantText)
			}
		}
	}
}

func TestOlderDataGivesTheSameFindingsWithBounds(t *testing.T) {
	f := newFleet(t, 7, 30*24, true, nil)
	r := f.review(f.rules())
	f.wantFindings(r, all)
	for _, got := range r.Resources {
		want := f.peaks[got.Resource][0]
		exact := got.DemandAtMost == 0 && got.Demand == want.Demand && got.At.Equal(want.At.Truncate(time.Hour))
		if got.Blocked == 0 && !exact || got.Blocked > 0 && (got.Demand > want.Demand || got.DemandAtMost < want.Demand) || got.Calls > 0 && got.WithinSeconds != hour || got.Change != nil {
			t.Errorf("got %+v for %+v", got, want)
		}
	}
}

func TestNoFindingIsMadeFromTooLittle(t *testing.T) {
	lasting := func(p plant) bool { return p.want != review.Soon && p.want != review.TooHigh && p.name != "retired" }
	for _, c := range []struct {
		name  string
		hours int64
		lost  func(int64) bool
		made  func(plant) bool
		note  string
	}{
		{"half a day", 12, nil, func(plant) bool { return false }, "too little data for any finding"},
		{"five days", 5 * 24, nil, lasting, "fewer than 7 whole days"},
		{"a month that is mostly lost", 30 * 24, func(ago int64) bool { return ago > 5*24 && ago%8 != 0 }, lasting, "fewer than 7 whole days"},
	} {
		f := newFleet(t, 3, c.hours, false, c.lost)
		r := f.review(f.rules())
		if f.wantFindings(r, c.made); !strings.Contains(strings.Join(r.Notes, "; "), c.note) || r.Data.Stored > 0.3 {
			t.Errorf("%s: %+v", c.name, r.App)
		}
		if unknown := f.review(review.Rules{}); len(unknown.Findings) > 0 || unknown.RulesKnown {
			t.Errorf("%s, with unknown rules: %+v", c.name, unknown.Findings)
		}
	}
}

func TestOnlyATokenServersLimitIsJudgedByTheSum(t *testing.T) {
	f := newFleet(t, 1, 8*24, false, nil)
	shared, err := rule.ReadReply(rule.Flow, []byte(`[{"resource":"ample","count":300,"clusterMode":true,"clusterConfig":{"flowId":1,"thresholdType":1}}]`))
	f.Must(err)
	r := f.review(review.Rules{Lists: map[rule.Kind][]rule.Rule{rule.Flow: shared}})
	if r.Findings[0].Kind != review.Blocks || r.Findings[0].Resource != "ample" {
		t.Errorf("got %+v", r.Findings[0])
	}
}

func TestASuggestionLeavesASpikeOutUnlessItIsPicked(t *testing.T) {
	f := newFleet(t, 1, 30*24, false, nil)
	f.Log("shop", 1, end-day, "rare", metric.Values{Pass: 1, Lines: 1}) // with a block that has aged out, only hours are kept
	for range 2 {
		f.Must(f.Roller(rollup.Retention{Blocks: time.Hour, Minutes: time.Hour}).Retain(t.Context(), time.Now()))
	}
	suggest := func(scope query.Scope, w review.Wish) review.Suggestion {
		s, _, _, err := review.Reviewer{Query: f.Engine}.Suggest(t.Context(), scope, f.rules(), w)
		f.Must(err)
		return s
	}
	wish, spike := review.Wish{Resource: "sized for the sale", Basis: review.Ordinary}, f.peaks["sized for the sale"][0]
	usual := suggest(lastMonth, wish)
	if base := float64(usual.Base.Demand); base < 70 || base > 100 || float64(usual.Count) < 1.2*base || float64(usual.Count) > 1.2*base+10 ||
		usual.LeftOut.Demand != spike.Demand || usual.LeftOut.Machine != spike.Machine || usual.MachinesThen != machines || !strings.Contains(usual.Notes[0], "not capacity") {
		t.Errorf("got %+v", usual)
	}
	if growing := suggest(lastMonth, review.Wish{Resource: "growing with room", Basis: review.Ordinary}); len(growing.Strain) != 1 || growing.Strain[0].Measure != "rt" || growing.Strain[0].Load < 300 || growing.Strain[0].Load > 380 {
		t.Errorf("calls slow down from 300 a second, and it finds %+v", growing.Strain)
	}
	wish.Basis, wish.Growth, wish.Machines = review.Highest, 0.5, 8
	picked := suggest(query.Scope{App: "shop", From: sale, To: sale + day}, wish)
	if exact := float64(spike.Demand) * 1.5 / 2 * 1.2; picked.LeftOut != nil || float64(picked.Count) < exact || float64(picked.Count) >= exact+10 {
		t.Errorf("a peak of %d gives %+v", spike.Demand, picked)
	}
}
