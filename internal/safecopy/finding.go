package safecopy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A verdict is how a unit in the coordinator stands to the latest record of it.
type verdict int

const (
	// current is a unit that matches its stamp, and is no older than the record.
	current verdict = iota
	// changed is a unit that has moved on from its stamp.
	changed
	// behind is a unit that is older than the record.
	behind
	// vanished is a unit whose stamp is up to date, and that was deleted in whole or in part, and perhaps made anew.
	vanished
)

// A finding is a unit as the coordinator has it, beside the latest record that was known before.
type finding struct {
	record
	known   record
	verdict verdict

	stampSlot, topSlot slot
}

// examine compares a unit with its record, which is zero if there is none.
func examine(ctx context.Context, session cluster.Session, u unit, known record) (finding, error) {
	f, err := find(ctx, session, u, known)
	if err != nil || f.verdict < behind {
		return f, err
	}
	// One server of an ensemble may lag. After a commit, even a refused one, it has caught up.
	if err := session.Commit(ctx, cluster.Check(u.stampKey(), cluster.AnyVersion)); err != nil && !isConflict(err) {
		return f, err
	}
	return find(ctx, session, u, known)
}

// find reads the stamp first, so that the content is never older than it.
func find(ctx context.Context, session cluster.Session, u unit, known record) (f finding, err error) {
	f.Unit, f.known = u, known
	if f.stampSlot, err = readSlot(ctx, session, u.stampKey()); err != nil {
		return f, err
	}
	_ = json.Unmarshal(f.stampSlot.Data, &f.stamp) // a damaged stamp counts as none
	if f.topSlot, f.Content, err = u.read(ctx, session); err != nil {
		return f, err
	}
	f.verdict = f.judge()
	return f, nil
}

func (f finding) judge() verdict {
	digest, sameSerial := f.Content.digest(), f.Serial == f.known.Serial
	switch {
	case f.Serial < f.known.Serial:
		return behind
	case digest == f.Digest && (!sameSerial || digest == f.known.Digest) && !f.lacksVersions():
		return current
	case digest == "" && f.Digest != "", f.Content.damaged():
		return vanished
	// A change updates a key, so one that differs and was never updated has been made anew.
	case sameSerial && digest != f.Digest && f.known.Digest != "" && f.topSlot.exists && f.topSlot.Version == 0 && !bytes.Equal(f.top(), f.known.top()):
		return vanished
	case f.lacksVersions():
		return behind
	}
	return changed
}

// isLost is false for an app that is damaged beyond what its record could mend.
func (f finding) isLost() bool {
	if f.verdict != vanished || !f.Content.damaged() {
		return f.verdict >= behind
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(f.Content)), func(key string) bool {
		return len(f.Content[key]) == 0 && len(f.known.Content[key]) > 0
	})
}

// lacksVersions reports an app with a kind of rules at a lower version than is known.
func (f finding) lacksVersions() bool {
	return f.Unit.in(rulebook.Dir) && rulebook.Precedes(f.top(), f.known.top())
}

// nextStamp goes by the clock where that is ahead, so that serials also order
// the changes of nodes that knew nothing of each other.
func (f finding) nextStamp(c content) stamp {
	return stamp{max(f.Serial+1, f.known.Serial+1, time.Now().UnixMicro()), c.digest()}
}

// accept stamps the unit as it was found.
func (f finding) accept(ctx context.Context, session cluster.Session) (record, error) {
	f.stamp = f.nextStamp(f.Content)
	return f.record, session.Commit(ctx, f.stampSlot.set(f.encode()))
}

// putBack makes the unit as the record has it. The stamp goes last, so that what
// is interrupted is found again.
func (f finding) putBack(ctx context.Context, session cluster.Session, r record) (err error) {
	ops := []cluster.Op{f.stampSlot.set(r.encode())}
	switch {
	case f.Unit == access.LoginsDir:
		err = endLogins(ctx, session)
	case r.Digest == "" && f.topSlot.exists:
		ops = append(ops, cluster.Delete(f.topSlot.path, f.topSlot.Version))
	case r.Digest == "":
	case f.Unit.in(rulebook.Dir):
		var head cluster.Op
		head, err = putVersionsBack(ctx, session, r)
		ops = append(ops, head)
	default:
		ops = append(ops, f.topSlot.set(r.top()))
	}
	if err != nil {
		return err
	}
	return session.Commit(ctx, ops...)
}

func endLogins(ctx context.Context, session cluster.Session) error {
	names, err := session.List(ctx, access.LoginsDir)
	if err != nil {
		return err
	}
	ops := make([]cluster.Op, len(names))
	for i, name := range names {
		ops[i] = cluster.Delete(access.LoginsDir+"/"+name, cluster.AnyVersion)
	}
	return cluster.CommitAll(ctx, session, ops)
}

// putVersionsBack writes the keys below an app's, which may not fit one commit, and
// returns the operation that makes them the wanted ones.
func putVersionsBack(ctx context.Context, session cluster.Session, r record) (cluster.Op, error) {
	for _, key := range slices.Sorted(maps.Keys(r.Content))[1:] {
		held, err := readSlot(ctx, session, key)
		if err == nil && !bytes.Equal(held.Data, r.Content[key]) {
			err = session.Commit(ctx, held.set(r.Content[key]))
		}
		if err != nil {
			return cluster.Op{}, err
		}
	}
	head, err := readSlot(ctx, session, string(r.Unit))
	return head.set(rulebook.KeepLaterVersions(r.top(), head.Data)), err
}

// isConflict reports a commit that came after another's.
func isConflict(err error) bool {
	return errors.Is(err, cluster.ErrVersion) || errors.Is(err, cluster.ErrExists) || errors.Is(err, cluster.ErrNotFound)
}
