package rulebook

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// driftRepeatInterval is how long the same drift is not recorded again. A service that undoes every repair
// would otherwise fill the audit log.
const driftRepeatInterval = time.Hour

// A Holder is a machine or a data source's document, with the version that it is to hold.
type Holder struct {
	App     string
	Kind    rule.Kind
	Version int64
	// Name is a machine's ip:port, or a document's location.
	Name string
}

// A Mark records that a holder has had its version. With it, the next worker can tell drift that was left in
// place from a version that never arrived.
type Mark struct {
	// Drift is the digest of the unwanted rules that the holder was last found with.
	Drift   string    `json:"drift,omitempty"`
	Outcome string    `json:"outcome,omitempty"`
	Time    time.Time `json:"time"`
	// Entries are the holder's latest in the audit log, into which a repeat may be merged.
	Entries audit.Recent `json:"entries,omitzero"`
}

func (h Holder) key() string {
	return versionKey(h.App, h.Kind, h.Version) + "/" + cluster.Escape(h.Name)
}

// ReadMark returns the zero Mark if the holder has none.
func (h Holder) ReadMark(ctx context.Context, session cluster.Session) (mark Mark, err error) {
	entry, err := session.Get(ctx, h.key())
	if errors.Is(err, cluster.ErrNotFound) {
		return mark, nil
	}
	if err == nil {
		err = json.Unmarshal(entry.Data, &mark)
	}
	return mark, err
}

// The outcomes of drift, in the audit log's words. Marks store them, so the texts must not change.
const (
	Repaired = "changed from outside, and put right"
	Left     = "changed from outside, and left so"
	Restored = "lost to a quick restart or to a change from outside, and put right"
	Yielded  = "most machines got the same rules from elsewhere, so they are left"
	Unusable = "deleted or unreadable in its config centre, and left so"
)

// WholeApp is the name of the holder that stands for all of an app's machines.
const WholeApp = "*"

// RecordDrift updates the holder's mark, and writes its missing and extra rules to the audit log.
func (h Holder) RecordDrift(ctx context.Context, log audit.Log, session cluster.Session, digest string, d rule.Difference, outcome string) error {
	earlier, err := h.ReadMark(ctx, session)
	if err != nil || earlier.Drift == digest && earlier.Outcome == outcome && time.Since(earlier.Time) < driftRepeatInterval {
		return err
	}
	record, recent, err := audit.RepeatableOp(ctx, log, session, earlier.Entries,
		audit.Entry{Actor: audit.System, Action: "rules.drift", App: h.App, Subject: string(h.Kind), Machine: h.Name, Reason: outcome},
		List{Rules: append([]rule.Rule{}, d.Missing...)}, List{Rules: append([]rule.Rule{}, d.Extra...)})
	if err == nil && record.Size() > cluster.MaxCommitBytes/2 {
		return h.RecordDrift(ctx, log, session, digest, rule.Difference{Missing: d.Missing[:len(d.Missing)/2], Extra: d.Extra[:len(d.Extra)/2]}, outcome)
	}
	if err != nil {
		return err
	}
	err = h.mark(ctx, session, earlier, Mark{Drift: digest, Outcome: outcome, Entries: recent}, record)
	if record.Action == cluster.ActionUpdate && cluster.IsConflict(err) { // the earlier entry has just reached the store
		return h.RecordDrift(ctx, audit.Log{}, session, digest, d, outcome)
	}
	return err
}

// MarkDelivered gives a holder that has no mark its first one.
func (h Holder) MarkDelivered(ctx context.Context, session cluster.Session) error {
	return h.mark(ctx, session, Mark{}, Mark{})
}

func (h Holder) mark(ctx context.Context, session cluster.Session, earlier Mark, mark Mark, more ...cluster.Op) error {
	mark.Time = time.Now().UTC()
	data, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	op := cluster.Update(h.key(), data, cluster.AnyVersion)
	if earlier.Time.IsZero() {
		op = cluster.Create(h.key(), data)
	}
	return session.Commit(ctx, append(more, op)...)
}
