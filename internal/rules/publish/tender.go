package publish

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/latest"
)

const (
	// witnessInterval bounds how long a restarted machine lacks its rules.
	witnessInterval = 4 * time.Second
	// driftInterval bounds how long a change from outside goes unnoticed.
	driftInterval = 30 * time.Second
	// pollBytesPerSecond spaces the reads of a long list further apart.
	pollBytesPerSecond = 64 << 10

	firstRetry = 200 * time.Millisecond
	// lastPushRetry spares a machine that keeps refusing.
	lastPushRetry = time.Minute
	lastDialRetry = 2 * time.Second
)

// A machine is one that this worker owns.
type machine struct {
	target atomic.Pointer[discovery.Target]
	// results is replaced, and never modified.
	results atomic.Pointer[map[rule.Kind]Result]

	// tended is held by the one tender that may use what follows.
	tended  sync.Mutex
	since   time.Time
	records map[rule.Kind]*record
}

// A record is what is known of one kind on one process.
type record struct {
	Result
	list *list
	// owed says that the list has changed, perhaps only in what reading cannot show.
	owed bool
	// delivered says that the process has held this version.
	delivered bool
	// wasDown says that the port has been closed since the last read.
	wasDown bool
	// own is the digest of the rules that the process had before it got any from us.
	own string
	// left is the digest of drift that is recorded and left.
	left string
	// garbled is the version whose push could not be read back, until a read succeeds.
	garbled int64
	// lackingSince is the last time at which the rules were known to be there.
	lackingSince time.Time

	due   time.Time
	retry time.Duration
}

// An order is what a tender is to achieve.
type order struct {
	target *discovery.Target
	wanted *wanted
}

// A tender looks after one machine, with one call at a time.
type tender struct {
	machine *machine
	client  Client
	session cluster.Session
	log     *zap.Logger
	orders  latest.Value[order]
	stop    context.CancelFunc
	sent    order // the supervisor's
	order
}

func (t *tender) run(ctx context.Context) {
	t.machine.tended.Lock()
	defer t.machine.tended.Unlock()
	for again := (<-chan time.Time)(nil); ; again = time.After(t.round(ctx)) {
		select {
		case <-ctx.Done():
			return
		case o := <-t.orders:
			t.take(o)
		case <-again:
		}
	}
}

func (t *tender) take(o order) {
	m := t.machine
	if !m.since.Equal(o.target.Since) || m.records == nil {
		m.since, m.records = o.target.Since, map[rule.Kind]*record{}
	}
	maps.DeleteFunc(m.records, func(kind rule.Kind, _ *record) bool { return o.wanted.versions[kind] == nil })
	for kind, v := range o.wanted.versions {
		if m.records[kind] == nil {
			m.records[kind] = new(record)
			if o.target.Since.After(v.Time) {
				m.records[kind].lackingSince = o.target.Since
			}
		}
		r, renewed := m.records[kind], t.order == order{} || *t.target != *o.target ||
			t.wanted.Drift != o.wanted.Drift || t.wanted.Znodes[kind] != o.wanted.Znodes[kind]
		l, canary := v.listFor(o.target.Address().String())
		if r.Version != v.Number {
			r.owed = r.owed || r.list != nil && r.list.encoded != l.encoded
			r.Result = Result{State: Pending, Version: v.Number, Canary: canary, Unprotected: r.Unprotected}
			r.delivered, r.left, renewed = false, "", true
		}
		if r.list = l; renewed {
			r.due, r.retry = time.Time{}, 0
		}
	}
	t.order = o
	t.show()
}

// round checks each kind that is due, and returns the time until the next is.
func (t *tender) round(ctx context.Context) time.Duration {
	for _, kind := range rule.Kinds() {
		r := t.machine.records[kind]
		if r == nil || time.Now().Before(r.due) || len(t.orders) > 0 {
			continue
		}
		found := t.check(ctx, kind, r)
		if ctx.Err() != nil {
			return 0
		}
		t.settle(kind, r, found)
		t.show()
	}
	wait := driftInterval
	for _, r := range t.machine.records {
		wait = min(wait, time.Until(r.due))
	}
	return wait
}

// settle keeps a finding, and decides when to look again.
func (t *tender) settle(kind rule.Kind, r *record, found finding) {
	now := time.Now()
	if found.state != r.State && found.state != Verified && found.state != Pending && found.state != Unsupported {
		t.log.Warn("a machine's rules are not as wanted", zap.String("machine", t.target.Item()), zap.String("kind", string(kind)),
			zap.String("state", string(found.state)), zap.String("detail", found.detail))
	}
	const shown = 5
	r.State, r.Detail, r.Checked = found.state, found.detail, now.UTC()
	r.Difference = rule.Difference{Missing: found.Missing[:min(shown, len(found.Missing))], Extra: found.Extra[:min(shown, len(found.Extra))]}
	interval := driftInterval
	if kind == t.wanted.witness {
		interval = witnessInterval
	}
	interval = max(interval, time.Duration(len(r.list.encoded)/pollBytesPerSecond)*time.Second)
	if found.retryUpTo == 0 {
		r.retry, r.due = 0, now.Add(interval-rand.N(interval/4))
	} else {
		r.retry = min(max(2*r.retry, firstRetry), found.retryUpTo)
		r.due = now.Add(r.retry)
	}
	for _, other := range t.machine.records {
		switch {
		case other == r:
		case found.down:
			other.wasDown, other.State, other.Detail, other.Checked, other.due = true, r.State, r.Detail, r.Checked, r.due
		case found.lost && other.delivered:
			other.due = now // what one kind has suffered, the others may have
		}
	}
}

func (t *tender) show() {
	results := make(map[rule.Kind]Result, len(t.machine.records))
	for kind, r := range t.machine.records {
		results[kind] = r.Result
	}
	t.machine.results.Store(&results)
}
