package publish

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
)

const (
	// sourceLoadTime is how long a service may take to load new rules from its data source.
	sourceLoadTime = 10 * time.Second
	// sourceBackoff is the longest time between two reads meanwhile.
	sourceBackoff = 500 * time.Millisecond
	// startupTime is how long after its start a service may still load rules of its own over those that were pushed.
	startupTime = 2 * time.Minute
	// garbledDigest is used as the digest of any list that arrives in the wrong charset.
	garbledDigest = "garbled"
)

// A goal is what is wanted of one holder for one kind of rules. A holder is a machine,
// or a document in a data source.
type goal struct {
	rulebook.Stamp
	policy rulebook.DriftPolicy
	// loadsFrom, if set, is the data source location from which the machine loads the rules. It then gets no push.
	loadsFrom string
	// waits says that a config centre does not have the version yet. Delivered is when it got it.
	waits     bool
	delivered time.Time
	// askedFleet says that the action askFleet has been done in this check.
	askedFleet bool
	// adoptedDigest is that of the rules that the app had when they were adopted.
	adoptedDigest string
	// hasQuestionMark says that the wanted rules contain a "?", which may be a garbled name that was adopted.
	hasQuestionMark bool
	// bar keeps writes from a machine that may be another app's.
	bar bar
	// switchedOff says that the machine's Sentinel was told to check no rules.
	switchedOff bool
}

// An observation is the result of the latest call to a holder.
type observation struct {
	call call
	comparison
	err error
	// warning comes from a write that took effect but was not saved.
	warning string
}

type call int

const (
	plainRead call = iota
	failedWrite
	readAfterWrite
)

// knowledge is what is known of a holder besides the rules that it holds now.
type knowledge struct {
	// isDocument marks a document in a data source. Unlike a machine, it cannot lose its rules by a restart.
	isDocument bool
	// untrusted marks a machine that may belong to another app.
	untrusted bool
	// markUnread says that an earlier worker may have left a rulebook.Mark that this one has not read.
	markUnread bool
	// needsPush says that the wanted list has changed, perhaps only in fields that a read does not show.
	needsPush bool
	// delivered says that the holder has held the wanted version.
	delivered bool
	// wasDown says that the machine's port has been closed since the last successful read.
	wasDown bool
	// startupDigest is that of the rules that the process had before any push.
	startupDigest string
	// mayLoadUntil is the time until which a starting process that had no rules may still load its own, or zero.
	mayLoadUntil time.Time
	// acceptedDriftDigest is that of drift that has been recorded and left in place.
	acceptedDriftDigest string
	// garbledVersion is the version that was pushed but came back garbled. A clean read resets it.
	garbledVersion int64
	// unprotectedSince is the earliest time from which the machine may have lacked its rules, or zero.
	unprotectedSince time.Time
	foreign          foreign
}

// withMark takes over drift that an earlier worker accepted, unless the process started after that.
func (k knowledge) withMark(mark rulebook.Mark, started time.Time) knowledge {
	k.markUnread = false
	if mark.Outcome == rulebook.Left && mark.Time.After(started) {
		k.delivered, k.acceptedDriftDigest = true, mark.Drift
	}
	return k
}

type action int

const (
	// report shows the decision's state, and ends the check.
	report action = iota
	// readMark asks for knowledge.withMark, and then a new decision.
	readMark
	// askFleet asks whether to yield to the list that is held, and then for a new decision.
	askFleet
	// write asks for the wanted rules to be written. For a machine, a read and a new decision follow.
	write
)

// A decision is carried out in this order: record the drift, keep the knowledge, do the action.
type decision struct {
	// drift, if set, is the outcome to record in the audit log.
	drift  string
	known  knowledge
	action action

	state      State
	detail     string
	difference rule.Difference
	// unprotected, if set, is the time for which the machine may have lacked the rules that it has just got.
	unprotected *Span
	// maxBackoff, if set, asks for the next check soon, with growing waits up to this.
	maxBackoff time.Duration
	// down says that the machine's port is closed.
	down bool
	// restarted says that the machine is taken to be a process that has just started.
	restarted bool
	// lost says that the holder had the wanted rules and no longer has.
	lost bool
}

