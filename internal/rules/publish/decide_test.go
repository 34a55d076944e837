package publish

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
)

var (
	now     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	earlier = now.Add(-time.Minute)
)

func differs(digest string) observation {
	return observation{comparison: comparison{Difference: rule.Difference{Missing: []rule.Rule{{}}}, digest: digest, empty: digest == "empty"}}
}

// summary lists the parts of a decision that are set, apart from its knowledge and detail.
func (d decision) summary() string {
	parts := []string{map[action]string{report: string(d.state), readMark: "read mark", askFleet: "ask fleet", write: "write"}[d.action]}
	add := func(set bool, part string) {
		if set {
			parts = append(parts, part)
		}
	}
	add(d.drift != "", map[string]string{rulebook.Left: "record left", rulebook.Repaired: "record repaired", rulebook.Restored: "record restored"}[d.drift])
	add(d.lost, "lost")
	add(d.down, "down")
	add(!d.difference.None(), "differs")
	add(d.maxBackoff != 0, "retry "+d.maxBackoff.String())
	add(d.unprotected != nil && *d.unprotected == Span{From: earlier, To: now}, "unprotected")
	return strings.Join(parts, ", ")
}

func TestDecide(t *testing.T) {
	type k = knowledge
	var (
		v2          = rulebook.Stamp{Number: 2, Time: earlier, Action: rulebook.Edit}
		repair      = goal{Stamp: v2, policy: rulebook.Repair, adoptedDigest: "adopted", askedFleet: true}
		leave       = goal{Stamp: v2, policy: rulebook.Leave, adoptedDigest: "adopted"}
		fromSource  = goal{Stamp: v2, loadsFrom: "/a/b"}
		newInSource = goal{Stamp: rulebook.Stamp{Time: now.Add(-sourceLoadTime + 1)}, loadsFrom: "/a/b"}
		doubtful    = goal{Stamp: v2, hasQuestionMark: true}
		republished = goal{Stamp: rulebook.Stamp{Number: 2, Action: rulebook.Republish}, hasQuestionMark: true}

		equal, other = observation{}, differs("other")
		garbled      = observation{err: sentinel.ErrGarbled, comparison: comparison{digest: garbledDigest}}
		delivered    = k{delivered: true}
		drifted      = k{delivered: true, foreign: foreign{since: earlier}}
		yielded      = k{delivered: true, foreign: foreign{yieldedDigest: "other"}}
		verified     = k{delivered: true, unprotectedSince: now}
	)
	fails := func(c call, err error) observation { return observation{call: c, err: err} }
	for _, test := range []struct {
		name           string
		goal           goal
		held           observation
		before, after  knowledge
		summary, words string
	}{
		{"equal rules", repair, equal, k{markUnread: true, wasDown: true, garbledVersion: 2, acceptedDriftDigest: "x"}, verified, "verified", ""},
		{"a change that a read cannot show", repair, equal, k{needsPush: true}, k{needsPush: true}, "write", ""},
		{"a first delivery notes the startup rules", repair, other, k{}, k{startupDigest: "other"}, "write", ""},
		{"a retry keeps the startup rules", repair, other, k{startupDigest: "s"}, k{startupDigest: "s"}, "write", ""},
		{"the previous version is not the startup rules", leave, other, k{needsPush: true}, k{needsPush: true}, "write", ""},

		{"a closed port", repair, fails(plainRead, sentinel.ErrUnreachable), delivered, k{delivered: true, wasDown: true}, "unreachable, down, retry 2s", ""},
		{"a time-out is no restart", repair, fails(plainRead, sentinel.ErrTimeout), delivered, delivered, "unreachable, retry 2s", ""},
		{"a time-out after a closed port", repair, fails(plainRead, sentinel.ErrTimeout), k{wasDown: true}, k{wasDown: true}, "unreachable, retry 2s", ""},
		{"no module", repair, fails(plainRead, sentinel.ErrUnsupported), k{}, k{}, "unsupported", "lacks the Sentinel module"},
		{"unreadable rules are overwritten", repair, fails(plainRead, rule.ErrNotRules), k{}, k{}, "write", ""},
		{"a refused read is followed by a write", repair, fails(plainRead, sentinel.ErrRefused), k{}, k{}, "write", ""},

		{"untrusted and different", repair, other, k{untrusted: true}, k{untrusted: true}, "untrusted, differs", "not verified"},
		{"untrusted and equal", repair, equal, k{untrusted: true, needsPush: true}, k{untrusted: true, delivered: true, unprotectedSince: now}, "verified", ""},
		{"untrusted and unreadable", repair, fails(plainRead, rule.ErrNotRules), k{untrusted: true}, k{untrusted: true}, "mismatch, retry 1m0s", "cannot be read back"},

		{"loaded from a source", fromSource, equal, k{needsPush: true}, verified, "verified", ""},
		{"not yet loaded from a source", newInSource, other, k{}, k{}, "pending, retry 500ms", "has not read /a/b yet"},
		{"not yet in its config centre", goal{Stamp: v2, loadsFrom: "x", waits: true}, other, k{}, k{}, "pending, retry 2s", "does not have this version"},
		{"just come to its config centre", goal{Stamp: v2, loadsFrom: "x", delivered: now}, other, k{}, k{}, "pending, retry 500ms", "has not read"},
		{"never loaded from a source", fromSource, other, delivered, delivered, "mismatch, differs, retry 4s", "check its data source"},

		{"drift may be spreading", repair, other, delivered, k{delivered: true, foreign: foreign{since: now}}, "pending, retry 2s", "unless most machines"},
		{"drift may be on most machines", goal{Stamp: v2, policy: rulebook.Repair}, other, drifted, drifted, "ask fleet, lost", ""},
		{"drift is repaired", repair, other, drifted, k{foreign: foreign{overwritten: now}}, "write, record repaired, lost", ""},
		{"a list that most machines get is left", repair, other, yielded, yielded, "drift, differs", "muster rules source"},
		{"drift is left", leave, other, delivered, k{delivered: true, acceptedDriftDigest: "other"}, "drift, record left, differs", "republish"},
		{"left drift is recorded once", leave, other, k{delivered: true, acceptedDriftDigest: "other"}, k{delivered: true, acceptedDriftDigest: "other"}, "drift, differs", ""},
		{"left drift outlasts a closed port", leave, other, k{delivered: true, wasDown: true, acceptedDriftDigest: "other"}, k{delivered: true, acceptedDriftDigest: "other"}, "drift, differs", ""},
		{"further drift is recorded", leave, other, k{delivered: true, acceptedDriftDigest: "x"}, k{delivered: true, acceptedDriftDigest: "other"}, "drift, record left, differs", ""},
		{"left drift goes with the policy", repair, other, k{delivered: true, acceptedDriftDigest: "other", foreign: drifted.foreign}, k{acceptedDriftDigest: "other", foreign: foreign{overwritten: now}}, "write, record repaired, lost", ""},
		{"an earlier worker may have left drift", leave, other, k{markUnread: true, wasDown: true}, k{markUnread: true, wasDown: true}, "read mark", ""},
		{"a time-out leaves the mark unread", leave, fails(plainRead, sentinel.ErrTimeout), k{markUnread: true}, k{markUnread: true}, "unreachable, retry 2s", ""},
		{"no mark is read for a repair", repair, other, k{markUnread: true}, k{startupDigest: "other"}, "write", ""},

		{"a restart is not drift", leave, other, k{delivered: true, wasDown: true}, k{startupDigest: "other"}, "write, lost", ""},
		{"a quick restart with no rules", leave, differs("empty"), verified, k{unprotectedSince: now, mayLoadUntil: now.Add(startupTime)}, "write, record restored, lost", ""},
		{"a starting service loads its own rules", leave, other, k{delivered: true, mayLoadUntil: now.Add(1)}, k{startupDigest: "other"}, "write, record restored, lost", ""},
		{"a service that has started does not", leave, other, k{delivered: true, mayLoadUntil: now}, k{delivered: true, mayLoadUntil: now, acceptedDriftDigest: "other"}, "drift, record left, differs", ""},
		{"another app's rules are not recorded", goal{Stamp: v2, bar: unannounced}, other, k{delivered: true, wasDown: true}, k{delivered: true, wasDown: true}, "pending, retry 2s", "heartbeat"},
		{"the wanted rules need no heartbeat", goal{Stamp: v2, bar: unannounced}, equal, delivered, verified, "verified", ""},
		{"a quick restart with the adopted rules", leave, differs("adopted"), delivered, k{}, "write, record restored, lost", ""},
		{"a quick restart with the startup rules", leave, other, k{delivered: true, startupDigest: "other"}, k{startupDigest: "other"}, "write, record restored, lost", ""},
		{"an emptied document is drift", repair, differs("empty"), k{isDocument: true, delivered: true}, k{isDocument: true}, "write, record repaired, lost", ""},

		{"garbled rules get a new version", repair, garbled, k{garbledVersion: 1}, k{garbledVersion: 1, startupDigest: garbledDigest}, "write", ""},
		{"garbled rules get a version once", repair, garbled, k{garbledVersion: 2}, k{garbledVersion: 2}, "mismatch", "cannot be read back"},
		{"garbled rules get it again after a restart", repair, garbled, k{garbledVersion: 2, wasDown: true}, k{garbledVersion: 2, startupDigest: garbledDigest}, "write", ""},
		{"a question mark replaces no garbled name", doubtful, garbled, k{}, k{}, "mismatch", "left alone"},
		{"a republished question mark does", republished, garbled, k{}, k{startupDigest: garbledDigest}, "write", ""},

		{"a write that took effect", repair, observation{call: readAfterWrite, warning: "not saved"}, k{needsPush: true, unprotectedSince: earlier}, verified, "verified", "not saved"},
		{"a write after a restart", repair, observation{call: readAfterWrite}, k{unprotectedSince: earlier}, verified, "verified, unprotected", ""},
		{"a write without effect", repair, observation{call: readAfterWrite, comparison: other.comparison}, k{}, k{}, "mismatch, differs, retry 1m0s", "lacks 1 of the rules"},
		{"a refused write", repair, fails(failedWrite, sentinel.ErrRefused), k{}, k{}, "refused, retry 1m0s", ""},
		{"a write that timed out", repair, fails(failedWrite, sentinel.ErrTimeout), k{}, k{}, "unreachable, retry 1m0s", ""},
		{"a write to a closed port", repair, fails(failedWrite, sentinel.ErrUnreachable), k{}, k{}, "unreachable, down, retry 2s", ""},
		{"a write without the module", repair, fails(failedWrite, sentinel.ErrUnsupported), k{}, k{}, "unsupported", ""},
		{"a write that comes back garbled", repair, fails(readAfterWrite, sentinel.ErrGarbled), k{}, k{garbledVersion: 2}, "mismatch, retry 1m0s", ""},
	} {
		d := decide(test.goal, test.held, test.before, now)
		if d.summary() != test.summary || !strings.Contains(d.detail, test.words) || d.known != test.after {
			t.Errorf("%s:\ngot  %s: %q %+v\nwant %s: %q %+v", test.name, d.summary(), d.detail, d.known, test.summary, test.words, test.after)
		}
	}
}

func TestOnlyDriftThatWasLeftOnThisProcessIsTakenOver(t *testing.T) {
	for mark, want := range map[rulebook.Mark]knowledge{
		{}: {},
		{Drift: "d", Outcome: rulebook.Left, Time: now}:                     {delivered: true, acceptedDriftDigest: "d"},
		{Drift: "d", Outcome: rulebook.Left, Time: earlier.Add(-time.Hour)}: {},
		{Drift: "d", Outcome: rulebook.Repaired, Time: now}:                 {},
	} {
		if got := (knowledge{markUnread: true}).withMark(mark, earlier); got != want {
			t.Errorf("%+v: got %+v, want %+v", mark, got, want)
		}
	}
}
