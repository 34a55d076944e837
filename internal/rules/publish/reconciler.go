package publish

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/latest"
)

const (
	// restartProbeInterval bounds how long a restarted machine lacks its rules.
	restartProbeInterval = 4 * time.Second
	// driftInterval bounds how long a change from outside goes unnoticed.
	driftInterval = 30 * time.Second
	// pollBytesPerSecond spaces the reads of a long list further apart.
	pollBytesPerSecond = 64 << 10

	minBackoff     = 200 * time.Millisecond
	maxReadBackoff = 2 * time.Second
	// maxPushBackoff is long, to spare a machine that keeps refusing its rules.
	maxPushBackoff = time.Minute
)

// A machine is one that this worker owns. Its state outlives a coordinator session.
type machine struct {
	target atomic.Pointer[discovery.Target]
	// results points to a map that is never modified.
	results     atomic.Pointer[map[rule.Kind]Result]
	tokenReport atomic.Pointer[tokenReport]

	// mu is held by the machine's reconciler for as long as that runs.
	mu sync.Mutex
	// since is the target's Since. If that changes, the machine is a new process.
	since time.Time
	// started is when the process was last known to start.
	started time.Time
	doubt   doubt
	kinds   map[rule.Kind]*kindState
	tokens  tokenState
	// switchedOff is the result of the read of Sentinel's main switch at switchRead.
	switchedOff bool
	switchRead  time.Time
}

// pollInterval returns the time between two reads. It is shorter than usual while the process is young, since
// a service may load rules of its own some time after its port has opened.
func (m *machine) pollInterval(usual time.Duration, now time.Time) time.Duration {
	return min(usual, max(time.Second, now.Sub(m.started)/10))
}

// A kindState is the state of one kind of rules on one process.
type kindState struct {
	Result
	list    *list
	known   knowledge
	due     time.Time
	backoff time.Duration
	// lastDigest is that of the last read, if wasRead. writtenDigest is that of the last push, unless that was empty.
	lastDigest, writtenDigest string
	wasRead                   bool
	// expectsChange says that a doubt has been raised since the last read, which covers any change that the next shows.
	expectsChange bool
}

func (k *kindState) noteWrite(held observation) {
	if held.call == readAfterWrite && (held.err == nil || unreadable(held.err)) {
		k.lastDigest, k.writtenDigest = held.digest, ""
		if held.err == nil && !held.empty {
			k.writtenDigest = held.digest
		}
	}
}

// A desiredState is what a reconciler is to achieve.
type desiredState struct {
	target *discovery.Target
	wanted *wanted
	// others are the machine's rival, and the apps for which it is to serve tokens.
	others []*wanted
}

func (d desiredState) other(app string) *wanted {
	if at := slices.IndexFunc(d.others, func(w *wanted) bool { return w.Name == app }); at >= 0 {
		return d.others[at]
	}
	return nil
}

// A reconciler does the I/O that decide asks for on one machine, one call at a time.
type reconciler struct {
	machine *machine
	config  Config
	session cluster.Session
	observe func(ctx context.Context, app string, kind rule.Kind) (Observed, error)
	updates latest.Value[desiredState]
	stop    context.CancelFunc
	// lastSent is the latest update. Only the supervisor uses it.
	lastSent desiredState
	desiredState
}

func (r *reconciler) run(ctx context.Context) {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	// What is no longer read must not stay verified.
	defer r.machine.results.Store(nil)
	defer r.machine.tokenReport.Store(nil)
	var nextCheck <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case desired := <-r.updates:
			r.update(desired)
		case <-nextCheck:
		}
		nextCheck = time.After(r.checkDue(ctx))
	}
}

