package publish

import (
	"context"
	"errors"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
)

const (
	// newItemAge is the age up to which an item shows that its app has the address now.
	newItemAge = 10 * time.Second
	// shortestStart is less than any service takes to start. A process that answers now was there this long ago.
	shortestStart = time.Second
	// heartbeatPoll is the time between two looks for the heartbeat that a write waits for.
	heartbeatPoll = 500 * time.Millisecond
)

// A doubt is the suspicion that another app's process now answers at a machine's address, since the port was closed
// or the rules are not those of the last read. The machine gets no write until its own app has announced it again.
// The zero value is no doubt.
type doubt struct {
	// since is the time after which an announcement counts.
	since time.Time
	// awaited says that the port is open, and a write waits for the announcement.
	awaited bool
	// changed says that a read has shown other rules than before.
	changed bool
}

func (d doubt) exists() bool { return !d.since.IsZero() }

// advance makes sure that only an announcement counts which the process that answers now can have sent.
func (d *doubt) advance(now time.Time) {
	if started := now.Add(-shortestStart); started.After(d.since) {
		d.since = started
	}
}

// noteClosedPort is for each call that finds the port closed.
func (m *machine) noteClosedPort(now time.Time) {
	if !m.doubt.exists() {
		m.doubt.since = now // the last heartbeat of the process that has ended may still be on its way
	}
	m.doubt.advance(now)
	m.doubt.awaited = false
	m.expectChanges()
	for _, k := range m.kinds {
		k.known.wasDown = true
	}
}

// noteChange is for a read that shows a state which the machine's own process is not known to have had.
func (m *machine) noteChange(now time.Time) {
	m.doubt.advance(now)
	m.doubt.changed = true
	m.expectChanges()
	m.makeAllDue()
}

// expectChanges lets the present doubt cover whatever the next read of each kind shows. Otherwise each kind
// that one restart has emptied would wait for a heartbeat of its own.
func (m *machine) expectChanges() {
	m.tokens.expectsChange = true
	for _, k := range m.kinds {
		k.expectsChange = true
	}
}

func (m *machine) makeAllDue() {
	m.tokens.due = time.Time{}
	for _, k := range m.kinds {
		k.due = time.Time{}
	}
}

// noteRead raises or clears the doubt by what one kind's read shows.
func (r *reconciler) noteRead(k *kindState, held observation, now time.Time) {
	if held.err != nil && !unreadable(held.err) && !errors.Is(held.err, sentinel.ErrUnsupported) {
		return
	}
	m := r.machine
	switch {
	case k.wasRead && held.digest == k.lastDigest, held.err == nil && held.None():
	case k.expectsChange:
		m.doubt.changed = m.doubt.exists()
	case k.wasRead, !m.isNew(now) && !errors.Is(held.err, sentinel.ErrUnsupported) && !r.wanted.versions[k.list.kind].previousDigests[held.digest]:
		m.noteChange(now)
	}
	k.wasRead, k.lastDigest, k.expectsChange = true, held.digest, false
	if !m.doubt.changed && m.stillHoldsOurWrite() {
		m.doubt = doubt{}
	}
}

// stillHoldsOurWrite reports whether every kind has been read since the port was closed, and one has rules that
// only a push gave it. Any app may start with no rules, or with the same as another.
func (m *machine) stillHoldsOurWrite() (found bool) {
	for _, k := range m.kinds {
		if k.expectsChange {
			return false
		}
		found = found || k.writtenDigest != "" && k.lastDigest == k.writtenDigest && k.lastDigest != k.known.startupDigest
	}
	return found
}

// isNew reports whether the machine's item was made just now.
func (m *machine) isNew(now time.Time) bool { return now.Sub(m.since) < newItemAge }

// awaitAnnouncement clears a doubt once the app has announced the address again, and makes every check due.
func (r *reconciler) awaitAnnouncement(ctx context.Context) {
	m := r.machine
	if !m.doubt.awaited || !r.config.Vouch(ctx, *r.target, m.doubt.since) {
		return
	}
	m.doubt = doubt{}
	m.makeAllDue()
}

// writeBar returns what keeps any write from the machine now.
func (r *reconciler) writeBar(ctx context.Context) bar {
	switch {
	case r.target.Rival.Alive:
		return contested
	case r.target.Rival.App != "" && !r.rivalIsGone(ctx):
		return rivalMayLive
	case r.machine.doubt.exists():
		return unannounced
	}
	return noBar
}

// rivalIsGone reports whether the process at the address lacks rules that the app which had it before would hold.
func (r *reconciler) rivalIsGone(ctx context.Context) bool {
	rival := r.other(r.target.Rival.App)
	if rival == nil {
		return false
	}
	evidence := false
	for _, v := range rival.versions {
		l, _ := v.listFor(*r.target)
		if len(l.rules) == 0 {
			continue
		}
		held := r.read(ctx, l)
		if held.err == nil && len(held.Missing) < len(l.rules) || held.err != nil && !errors.Is(held.err, sentinel.ErrUnsupported) {
			return false
		}
		evidence = true
	}
	return evidence
}

// A bar is a reason to suspect that a write would reach another app's process.
type bar int

const (
	noBar bar = iota
	// unannounced is for a machine under a doubt.
	unannounced
	// rivalMayLive is for an address that another app has just lost, and may announce again.
	rivalMayLive
	contested
)

func (b bar) String() string {
	return map[bar]string{
		unannounced:  "it has restarted or lost its rules, and another app may have its address now: it gets them after its next heartbeat",
		rivalMayLive: "another app announced this address just before: it gets its rules within " + discovery.RivalWait.String() + ", unless that app is still alive",
		contested:    "two apps announce this address",
	}[b]
}
