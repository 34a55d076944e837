// Package wallclock checks a node's wall clock against the services' clocks and
// against measured running time, so that a wrong one destroys nothing.
package wallclock

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// Tolerance is how far apart two clocks may be and still agree.
	Tolerance = time.Minute
	// readingLifetime is how long a service that no longer answers keeps its vote.
	readingLifetime = 10 * time.Minute
	// warmUpTime is how long readings are collected before any counts. The first service to answer may share the
	// node's wrong clock.
	warmUpTime = 10 * time.Second
	// countInterval is the least time between two counts of the votes, so that a large fleet does not cause one for
	// each reading.
	countInterval = time.Second
)

// A State says how far the wall clock can be believed.
type State int

// The states.
const (
	// Unproven means that the clock has not agreed with most services since the node started.
	Unproven State = iota
	// Steady means that the clock has agreed with most services, and has not been set since.
	Steady
	// Stepped means that the clock has been set since it last agreed with them.
	Stepped
)

// A Reading is what one service's clock showed just now.
type Reading struct {
	Time time.Time
	// Offset is how far its clock is ahead of the time under which its data is stored.
	Offset time.Duration
	// Placed is false for a service that has no stored data, and so no Offset.
	Placed bool
}

// A Judge compares the wall clock with the services' clocks, each of which has one vote. It is safe for concurrent
// use. A nil Judge trusts the wall clock.
type Judge struct {
	wall    func() time.Time
	running func() time.Duration

	// Each time.Time below is stored minus the running time at which it was known. Adding the current running time
	// gives its value now.
	mu                        sync.Mutex
	readings                  map[string]vote
	countedAt, firstReadingAt time.Duration
	// services is the latest time that most services have reached.
	services time.Time
	// confirmed is a time that has certainly been reached. agreed is what the wall clock showed when most services
	// last agreed with it.
	confirmed, agreed time.Time
	contradicted      bool
}

type vote struct {
	Reading
	at time.Duration
}

// New returns a judge of the system's clock.
func New() *Judge {
	started := time.Now()
	return Of(time.Now, func() time.Duration { return time.Since(started) })
}

// Of returns a judge of any wall clock. Running must be monotonic.
func Of(wall func() time.Time, running func() time.Duration) *Judge {
	return &Judge{wall: func() time.Time { return wall().Round(0) }, running: running, readings: map[string]vote{}, countedAt: -countInterval}
}

// Observe takes a reading in place of that service's last one.
func (j *Judge) Observe(service string, r Reading) {
	if j == nil {
		return
	}
	at := j.running()
	r.Time = r.Time.Add(-at)
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.readings) == 0 {
		j.firstReadingAt = at
	}
	j.readings[service] = vote{r, at}
	j.count(at)
}

// count is called with the mutex held.
func (j *Judge) count(at time.Duration) {
	if at-j.countedAt < countInterval {
		return
	}
	maps.DeleteFunc(j.readings, func(_ string, v vote) bool { return at-v.at > readingLifetime })
	wall, times := j.wall().Add(-at), make([]time.Time, 0, len(j.readings))
	var agreeing, disagreeing int
	for _, v := range j.readings {
		times = append(times, v.Time)
		switch {
		case agree(v.Time, wall), v.Placed && agree(v.Time.Add(-v.Offset), wall):
			agreeing++
		case v.Placed:
			disagreeing++
		}
	}
	j.countedAt, j.services, j.contradicted = at, time.Time{}, disagreeing > agreeing
	if len(times) == 0 {
		return
	}
	slices.SortFunc(times, time.Time.Compare)
	j.services = times[(len(times)-1)/2]
	if at-j.firstReadingAt < warmUpTime {
		return
	}
	if agreeing > disagreeing {
		j.agreed = wall
	}
	if agree(j.services, wall) {
		j.confirmed = wall // this may move it back, if the node and the services were wrong together
	} else {
		j.confirmed = later(j.confirmed, earlier(j.services, wall))
	}
}

// A Verdict is a judge's view of one instant.
type Verdict struct {
	Wall  time.Time
	State State
	// Contradicted says that most services disagree with the wall clock, and did not when their data was stored.
	Contradicted bool
	// Services is the latest time that most services' clocks have reached, or zero if none is heard.
	Services time.Time
	// Confirmed is a time that has certainly been reached, according to the services' clocks or to measured running
	// time. It is never after Wall, and is zero while nothing is known.
	Confirmed time.Time
}

// Now returns the verdict on this instant.
func (j *Judge) Now() Verdict {
	if j == nil {
		now := time.Now()
		return Verdict{Wall: now, State: Steady, Services: now, Confirmed: now}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	at := j.running()
	j.count(at)
	v := Verdict{Wall: j.wall(), Contradicted: j.contradicted}
	switch {
	case j.agreed.IsZero():
	case agree(j.agreed.Add(at), v.Wall):
		v.State = Steady
	default:
		v.State = Stepped
	}
	if !j.services.IsZero() {
		v.Services = j.services.Add(at)
	}
	if !j.confirmed.IsZero() {
		v.Confirmed = earlier(j.confirmed.Add(at), v.Wall)
	}
	return v
}

// Recall takes a time that was confirmed before, by this node or another, and counts running time from it.
func (j *Judge) Recall(confirmed time.Time) {
	if j == nil || confirmed.IsZero() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.confirmed = later(j.confirmed, confirmed.Add(-j.running()))
}

// Wrong reports whether the services show that the fault is the wall clock's, and not their own.
func (v Verdict) Wrong() bool { return v.Contradicted && v.State != Steady }

// Likeliest returns the wall clock's time, or the services' time if the wall clock is wrong.
func (v Verdict) Likeliest() time.Time {
	if v.Wrong() {
		return v.Services
	}
	return v.Wall
}

func agree(a, b time.Time) bool { return a.Sub(b).Abs() <= Tolerance }

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