// update adopts a new desired state, and makes the kinds that it affects due at once.
func (r *reconciler) update(next desiredState) {
	m := r.machine
	if !m.since.Equal(next.target.Since) || m.kinds == nil {
		m.since, m.started, m.kinds = next.target.Since, next.target.Since, map[rule.Kind]*kindState{}
		m.doubt, m.tokens, m.switchRead = doubt{}, tokenState{}, time.Time{}
	}
	maps.DeleteFunc(m.kinds, func(kind rule.Kind, _ *kindState) bool { return next.wanted.versions[kind] == nil })
	allChanged := r.target == nil || *r.target != *next.target || r.wanted.Drift != next.wanted.Drift
	for kind, v := range next.wanted.versions {
		k := m.kinds[kind]
		if k == nil {
			k = &kindState{expectsChange: m.doubt.exists()}
			if next.target.Since.After(v.Time) {
				k.known.unprotectedSince = earliestStart(*next.target)
			}
			m.kinds[kind] = k
		}
		if allChanged || k.Version != v.Number || r.wanted.LoadsFrom(kind) != next.wanted.LoadsFrom(kind) || r.wanted.Kinds[kind] != next.wanted.Kinds[kind] {
			k.due, k.backoff = time.Time{}, 0
		}
		l, canary := v.listFor(*next.target)
		l = l.forClient(client{next.target.Version, next.wanted.LoadsFrom(kind) == ""})
		if k.Version != v.Number {
			k.Result = Result{State: Pending, Version: v.Number, Canary: canary, Unprotected: k.Unprotected}
			k.known.needsPush = k.known.needsPush || k.list != nil && k.list.encoded != l.encoded
			k.known.delivered, k.known.acceptedDriftDigest, k.known.markUnread, k.known.foreign = false, "", true, foreign{}
		}
		k.list, k.known.untrusted = l, !next.target.Verified()
	}
	m.tokens.update(next.wanted, next.target.Address().String())
	r.desiredState = next
	r.storeResults()
}

// checkDue checks each kind that is due, and returns the time until the next one is.
func (r *reconciler) checkDue(ctx context.Context) time.Duration {
	for _, kind := range rule.Kinds() {
		k := r.machine.kinds[kind]
		if k == nil || time.Now().Before(k.due) || len(r.updates) > 0 {
			continue
		}
		d := r.check(ctx, kind, k)
		if ctx.Err() != nil {
			return 0
		}
		r.setResult(kind, k, d)
		r.schedule(kind, k, d)
		r.storeResults()
	}
	if t := &r.machine.tokens; r.usesTokens() && !time.Now().Before(t.due) && len(r.updates) == 0 {
		if r.checkTokens(ctx); ctx.Err() != nil {
			t.report = tokenReport{}
			return 0
		}
		r.storeResults()
	}
	r.awaitAnnouncement(ctx)
	wait := driftInterval
	if r.machine.doubt.awaited {
		wait = heartbeatPoll
	}
	if r.usesTokens() {
		wait = min(wait, time.Until(r.machine.tokens.due))
	}
	for _, k := range r.machine.kinds {
		wait = min(wait, time.Until(k.due))
	}
	return wait
}

// check reads one kind from the machine, and carries out decisions until one is to report.
func (r *reconciler) check(ctx context.Context, kind rule.Kind, k *kindState) decision {
	holder := rulebook.Holder{App: r.wanted.Name, Kind: kind, Version: k.Version, Name: r.target.Address().String()}
	want := goal{
		Stamp: r.wanted.versions[kind].Stamp, policy: r.wanted.Drift, loadsFrom: r.wanted.LoadsFrom(kind),
		waits: r.wanted.Waits(kind), delivered: r.wanted.Kinds[kind].Delivery.Time,
		adoptedDigest: r.wanted.Kinds[kind].Found, hasQuestionMark: strings.Contains(k.list.encoded, "?"),
	}
	held := r.read(ctx, k.list)
	r.noteRead(k, held, time.Now())
	if held.err == nil || unreadable(held.err) {
		want.bar, want.switchedOff = r.writeBar(ctx), len(k.list.rules) > 0 && r.isSwitchedOff(ctx)
	}
	var lost, restarted bool
	for {
		d := decide(want, held, k.known, time.Now())
		if d.drift != "" {
			if err := holder.RecordDrift(ctx, r.config.Audit, r.session, held.digest, held.Difference, d.drift); err != nil {
				return pending(k.known, "cannot record drift: %v", err)
			}
		}
		k.known, lost, restarted = d.known, lost || d.lost, restarted || d.restarted
		switch d.action {
		case readMark:
			mark, err := holder.ReadMark(ctx, r.session)
			if err != nil {
				return pending(k.known, "cannot record drift: %v", err)
			}
			k.known = k.known.withMark(mark, r.target.Since)
			continue
		case askFleet:
			yields, err := r.yields(ctx, holder, held, k.known, d.lost)
			if err != nil {
				return pending(k.known, "cannot tell what the other machines hold: %v", err)
			}
			if want.askedFleet = true; yields {
				k.known.foreign.yieldedDigest = held.digest
			}
			continue
		case write:
			// The watch may lag, and another worker may already have pushed a later version.
			switch app, err := rulebook.ReadApp(ctx, r.session, holder.App); {
			case err != nil:
				d = pending(k.known, "cannot confirm the wanted version: %v", err)
			case app.Kinds[kind].Version != k.Version || app.LoadsFrom(kind) != "":
				d = pending(k.known, "a later version is on its way")
			default:
				held = r.push(ctx, k.list)
				k.noteWrite(held)
				continue
			}
		case report:
			if d.state == Verified && k.State == Verified && held.call == plainRead {
				d.detail = k.Detail // the last write's warning still applies
			}
		}
		d.lost, d.restarted = lost, restarted
		if want.bar == unannounced && d.state == Pending {
			r.machine.doubt.awaited = true
		}
		return d
	}
}

