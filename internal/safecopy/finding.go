package safecopy

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A verdict says how a unit in the coordinator compares with its latest known record.
type verdict int

const (
	// current is a unit that matches its stamp, and is no older than the record.
	current verdict = iota
	// changed is a unit that was modified after it was stamped.
	changed
	// behind is a unit that is older than the record.
	behind
	// vanished is a unit with an up-to-date stamp that was deleted in whole or in part, and perhaps created again.
	vanished
)

// A finding is a unit as the coordinator has it now, together with its latest known record.
type finding struct {
	record
	known   record
	verdict verdict

	stampKey, topKey keyState
}

// examine compares a unit with its record, which is zero if there is none.
func examine(ctx context.Context, session cluster.Session, u unit, known record) (finding, error) {
	f, err := find(ctx, session, u, known)
	if err != nil || f.verdict < behind {
		return f, err
	}
	// One server of an ensemble may lag. After a commit, even a refused one, it has caught up.
	if err := session.Commit(ctx, cluster.Check(u.stampKey(), cluster.AnyVersion)); err != nil && !cluster.IsConflict(err) {
		return f, err
	}
	return find(ctx, session, u, known)
}

// find reads the stamp first, so that the content is never older than it.
func find(ctx context.Context, session cluster.Session, u unit, known record) (f finding, err error) {
	f.Unit, f.known = u, known
	if f.stampKey, err = readKey(ctx, session, u.stampKey()); err != nil {
		return f, err
	}
	_ = json.Unmarshal(f.stampKey.Data, &f.stamp) // a damaged stamp counts as none
	if f.topKey, f.Content, err = u.read(ctx, session); err != nil {
		return f, err
	}
	f.verdict = f.classify()
	return f, nil
}

func (f finding) classify() verdict {
	digest, sameSerial := f.Content.digest(), f.Serial == f.known.Serial
	switch {
	case f.Serial < f.known.Serial:
		return behind
	case digest == f.Digest && (!sameSerial || digest == f.known.Digest) && !f.lacksVersions():
		return current
	case digest == "" && f.Digest != "", f.Content.damaged():
		return vanished
	// An edit raises a key's version. So a key that differs and is at version 0 was deleted and created again.
	case sameSerial && digest != f.Digest && f.known.Digest != "" && f.topKey.exists && f.topKey.Version == 0 && !bytes.Equal(f.top(), f.known.top()):
		return vanished
	case f.lacksVersions():
		return behind
	}
	return changed
}

// isLost reports whether the unit must be restored. It is false for damage that the known record cannot repair.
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

// nextStamp uses the clock as the serial if that is higher, so that serials also order the changes of nodes
// that have not seen each other's stamps.
func (f finding) nextStamp(c content) stamp {
	return stamp{max(f.Serial+1, f.known.Serial+1, time.Now().UnixMicro()), c.digest()}
}

// accept stamps the unit as it was found.
func (f finding) accept(ctx context.Context, session cluster.Session) (record, error) {
	f.stamp = f.nextStamp(f.Content)
	return f.record, session.Commit(ctx, f.stampKey.set(f.encode()))
}

// restore writes a record back to the coordinator. The stamp is written last, so an interrupted restore is found and repeated.
func (f finding) restore(ctx context.Context, session cluster.Session, r record) (err error) {
	ops := []cluster.Op{f.stampKey.set(r.encode())}
	switch {
	case f.Unit == access.LoginsDir:
		err = endLogins(ctx, session)
	case r.Digest == "" && f.topKey.exists:
		ops = append(ops, cluster.Delete(f.topKey.path, f.topKey.Version))
	case r.Digest == "":
	case f.Unit.in(rulebook.Dir):
		var head cluster.Op
		head, err = restoreVersions(ctx, session, r)
		ops = append(ops, head)
	default:
		ops = append(ops, f.topKey.set(r.top()))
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

// restoreVersions writes an app's versions and marks one at a time, since they may not fit one commit. It
// returns the operation on the app's own key that makes them current.
func restoreVersions(ctx context.Context, session cluster.Session, r record) (cluster.Op, error) {
	for _, key := range slices.Sorted(maps.Keys(r.Content))[1:] {
		held, err := readKey(ctx, session, key)
		if err == nil && !bytes.Equal(held.Data, r.Content[key]) {
			err = session.Commit(ctx, held.set(r.Content[key]))
		}
		if err != nil {
			return cluster.Op{}, err
		}
	}
	head, err := readKey(ctx, session, string(r.Unit))
	return head.set(rulebook.KeepLaterVersions(r.top(), head.Data)), err
}
