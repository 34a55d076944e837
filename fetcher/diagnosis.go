package fetcher

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

const (
	// warningLifetime is how long a warning shows after its cause was last seen.
	warningLifetime = 10 * time.Minute
	// conditionLifetime takes its place for a cause that is seen again at every pull for as long as it lasts.
	conditionLifetime = 3 * metric.WindowLength
	// startingGrace is how long a machine may wait to start before that is an error.
	startingGrace = 30 * time.Second
)

// A Diagnosis is what a machine's worker knows about pulling it.
type Diagnosis struct {
	Item     string         `json:"item"`
	App      string         `json:"app"`
	Address  netip.AddrPort `json:"address"`
	Hostname string         `json:"hostname"`
	// Through is the end of what is stored, or the arrival if nothing is.
	Through   time.Time     `json:"through"`
	Skew      time.Duration `json:"skew"`
	LastReply time.Time     `json:"lastReply,omitzero"`
	// Collecting says that the machine is being read. It is false before the first read.
	Collecting bool `json:"collecting"`
	// Error is why the last pull failed.
	Error    *Problem  `json:"error,omitempty"`
	Warnings []Problem `json:"warnings,omitempty"`
	// Prints are digests of the machine's last few windows, for WarnOfSharedLogs. Only Examine sets them.
	Prints [4]Print `json:"prints,omitzero"`
}

// A Print is a digest of one window's lines.
type Print struct {
	Window metric.Window `json:"w"`
	Digest uint32        `json:"d"`
}

// Lag returns the age of the end of what is stored.
func (d Diagnosis) Lag(now time.Time) time.Duration { return max(0, now.Sub(d.Through)) }

// Behind reports whether the machine is catching up.
func (d Diagnosis) Behind(now time.Time) bool {
	return d.Lag(now) > time.Duration(liveLag+1)*metric.WindowLength
}

// observations are what a diagnosis is made from.
type observations struct {
	lastReply     time.Time
	searchFailure error
	warnings      []warning
}

type warning struct {
	Problem
	seen time.Time
}

func (w warning) expired() bool {
	if w.Code == string(store.GapSharedLog) || w.Code == string(store.GapNoLog) {
		return time.Since(w.seen) > conditionLifetime
	}
	return time.Since(w.seen) > warningLifetime
}

func (o *observations) warn(code, message, fix string) {
	o.warnings = slices.DeleteFunc(o.warnings, func(w warning) bool { return w.Code == code })
	o.warnings = append(o.warnings, warning{Problem{code, message, fix}, time.Now()})
}

func (o *observations) noteReply(reply *sentinel.Reply) {
	o.lastReply = reply.Received
	if reply.Garbled {
		o.warn("charset", "resource names arrive garbled: the service does not send UTF-8", "Start the service with "+sentinel.CharsetSettings+".")
	}
	if reply.Backwards {
		o.warn(string(store.GapSharedLog), "time runs backwards in its log: another process writes to the same files", fixSharedLog)
	}
}

func (o *observations) noteNames(ids []registry.ID) {
	if slices.Contains(ids, registry.OverCap) {
		o.warn("overflow", "its app has more resource names than the limit; the rest are summed as "+metric.OverflowName,
			"Keep ids and parameters out of resource names, or raise --max-resources.")
	}
}

func (o *observations) noteGap(gap store.Gap) {
	o.warn(string(gap.Cause), fmt.Sprintf("the range from %s to %s is incomplete (%s)",
		gap.From.Time().Format(time.RFC3339), gap.To.Time().Format(time.RFC3339), gap.Cause), gapFixes[gap.Cause])
}

// problems returns the warnings, and one for a clock that is off.
func (o *observations) problems(machineClock clock) (problems []Problem) {
	for _, w := range o.warnings {
		problems = append(problems, w.Problem)
	}
	if machineClock.offset(0) != 0 && !machineClock.unusable() {
		problems = append(problems, Problem{"skew", "its clock is " + DescribeSkew(machineClock.skew) + "; its data is moved to Muster's time", fixClock})
	}
	return problems
}

// report publishes the diagnosis, and logs a change of error.
func (m *machine) report(err error) {
	if errors.Is(err, errStarting) && time.Since(m.target.Since) < startingGrace {
		err = nil
	}
	d := &Diagnosis{
		Item: m.item, App: m.target.App, Address: m.target.Address(), Hostname: m.target.Hostname,
		Through: m.target.Since, Skew: m.clock.skew, LastReply: m.observed.lastReply,
	}
	if m.reader != nil {
		d.Through, d.Collecting = m.reader.cursor.Through.Time(), true
	}
	m.observed.warnings = slices.DeleteFunc(m.observed.warnings, warning.expired)
	d.Warnings = m.observed.problems(m.clock)
	m.failing = err != nil
	if m.failing {
		d.Error = new(explain(err))
		// What is stored also shows the replies that an earlier worker got.
		answered := !d.LastReply.IsZero() || d.Through.After(m.target.Since)
		if answered && errors.Is(err, sentinel.ErrUnreachable) && errors.Is(err, syscall.ECONNREFUSED) {
			d.Error.Fix = fixClosedPort
		}
	}
	before := cmp.Or(m.published.Swap(d), &Diagnosis{}).Error
	switch {
	case d.Error != nil && (before == nil || before.Code != d.Error.Code):
		m.log().Warn("cannot pull", zap.Error(err), zap.String("fix", d.Error.Fix))
	case d.Error == nil && before != nil:
		m.log().Info("pulling again")
	}
}

func (m *machine) log() *zap.Logger {
	return m.fetcher.config.Log.With(zap.String("app", m.target.App), zap.Stringer("address", m.target.Address()))
}
