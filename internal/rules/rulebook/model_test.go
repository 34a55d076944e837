package rulebook

import (
	"time"
)

// This file is a second, plain model of an app's flow rules. It knows no ids, lists, versions or diffs.

// A cell is one resource's limit on some machines. A count of 0 is no rule.
type cell struct {
	count int
	// until is in Unix seconds, and 0 for a permanent limit. Back is the count afterwards.
	until int64
	back  int
}

func (c cell) permanent() int {
	if c.until != 0 {
		return c.back
	}
	return c.count
}

// set returns the cell with a new count, or false if the guard does not say enough.
func (c cell) set(count int, g Guard) (cell, bool) {
	switch {
	case count == c.permanent():
	case g.Expiry != 0:
		return cell{count, time.Now().Add(g.Expiry).Unix(), c.permanent()}, true
	case c.until != 0 && g.Existing != Ends:
		return cell{count, c.until, c.back}, g.Existing == Stays && c.until > time.Now().Unix()
	}
	return cell{count: count}, true
}

const resourceNames = "abc"

type cells [len(resourceNames)]cell

func (c cells) counts() (counts [len(resourceNames)]int) {
	for i := range c {
		counts[i] = c[i].count
	}
	return counts
}

// A fleet has a canary whenever its two halves differ. Percent is then the canary's share.
type fleet struct {
	canary, rest cells
	percent      int
}

func (f fleet) settled() fleet {
	if f.canary == f.rest {
		f.percent = 0
	}
	return f
}

func (f fleet) each(change func(cell) cell) fleet {
	for i := range f.rest {
		f.canary[i], f.rest[i] = change(f.canary[i]), change(f.rest[i])
	}
	return f.settled()
}

func (f fleet) expired() fleet {
	return f.each(func(c cell) cell {
		if c.until != 0 && c.until <= time.Now().Unix() {
			return cell{count: c.back}
		}
		return c
	})
}

// sent gives the canary's half to a share of the machines, or to all.
func (f fleet) sent(percent int) (fleet, bool) {
	if f.percent = percent; percent%100 == 0 {
		f.rest = f.canary
	}
	return f.settled(), f.canary == f.rest || f.canary.counts() != f.rest.counts()
}

// touch sets one cell of the canary's half. Without a new count, an expiry undoes what the canary changed.
func (f *fleet) touch(i, count int, g Guard) (ok bool) {
	c := f.canary[i]
	if c.count == count && c.until == 0 {
		c.count = f.rest[i].permanent()
	}
	f.canary[i], ok = c.set(count, g)
	return ok
}

func (f fleet) edited(i, count int, g Guard, outside bool) (fleet, bool) {
	onTrial := f.canary[i] != f.rest[i]
	if !f.touch(i, count, g) {
		return f, false
	}
	if f.percent != 0 && g.Percent == 0 {
		f.rest[i] = f.canary[i]
		return f, outside && !onTrial
	}
	return f.sent(g.Percent)
}

func (f fleet) widened(g Guard) (fleet, bool) {
	for i, c := range f.canary {
		if (g.Expiry != 0 || g.Existing == Ends) && (c != f.rest[i] || f.percent == 0 && c.until != 0) {
			f.touch(i, c.count, g)
		}
	}
	return f.sent(g.Percent)
}

func (f fleet) rolledBack(to cells, g Guard) (fleet, bool) {
	f.canary = f.rest
	for i, c := range f.rest {
		permanent, retimed := to[i].until == 0, g.Expiry != 0 || g.Existing == Ends
		if c.count == to[i].count && (permanent && c.until == 0 || !permanent && !retimed) {
			continue
		}
		if c.until == 0 {
			c.until, c.back = to[i].until, c.count
		}
		var ok bool
		if f.canary[i], ok = c.set(to[i].count, g); !ok {
			return f, false
		}
	}
	return f.sent(g.Percent)
}

func (f fleet) stepped(action Action) (fleet, bool) {
	switch action {
	case Promote:
		return fleet{canary: f.canary, rest: f.canary}, f.percent != 0
	case Abort:
		return fleet{canary: f.rest, rest: f.rest}, f.percent != 0
	}
	kept := f.each(func(c cell) cell { return cell{count: c.count} })
	return kept, kept != f
}
