package metric

import "math"

// AllResources is the row that sums an app's resources, without InboundTotal.
// Only roll-ups have it.
const AllResources Resource = math.MaxUint32

// Peaks are the highest values of single seconds. They need not be of the same second.
type Peaks struct {
	Pass, Block, Success, Exception, Concurrency int64
	// RTMicros is the highest of the seconds' mean response times.
	RTMicros int64
}

// set makes the peaks those of one second. Writing them in place is much faster than copying a result.
func (p *Peaks) set(v *Values) {
	p.Pass, p.Block, p.Success, p.Exception, p.Concurrency, p.RTMicros = v.Pass, v.Block, v.Success, v.Exception, v.Concurrency, v.rtMicros()
}

// rtMicros is RT, rounded. Stored summaries are differences from it, so it must never change.
func (v *Values) rtMicros() int64 {
	return int64(min(math.Round(rtOf(v.TotalRT, v.Success)*1000), 1<<62))
}

func (p *Peaks) raise(other *Peaks) {
	p.Pass = max(p.Pass, other.Pass)
	p.Block = max(p.Block, other.Block)
	p.Success = max(p.Success, other.Success)
	p.Exception = max(p.Exception, other.Exception)
	p.Concurrency = max(p.Concurrency, other.Concurrency)
	p.RTMicros = max(p.RTMicros, other.RTMicros)
}

// raiseTo raises the peaks to one second's values.
func (p *Peaks) raiseTo(v *Values) {
	p.Pass = max(p.Pass, v.Pass)
	p.Block = max(p.Block, v.Block)
	p.Success = max(p.Success, v.Success)
	p.Exception = max(p.Exception, v.Exception)
	p.Concurrency = max(p.Concurrency, v.Concurrency)
	// Few seconds raise the peak, and the others need no division. The margin allows for rounding.
	if float64(v.TotalRT)*1001 >= float64(p.RTMicros)*float64(v.Success) {
		p.RTMicros = max(p.RTMicros, v.rtMicros())
	}
}

// A Summary stands for one resource's samples in some seconds. It is empty if Lines is 0.
type Summary struct {
	Values
	// Peak is of the sum over all machines, and MachinePeak of any one of them.
	Peak, MachinePeak Peaks
	// Busiest is the machine that had MachinePeak.Pass; of several, the lowest id.
	Busiest uint32
	Demand  Demand
}

// AddMachine adds one machine's whole sample to the summary of a single second.
// Call Seal after the last.
func (s *Summary) AddMachine(machine uint32, sample *Values) {
	s.updateBusiest(machine, sample.Pass)
	if calls, d := sample.Pass+sample.Block, &s.Demand; s.Lines == 0 || calls > d.Machine.Least || calls == d.Machine.Least && machine < d.Busiest {
		d.Machine, d.Busiest = Bounds{calls, calls}, machine
	}
	s.MachinePeak.raiseTo(sample)
	s.Add(*sample)
}

// mergeAlone is Merge for a second in which one machine's sample is all that the app has.
func (s *Summary) mergeAlone(machine uint32, second int64, sample *Values) {
	s.updateBusiest(machine, sample.Pass)
	s.MachinePeak.raiseTo(sample)
	s.Peak.raiseTo(sample)
	calls := Bounds{sample.Pass + sample.Block, sample.Pass + sample.Block}
	s.Demand.Raise(&Demand{Machine: calls, App: calls, At: second, Seconds: 1, Busiest: machine})
	s.Add(*sample)
}

// Seal sets what is of the whole app, once all machines have been added to the summary of a single second.
func (s *Summary) Seal() {
	s.Peak.set(&s.Values)
	s.Demand.App = Bounds{s.Pass + s.Block, s.Pass + s.Block}
	s.Demand.At, s.Demand.Seconds = 0, 1
}

// Merge adds a summary of other seconds. The order of merges does not matter.
func (s *Summary) Merge(other *Summary) {
	if other.Lines == 0 {
		return
	}
	s.updateBusiest(other.Busiest, other.MachinePeak.Pass)
	s.MachinePeak.raise(&other.MachinePeak)
	s.Peak.raise(&other.Peak)
	s.Demand.Raise(&other.Demand)
	s.Add(other.Values)
}

func (s *Summary) updateBusiest(machine uint32, pass int64) {
	if s.Lines == 0 || pass > s.MachinePeak.Pass || pass == s.MachinePeak.Pass && machine < s.Busiest {
		s.Busiest = machine
	}
}
