package publish

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// znodePatience is how long a service may take to read its znode.
const znodePatience = 10 * time.Second

// ErrUntrusted reports a write to a machine that may be another app's.
var ErrUntrusted = errors.New("the machine is not verified, so it gets no write: " +
	"its heartbeats must come from the address that it announces, directly or by a trusted proxy, or carry the heartbeat token, which a Java service can send from Sentinel 1.7.1 on")

// A finding is the outcome of one check.
type finding struct {
	state  State
	detail string
	rule.Difference
	// retryUpTo, if set, is the longest of the growing waits before the next check.
	retryUpTo time.Duration
	// down says that the port is closed, and lost that the machine had lost this list.
	down, lost bool
}

// ReadCommand returns the command that reads a list.
func ReadCommand(kind rule.Kind) sentinel.Command {
	name, _, parameter := kind.Commands()
	return sentinel.Command{Name: name, Parameters: typed(parameter, url.Values{})}
}

// WriteCommand returns the command that replaces a list by the output of rule.Encode.
func WriteCommand(kind rule.Kind, encoded string) sentinel.Command {
	_, name, parameter := kind.Commands()
	return sentinel.Command{Name: name, Parameters: typed(parameter, url.Values{"data": {encoded}}), Write: true}
}

func typed(parameter string, values url.Values) url.Values {
	if parameter != "" {
		values.Set("type", parameter)
	}
	return values
}

func (t *tender) read(ctx context.Context, l *list) (verdict, error) {
	reply, err := t.client.Call(ctx, t.target.Endpoint(), t.target.Version, ReadCommand(l.kind))
	if err != nil {
		return verdict{}, err
	}
	return l.judge(reply)
}

// unreadable reports a machine that answers, with rules that cannot be compared.
func unreadable(err error) bool {
	return errors.Is(err, sentinel.ErrGarbled) || errors.Is(err, sentinel.ErrRefused) || errors.Is(err, rule.ErrNotRules)
}

func failure(err error) finding {
	switch {
	case errors.Is(err, sentinel.ErrUnsupported):
		return finding{state: Unsupported, detail: "the service lacks the Sentinel module for this kind of rules"}
	case errors.Is(err, sentinel.ErrRefused):
		return finding{state: Refused, detail: err.Error(), retryUpTo: lastPushRetry}
	case unreadable(err):
		return finding{state: Mismatch, detail: "its rules cannot be read back: " + err.Error(), retryUpTo: lastPushRetry}
	}
	return finding{state: Unreachable, detail: err.Error(), retryUpTo: lastDialRetry, down: errors.Is(err, sentinel.ErrUnreachable)}
}

func waiting(format string, values ...any) finding {
	return finding{state: Pending, detail: fmt.Sprintf(format, values...), retryUpTo: lastDialRetry}
}

func (t *tender) check(ctx context.Context, kind rule.Kind, r *record) finding {
	held, err := t.read(ctx, r.list)
	znode := t.wanted.Znodes[kind]
	mayPush := znode == "" && t.target.Verified()
	if err != nil && (!unreadable(err) || !mayPush) {
		found := failure(err)
		r.wasDown = r.wasDown || found.down
		return found
	}
	wasDown := r.wasDown
	r.wasDown = false
	if found, spared := t.spareGarbled(kind, r, &held, wasDown, err); spared {
		return found
	}
	switch {
	case err == nil && held.None() && (!r.owed || !mayPush):
		return r.verified("")
	case znode != "" && time.Since(t.wanted.versions[kind].Time) < znodePatience:
		return waiting("the service has not read %s yet", znode)
	case znode != "":
		return finding{state: Mismatch, Difference: held.Difference, retryUpTo: witnessInterval,
			detail: fmt.Sprintf("the service does not hold what %s does: check its data source, and that nothing else sets its rules", znode)}
	case !mayPush:
		return finding{state: Untrusted, detail: ErrUntrusted.Error(), Difference: held.Difference}
	}
	lost, leave, err := t.explain(ctx, kind, r, held, wasDown)
	switch {
	case err != nil:
		r.wasDown = wasDown
		return waiting("cannot record drift: %v", err)
	case leave:
		return finding{state: Drift, Difference: held.Difference, detail: "changed from outside, and the app is set to leave that: republish to overwrite it"}
	}
	found := t.push(ctx, kind, r)
	found.lost = lost
	return found
}

