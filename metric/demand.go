package metric

import "cmp"

// Bounds enclose a count. They are equal if it is known exactly.
type Bounds struct{ Least, Most int64 }

// Exact reports whether the count is known.
func (b Bounds) Exact() bool { return b.Least == b.Most }

func (b *Bounds) raise(other Bounds) {
	b.Least, b.Most = max(b.Least, other.Least), max(b.Most, other.Most)
}

// Demand is the most calls, passed and blocked together, of one second. A roll-up of format 1 has the peak of passes
// and the peak of blocks, which may be of different seconds. So where it has blocks, it gives only bounds.
type Demand struct {
	// Machine is of any one machine, and App of the sum over all of them.
	Machine, App Bounds
	// Machine.Least was first reached in the Seconds that begin at the Unix second At, by the machine Busiest.
	// That is 0 if it is not known.
	At               int64
	Seconds, Busiest uint32
}

// Raise makes d the demand of its own seconds and those of other together. The order does not matter.
func (d *Demand) Raise(other *Demand) {
	if other.Machine.Least >= d.Machine.Least && other.Seconds != 0 && (other.Machine.Least > d.Machine.Least || d.Seconds == 0 ||
		cmp.Or(cmp.Compare(other.At, d.At), cmp.Compare(other.Seconds, d.Seconds), cmp.Compare(other.Busiest, d.Busiest)) < 0) {
		d.At, d.Seconds, d.Busiest = other.At, other.Seconds, other.Busiest
	}
	d.Machine.raise(other.Machine)
	d.App.raise(other.App)
}

// impliedDemand returns what the peaks alone say of the demand. It has no time yet.
func (s *Summary) impliedDemand() Demand {
	of := func(p *Peaks) Bounds { return Bounds{max(p.Pass, p.Block), p.Pass + p.Block} }
	d := Demand{Machine: of(&s.MachinePeak), App: of(&s.Peak)}
	if s.Block == 0 || s.Lines == 1 {
		d.Busiest = s.Busiest
	}
	return d
}

// Place gives the Demand its time, once the summary of the seconds from start on has been read or sealed.
func (s *Summary) Place(start, seconds int64) {
	d := &s.Demand
	if d.At += start; d.Seconds != 0 {
		return
	}
	if d.Seconds = uint32(seconds); seconds == 1 {
		d.App.Least = d.App.Most
	}
	if s.Lines == 1 {
		d.Machine.Least, d.App.Least = d.Machine.Most, d.App.Most
	}
}