// isSwitchedOff reads Sentinel's main switch now and then. A machine that does not tell is taken to be on.
func (r *reconciler) isSwitchedOff(ctx context.Context) bool {
	m := r.machine
	if m.switchedOff || time.Since(m.switchRead) >= driftInterval {
		reply, _ := relay.Direct(r.config.Client, *r.target)(ctx, sentinel.Command{Name: "getSwitch"})
		m.switchedOff, m.switchRead = string(bytes.TrimSpace(reply)) == "Sentinel switch value: false", time.Now()
	}
	return m.switchedOff
}

func (r *reconciler) read(ctx context.Context, l *list) (held observation) {
	reply, err := relay.Direct(r.config.Client, *r.target)(ctx, ReadCommand(l.kind))
	if errors.Is(err, sentinel.ErrGarbled) {
		held.digest = garbledDigest
	} else if err == nil {
		held.comparison, err = l.compare(reply)
	}
	held.err = err
	return held
}

// push writes the list and reads it back.
func (r *reconciler) push(ctx context.Context, l *list) observation {
	_, err := relay.Direct(r.config.Client, *r.target)(ctx, WriteCommand(l.kind, l.encoded))
	if err != nil && !errors.Is(err, sentinel.ErrNotSaved) {
		return observation{call: failedWrite, err: err}
	}
	held := r.read(ctx, l)
	held.call = readAfterWrite
	if err != nil {
		held.warning = err.Error()
	}
	return held
}

func (r *reconciler) setResult(kind rule.Kind, k *kindState, d decision) {
	if d.state != k.State && d.state != Verified && d.state != Pending && d.state != Unsupported {
		r.config.Log.Warn("a machine's rules are not as wanted", zap.String("machine", r.target.Item()), zap.String("kind", string(kind)),
			zap.String("state", string(d.state)), zap.String("detail", d.detail))
	}
	missing, extra := d.difference.Missing, d.difference.Extra
	k.State, k.Detail, k.Checked = d.state, d.detail, time.Now().UTC()
	k.Difference = rule.Difference{Missing: missing[:min(shownOfEach, len(missing))], Extra: extra[:min(shownOfEach, len(extra))]}
	if d.restarted {
		r.machine.started = time.Now().Add(-shortestStart)
	}
	if d.unprotected != nil {
		// A process that loses its rules twice as it starts has one span over both times.
		if earlier := k.Unprotected; earlier != nil && !d.restarted && !earlier.To.Before(r.machine.started) && d.unprotected.To.Sub(earlier.To) < startupTime {
			d.unprotected.From = earlier.From
		}
		d.unprotected.BeforeArrival = d.unprotected.From.Before(r.machine.since)
		k.Unprotected = d.unprotected
	}
}

// schedule sets the time of the kind's next check, and applies what the decision implies for the other kinds.
func (r *reconciler) schedule(kind rule.Kind, k *kindState, d decision) {
	now, interval := time.Now(), driftInterval
	if kind == r.wanted.restartProbe {
		interval = restartProbeInterval
	}
	interval = max(r.machine.pollInterval(interval, now), time.Duration(len(k.list.encoded)/pollBytesPerSecond)*time.Second)
	if d.maxBackoff == 0 {
		k.backoff, k.due = 0, now.Add(interval-rand.N(interval/4))
	} else {
		k.backoff = min(max(2*k.backoff, minBackoff), d.maxBackoff)
		k.due = now.Add(k.backoff)
	}
	if d.down {
		r.machine.noteClosedPort(now)
	}
	for _, other := range r.machine.kinds {
		switch {
		case other == k:
		case d.down:
			other.State, other.Detail, other.Checked, other.due = k.State, k.Detail, k.Checked, k.due
		case d.lost && other.known.delivered:
			other.due = now // a restart that emptied this kind has emptied the others too
		}
	}
}

func (r *reconciler) storeResults() {
	results := make(map[rule.Kind]Result, len(r.machine.kinds))
	for kind, k := range r.machine.kinds {
		results[kind] = k.Result
	}
	r.machine.results.Store(&results)
	r.machine.tokenReport.Store(new(r.machine.tokens.report))
}