// explain decides whether rules that differ are a restart's or drift, and records drift.
func (t *tender) explain(ctx context.Context, kind rule.Kind, r *record, held verdict, wasDown bool) (lost, leave bool, err error) {
	holder := rulebook.Holder{App: t.wanted.Name, Kind: kind, Version: r.Version, Name: t.target.Address().String()}
	policy := t.wanted.Drift
	if !r.delivered && r.Checked.IsZero() && policy == rulebook.Leave {
		mark, err := holder.ReadMark(ctx, t.session)
		if err != nil {
			return false, false, err
		}
		if mark.Outcome == rulebook.Left && mark.Time.After(t.target.Since) {
			r.delivered, r.left = true, mark.Drift
		}
	}
	if !r.delivered {
		if r.own == "" && !r.owed {
			r.own = held.digest
		}
		return false, false, nil
	}
	outcome := rulebook.PutRight
	switch {
	case policy == rulebook.Leave && r.left != "" && r.left == held.digest:
		return false, true, nil
	case wasDown:
		r.own, r.delivered = held.digest, false
		return true, false, nil
	// A quick restart closes the port unseen, and leaves what the service starts with.
	case held.empty || held.digest == r.own || held.digest == t.wanted.Kinds[kind].Found:
		outcome = rulebook.Restored
	case policy == rulebook.Leave:
		outcome = rulebook.Left
	}
	if err := holder.RecordDrift(ctx, t.session, held.digest, held.Difference, outcome); err != nil {
		return false, false, err
	}
	if outcome == rulebook.Left {
		r.left = held.digest
		return false, true, nil
	}
	if r.delivered = false; outcome != rulebook.Restored {
		r.lackingSince = time.Time{}
	}
	return true, false, nil
}

func (t *tender) push(ctx context.Context, kind rule.Kind, r *record) finding {
	// The watch may lag, and this worker may have lost the machine.
	switch app, err := rulebook.ReadApp(ctx, t.session, t.wanted.Name); {
	case err != nil:
		return waiting("cannot confirm the wanted version: %v", err)
	case app.Kinds[kind].Version != r.Version || app.Znodes[kind] != "":
		return waiting("a later version is on its way")
	}
	_, err := t.client.Call(ctx, t.target.Endpoint(), t.target.Version, WriteCommand(kind, r.list.encoded))
	warning := ""
	if errors.Is(err, sentinel.ErrNotSaved) {
		warning, err = err.Error(), nil
	}
	var held verdict
	if err == nil {
		held, err = t.read(ctx, r.list)
		r.noteReadBack(err)
	}
	switch {
	case err != nil:
		found := failure(err)
		if !found.down && found.retryUpTo != 0 {
			found.retryUpTo = lastPushRetry
		}
		return found
	case !held.None():
		return finding{state: Mismatch, Difference: held.Difference, retryUpTo: lastPushRetry, detail: fmt.Sprintf(
			"the service answered success, but lacks %d of the rules and holds %d others: its Sentinel may be too old for them, and its sentinel-record.log may say more",
			len(held.Missing), len(held.Extra))}
	}
	if !r.owed && !r.lackingSince.IsZero() {
		r.Unprotected = &Span{From: r.lackingSince.UTC(), To: time.Now().UTC()}
	}
	r.Detail = "" // the last write's warning
	return r.verified(warning)
}

// verified keeps the warning of the last write for as long as nothing else happens.
func (r *record) verified(warning string) finding {
	if warning == "" && r.State == Verified {
		warning = r.Detail
	}
	r.delivered, r.owed, r.left, r.lackingSince = true, false, "", time.Now()
	return finding{state: Verified, detail: warning}
}
