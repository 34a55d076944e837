package fetcher

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"
	"unique"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-metrics/muster/internal/sentinel"
)

const (
	// LiveSeconds is how many of a machine's newest seconds a worker keeps while someone watches. They reach back
	// to what is stored and no longer provisional.
	LiveSeconds = 20

	// A worker reads each machine at most once a second, so maxLiveMachines also bounds its requests.
	maxLiveMachines = 500
	// These are in lines logged a second.
	maxLiveLines        = 20_000
	maxLiveMachineLines = 1000

	// liveTimeout lets a worker answer for its other machines before a call between nodes times out.
	liveTimeout = 1500 * time.Millisecond
	// liveLinger is how long a machine's seconds outlast the last question, so that a change of page reads nothing twice.
	liveLinger = 5 * time.Second
)

// A LiveQuery asks for an app's seconds s with From <= s < To, on Muster's clock.
type LiveQuery struct {
	App string
	// Machine, if valid, leaves the app's other machines unread.
	Machine netip.AddrPort
	// Resources are the names to answer for. The sum of all is "".
	Resources []string
	From, To  int64
}

// A LiveReport is one worker's answer to a LiveQuery.
type LiveReport struct {
	// Refusal, if set, names the cap that keeps the worker from reading. The report has nothing else then.
	Refusal  string `json:",omitempty"`
	Machines []LiveMachine
	// Sums are of the seconds that the machines have delivered. A resource's second without a line has none.
	Sums []LiveSum
}

// A LiveMachine has delivered every second s with From <= s < To.
type LiveMachine struct {
	Address  netip.AddrPort
	Departed time.Time `json:",omitzero"`
	From, To int64
}

// LiveCounts are the measures of some lines, as in metric.Values.
type LiveCounts struct {
	Pass, Block, Success, Exception, TotalRT int64 `json:",omitempty"`
}

func (c *LiveCounts) add(other LiveCounts) {
	c.Pass += other.Pass
	c.Block += other.Block
	c.Success += other.Success
	c.Exception += other.Exception
	c.TotalRT += other.TotalRT
}

// A LiveSum is one resource's second over several machines.
type LiveSum struct {
	// Resource is an index into the query's.
	Resource int
	Second   int64
	LiveCounts
	// MachinePeakPass is the highest Pass of one machine.
	MachinePeakPass int64 `json:",omitempty"`
}

// Add adds the same resource's second on other machines.
func (s *LiveSum) Add(other LiveSum) {
	s.add(other.LiveCounts)
	s.MachinePeakPass = max(s.MachinePeakPass, other.MachinePeakPass)
}

// watched is the machines that a worker has lately been asked about.
type watched struct {
	requests prometheus.Counter

	mu       sync.Mutex
	machines map[*machine]*watchedMachine
}

type watchedMachine struct {
	tail   liveTail
	expiry *time.Timer
}

func newWatched(registerer prometheus.Registerer) *watched {
	return &watched{machines: map[*machine]*watchedMachine{}, requests: promauto.With(registerer).NewCounter(prometheus.CounterOpts{
		Name: "muster_fetch_live_requests_total", Help: "Requests to command ports for the newest seconds of apps that someone watches.",
	})}
}

// Live reads the newest seconds of this worker's machines of an app. It stores nothing, and reads only while it
// is called. However often that is, a machine gets one request a second. It is safe for concurrent use.
func (f *Fetcher) Live(ctx context.Context, query LiveQuery) LiveReport {
	machines := f.offering(query)
	tails, err := f.watched.admit(machines)
	if err != nil {
		return LiveReport{Refusal: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	report, delivered := LiveReport{Machines: make([]LiveMachine, len(machines))}, make([]liveSeconds, len(machines))
	var reads sync.WaitGroup
	for i, m := range machines {
		reads.Go(func() {
			offer := m.offer.Load()
			mode := offer.modeNow()
			if mode == liveFromLog {
				tails[i].refresh(ctx, offer, f.requestLive)
			}
			if delivered[i] = tails[i].seconds(); mode == liveIdle {
				delivered[i] = liveSeconds{from: offer.from, to: query.To}
			}
			report.Machines[i] = LiveMachine{offer.address, offer.departed, delivered[i].from, delivered[i].to}
		})
	}
	reads.Wait()
	report.Sums = sumLive(query, delivered)
	return report
}

func (f *Fetcher) requestLive(ctx context.Context, target sentinel.Endpoint, first, last int64) (*sentinel.Reply, error) {
	f.watched.requests.Inc()
	return f.config.Client.Metrics(ctx, target, first, last)
}

// offering returns the query's machines that have been pulled at least once.
func (f *Fetcher) offering(query LiveQuery) (machines []*machine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.machines {
		if d := m.published.Load(); d != nil && d.App == query.App && (!query.Machine.IsValid() || d.Address == query.Machine) && m.offer.Load() != nil {
			machines = append(machines, m)
		}
	}
	return machines
}

// admit returns the machines' tails, unless reading all of them beside those already watched would pass a cap.
func (w *watched) admit(machines []*machine) ([]*liveTail, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	count, lines := len(w.machines), 0
	for m := range w.machines {
		lines += m.offer.Load().linesPerSecond
	}
	for _, m := range machines {
		offer := m.offer.Load()
		if offer.linesPerSecond > maxLiveMachineLines {
			return nil, fmt.Errorf("%s logs more than %d resources a second", offer.address, maxLiveMachineLines)
		}
		if w.machines[m] == nil {
			count, lines = count+1, lines+offer.linesPerSecond
		}
	}
	if len(machines) > 0 && (count > maxLiveMachines || lines > maxLiveLines) {
		return nil, fmt.Errorf("a worker would have to read more than %d machines or %d lines each second", maxLiveMachines, maxLiveLines)
	}
	tails := make([]*liveTail, len(machines))
	for i, m := range machines {
		if w.machines[m] == nil {
			w.machines[m] = &watchedMachine{expiry: time.AfterFunc(liveLinger, func() { w.drop(m) })}
		}
		w.machines[m].expiry.Reset(liveLinger)
		tails[i] = &w.machines[m].tail
	}
	return tails, nil
}

func (w *watched) drop(m *machine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.machines, m)
}

func sumLive(query LiveQuery, machines []liveSeconds) (sums []LiveSum) {
	wanted := make(map[unique.Handle[string]]int, len(query.Resources))
	for i, name := range query.Resources {
		wanted[unique.Make(name)] = i
	}
	indexOf := map[[2]int64]int{}
	for _, m := range machines {
		for _, s := range m.listed {
			if s.second < query.From || s.second >= query.To {
				continue
			}
			for _, sample := range s.samples {
				resource, found := wanted[sample.resource]
				if !found {
					continue
				}
				key, own := [2]int64{int64(resource), s.second}, LiveSum{resource, s.second, sample.LiveCounts, sample.Pass}
				if at, seen := indexOf[key]; seen {
					sums[at].Add(own)
				} else {
					indexOf[key], sums = len(sums), append(sums, own)
				}
			}
		}
	}
	return sums
}
