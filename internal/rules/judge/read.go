package judge

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/metric"
)

const (
	// The time before a canary is as long as that many blocks allow, from a minute to longestBefore.
	longestBefore = 10 * metric.Minute
	blocksBefore  = 30_000
	// settleTime is how long a version is given to come into force.
	settleTime = 10 * time.Second
	// othersMayLack is the share of the other machines whose data may be incomplete.
	othersMayLack = 0.1
)

// A reading is a record, and what the store lacks of it.
type reading struct {
	record
	lack    string
	mayGrow bool
}

func (h *hearing) read(ctx context.Context, from, to metric.Window) (r reading, err error) {
	stored, err := h.Query.Open(ctx, query.Scope{App: h.app.Name, From: from.Start(), To: to.Start()})
	if err != nil {
		return r, err
	}
	defer stored.Close()
	r.record = trialOf(h.kind, h.version).newRecord(from, to)
	if err := stored.EachSample(ctx, r.named, r.add); err != nil {
		return reading{}, err
	}
	coverage, err := stored.Coverage(ctx)
	if err != nil {
		return reading{}, err
	}
	if r.mayGrow = coverage.ProvisionalFrom != 0; r.mayGrow {
		r.lack = "incomplete data: its last seconds are still provisional"
	}
	lacking := map[string]bool{}
	for _, m := range coverage.Missing {
		r.mayGrow = r.mayGrow || m.Cause == query.CauseNotCollected
		switch {
		case m.Cause == query.CauseNotListening: // a machine that nobody has heard of is in no canary
		case m.Machine == "":
			r.lack = fmt.Sprintf("incomplete data: the app has a gap, with the cause %s", m.Cause)
		case r.canary[m.Machine]:
			r.lack = fmt.Sprintf("incomplete data: the canary's machine %s has a gap, with the cause %s", m.Machine, m.Cause)
		default:
			lacking[m.Machine] = true
		}
	}
	if others := coverage.Expected - len(r.canary); r.lack == "" && float64(len(lacking)) > othersMayLack*float64(max(0, others)) {
		r.lack = fmt.Sprintf("incomplete data: %d of the other machines have gaps", len(lacking))
	}
	return r, nil
}

// readBefore reads the time before the canary's first version. In a later time the canary's own harm would pass for normal.
func (h *hearing) readBefore(ctx context.Context) (record, error) {
	began := h.version
	for range rulebook.KeptVersions {
		previous, err := h.Book.Version(ctx, h.app.Name, h.kind, began.Number-1)
		if err != nil {
			return record{}, err
		}
		if previous.Canary == nil {
			machines := metric.Window(100 * len(h.version.Canary.Machines) / max(1, h.version.Canary.Percent))
			to := metric.WindowAt(began.Time)
			r, err := h.read(ctx, to-min(max(blocksBefore/max(1, machines), metric.Minute), longestBefore), to)
			if previous.Action != rulebook.Adopt {
				r.keepOnlyDemandBefore(metric.WindowAt(previous.Time.Add(settleTime)))
			}
			return r.record, err
		}
		began = previous
	}
	return trialOf(h.kind, h.version).newRecord(0, 0), nil
}