// decide says what to do about one holder's rules of one kind, and what state they are in.
// It does no I/O, and is the only place that tells drift from a restart or a late delivery.
func decide(want goal, held observation, known knowledge, now time.Time) decision {
	d := decideDelivery(want, held, known, now)
	if d.action == write && want.policy == rulebook.Repair && held.err == nil && !held.empty && !known.needsPush && !known.isDocument {
		d = decideForeign(want, held, known, d, now)
	}
	if d.state == Verified && want.switchedOff {
		d.state, d.detail = NotInForce, "its Sentinel is switched off, and checks no rule: call setSwitch?value=true on its command port"
	}
	return d
}

func decideDelivery(want goal, held observation, known knowledge, now time.Time) decision {
	if held.call != plainRead {
		return decideAfterWrite(want, held, known, now)
	}
	mayWrite := want.loadsFrom == "" && !known.untrusted
	// Rules that cannot be compared can still be overwritten.
	if held.err != nil && (!unreadable(held.err) || !mayWrite) {
		d := failure(held.err, known)
		d.known.wasDown = known.wasDown || d.down
		return d
	}
	// Rules that may be another app's are neither shown nor recorded.
	if want.bar != noBar && !known.untrusted && (held.err != nil || !held.None() || known.needsPush && mayWrite) {
		return pending(known, "%s", want.bar)
	}
	restarted := known.wasDown
	known.wasDown = false
	if errors.Is(held.err, sentinel.ErrGarbled) {
		// A machine that garbles names can never be verified. It gets each version once, and
		// again after a restart. Reads go on at the usual pace, so that a restart is noticed.
		d := failure(held.err, known)
		d.maxBackoff = 0
		switch {
		case known.garbledVersion == want.Number && !restarted:
			return d
		case want.hasQuestionMark && want.Action != rulebook.Republish:
			d.detail += `. They are left alone, since a "?" in the wanted rules may stand for such a name: republish to overwrite them`
			return d
		}
	} else {
		known.garbledVersion = 0
	}

	switch {
	case held.err == nil && held.None() && (!known.needsPush || !mayWrite):
		return holdsWanted(held, known, now)
	case want.loadsFrom != "" && want.waits:
		return pending(known, "%s does not have this version yet", want.loadsFrom)
	case want.loadsFrom != "" && min(now.Sub(want.Time), now.Sub(want.delivered)) < sourceLoadTime:
		d := pending(known, "the service has not read %s yet", want.loadsFrom)
		d.maxBackoff = sourceBackoff
		return d
	case want.loadsFrom != "":
		return decision{known: known, state: Mismatch, difference: held.Difference, maxBackoff: restartProbeInterval,
			detail: fmt.Sprintf("the service does not hold what %s does: check its data source, and that nothing else sets its rules", want.loadsFrom)}
	case known.untrusted:
		return decision{known: known, state: Untrusted, detail: relay.ErrUntrusted.Error(), difference: held.Difference}
	case known.delivered:
		return decideDrift(want, held, known, restarted, now)
	case known.markUnread && want.policy == rulebook.Leave:
		known.wasDown = restarted
		return decision{known: known, action: readMark}
	}
	known.markUnread = false
	if known.startupDigest == "" && !known.needsPush {
		known.startupDigest = held.digest
	}
	if held.empty && !known.needsPush && (restarted || !known.unprotectedSince.IsZero()) {
		known.mayLoadUntil = now.Add(startupTime)
	}
	return decision{known: known, action: write, restarted: restarted}
}

