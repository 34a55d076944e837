package demo

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/calltree"
)

const (
	// saleLead is how long before the demo the sale began.
	saleLead = 12 * time.Minute
	// A burst lasts that many seconds of every period, and multiplies the orders.
	burstEvery, burstLength, burstFactor = 150, 70, 7
)

// A service is one machine. It obeys plain flow rules, so a published limit shows in its traffic.
type service struct {
	app
	hostname string
	seed     uint64
	sale     int64
	rules    *simulator.Rules

	mu sync.Mutex
	// limits ascend by second. A log is computed anew at each read, so past limits must stay.
	limits []limits
}

type limits struct {
	from       int64
	byResource map[string]int64
}

func newService(app app, hostname string, seed uint64, started time.Time) *service {
	s := &service{app: app, hostname: hostname, seed: seed, sale: started.Add(-saleLead).Unix(), rules: simulator.NewRules(app.rules)}
	s.limit(0, s.rules.Get("flow"))
	s.rules.OnWrite(func(kind, list string) (string, string) {
		if kind == "flow" {
			s.limit(time.Now().Unix()+1, list)
		}
		return list, "success"
	})
	return s
}

func (s *service) limit(from int64, flowRules string) {
	var rules []struct {
		Resource string
		Count    float64
	}
	_ = json.Unmarshal([]byte(flowRules), &rules) // Muster sends only lists that it has checked
	next := limits{from, map[string]int64{}}
	for _, r := range rules {
		if lowest, has := next.byResource[r.Resource]; !has || int64(r.Count) < lowest {
			next.byResource[r.Resource] = int64(r.Count)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limits = append(s.limits, next)
}

func (s *service) limitsAt(second int64) map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range slices.Backward(s.limits) {
		if l.from <= second {
			return l.byResource
		}
	}
	return nil
}

// demand follows the hour of the day and the day of the week, and drifts over minutes.
func demand(second int64, phase float64) float64 {
	wave := func(period float64) float64 { return math.Sin(2*math.Pi*float64(second)/period + phase) }
	return 1 + 0.2*wave(86400) + 0.07*wave(7*86400) + 0.05*wave(1800) + 0.04*wave(420)
}

func (s *service) traffic(second int64) []simulator.Line {
	random, limits := rand.New(rand.NewPCG(s.seed, uint64(second)*0x9e3779b97f4a7c15)), s.limitsAt(second)
	around := func(mean float64) int64 {
		return int64(max(0, math.Round(mean+random.NormFloat64()*math.Sqrt(mean)/2)))
	}
	var lines []simulator.Line
	total := simulator.Line{Resource: "__total_inbound_traffic__"}
	for i, r := range s.resources {
		failing := 0.004
		if into := (second - s.sale) % burstEvery; s.hostname == troubledHost && r.name == troubledResource && second >= s.sale && into < burstLength {
			height := math.Sqrt(math.Sin(math.Pi * float64(into) / burstLength))
			r.rate, r.rt, failing = r.rate*(1+(burstFactor-1)*height), r.rt*(1+3*height), 0.05*height
		}
		if r.name == growingResource {
			r.rate *= 1 + dailyGrowth*min(0, max(-7*growingWeeks, float64(second-s.sale)/86400))
		}
		line := simulator.Line{Resource: r.name, Pass: around(r.rate * demand(second, float64(i)/2)), RT: int64(r.rt * math.Exp(random.NormFloat64()/8)), Class: 1}
		if limit, has := limits[r.name]; has && line.Pass > limit {
			line.Pass, line.Block = limit, line.Pass-limit
		}
		line.Success, line.Exception = line.Pass, int64(float64(line.Pass)*failing+random.Float64())
		if line.Pass+line.Block > 0 {
			lines = append(lines, line)
		}
		total.Pass, total.Block, total.Exception = total.Pass+line.Pass, total.Block+line.Block, total.Exception+line.Exception
		total.Success, total.RT = total.Pass, total.RT+line.RT*line.Success
	}
	total.RT /= max(1, total.Success)
	return append(lines, total)
}

// command answers as a service without the cluster modules.
func (s *service) command(name string, _ url.Values) (reply []byte) {
	switch name {
	case "jsonTree":
		reply, _ = json.Marshal(s.tree(time.Now().Unix() - 1)) // numbers and strings cannot fail
	case "getClusterMode":
		reply = []byte(`{"mode":-1,"lastModified":-1,"clientAvailable":false,"serverAvailable":false}`)
	}
	return reply
}

func (s *service) tree(now int64) []calltree.Call {
	figures := map[string]calltree.Figures{}
	for second := now - 59; second <= now; second++ {
		for _, l := range s.traffic(second) {
			f := figures[l.Resource]
			f.Pass, f.Block, f.Total, f.Exception, f.RT, f.Threads = l.Pass, l.Block, l.Pass+l.Block, l.Exception, l.RT, l.Pass*l.RT/1000
			f.MinutePass, f.MinuteBlock, f.MinuteException = f.MinutePass+l.Pass, f.MinuteBlock+l.Block, f.MinuteException+l.Exception
			f.MinuteTotal = f.MinutePass + f.MinuteBlock
			figures[l.Resource] = f
		}
	}
	calls := []calltree.Call{
		{ID: "root", Resource: "machine-root"},
		{ID: "context", ParentID: "root", Resource: "sentinel_spring_web_context", Figures: figures["__total_inbound_traffic__"]},
	}
	delete(figures, "__total_inbound_traffic__")
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		calls = append(calls, calltree.Call{ID: name, ParentID: "context", Resource: name, Figures: figures[name]})
	}
	return calls
}