// decideDrift is for a holder that had the wanted version and now holds something else.
func decideDrift(want goal, held observation, known knowledge, restarted bool, now time.Time) decision {
	leave := decision{known: known, state: Drift, difference: held.Difference,
		detail: "changed from outside, and the app is set to leave that: republish to overwrite it"}
	repair := decision{known: known, action: write, lost: true}
	repair.known.delivered, repair.known.mayLoadUntil = false, time.Time{}
	if held.empty && !known.isDocument {
		repair.known.mayLoadUntil = now.Add(startupTime)
	}
	switch {
	case want.policy == rulebook.Leave && known.acceptedDriftDigest != "" && known.acceptedDriftDigest == held.digest:
		return leave
	case restarted:
		repair.known.startupDigest, repair.restarted = held.digest, true
	// Spring opens the command port first, and loads the service's own rules later.
	case now.Before(known.mayLoadUntil) && !held.empty:
		repair.known.startupDigest, repair.drift = held.digest, rulebook.Restored
	// A restart between two reads is not seen as a closed port. It shows only as the rules that the service starts with.
	case !known.isDocument && (held.empty || held.digest == known.startupDigest || held.digest == want.adoptedDigest):
		repair.drift, repair.restarted = rulebook.Restored, true
	case want.policy == rulebook.Leave:
		leave.drift, leave.known.acceptedDriftDigest = rulebook.Left, held.digest
		return leave
	default:
		repair.drift, repair.known.unprotectedSince = rulebook.Repaired, time.Time{}
	}
	return repair
}

// decideAfterWrite never asks for another write, so a check writes at most once.
func decideAfterWrite(want goal, held observation, known knowledge, now time.Time) decision {
	switch {
	case held.err != nil:
		if held.call == readAfterWrite && errors.Is(held.err, sentinel.ErrGarbled) {
			known.garbledVersion = want.Number
		}
		d := failure(held.err, known)
		if !d.down && d.maxBackoff != 0 {
			d.maxBackoff = maxPushBackoff
		}
		return d
	case !held.None():
		return decision{known: known, state: Mismatch, difference: held.Difference, maxBackoff: maxPushBackoff, detail: fmt.Sprintf(
			"the service answered success, but lacks %d of the rules and holds %d others: its Sentinel may be too old for them, and its sentinel-record.log may say more",
			len(held.Missing), len(held.Extra))}
	}
	d := holdsWanted(held, known, now)
	if !known.needsPush && !known.unprotectedSince.IsZero() {
		d.unprotected = &Span{From: known.unprotectedSince.UTC(), To: now.UTC()}
	}
	return d
}

// holdsWanted is for a holder whose rules equal the wanted ones. A judge later decides whether they act.
func holdsWanted(held observation, known knowledge, now time.Time) decision {
	known.delivered, known.needsPush, known.markUnread = true, false, false
	known.acceptedDriftDigest, known.unprotectedSince, known.foreign.since = "", now, time.Time{}
	return decision{known: known, state: Verified, detail: cmp.Or(held.warning, known.foreign.remark())}
}

// unreadable reports whether the holder answered, but with rules that cannot be compared.
func unreadable(err error) bool {
	return errors.Is(err, sentinel.ErrGarbled) || errors.Is(err, sentinel.ErrRefused) || errors.Is(err, rule.ErrNotRules)
}

func failure(err error, known knowledge) decision {
	switch {
	case errors.Is(err, sentinel.ErrUnsupported):
		return decision{known: known, state: Unsupported, detail: "the service lacks the Sentinel module for this kind of rules"}
	case errors.Is(err, sentinel.ErrRefused):
		return decision{known: known, state: Refused, detail: err.Error(), maxBackoff: maxPushBackoff}
	case unreadable(err):
		return decision{known: known, state: Mismatch, detail: "its rules cannot be read back: " + err.Error(), maxBackoff: maxPushBackoff}
	}
	return decision{known: known, state: Unreachable, detail: err.Error(), maxBackoff: maxReadBackoff, down: errors.Is(err, sentinel.ErrUnreachable)}
}

func pending(known knowledge, format string, values ...any) decision {
	return decision{known: known, state: Pending, detail: fmt.Sprintf(format, values...), maxBackoff: maxReadBackoff}
}
