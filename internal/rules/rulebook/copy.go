package rulebook

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
)

// Uncopied reports whether a change of the app's rules or settings has yet to reach the copy in the store.
func (b Book) Uncopied(app string) bool { return b.Copy != nil && b.Copy.Uncopied(appKey(app)) }

// CurrentKeys returns the data to back up for an app, by path: its own key, each kind's latest version, and
// that version's marks if the policy is Leave. A version that is missing has no data.
func CurrentKeys(ctx context.Context, session cluster.Session, entry cluster.Entry) (map[string][]byte, error) {
	keys := map[string][]byte{Dir + "/" + entry.Name: entry.Data}
	app, _ := decodeApp(entry) // a key that cannot be decoded has no versions
	for kind, head := range app.Kinds {
		key := versionKey(app.Name, kind, head.Version)
		version, err := session.Get(ctx, key)
		if err != nil && !errors.Is(err, cluster.ErrNotFound) {
			return nil, err
		}
		keys[key] = version.Data
		if app.Waits(kind) { // the version that the config centre has tells an edit there from the change that waits
			key := versionKey(app.Name, kind, head.Delivery.Version)
			if base, err := session.Get(ctx, key); err == nil {
				keys[key] = base.Data
			}
		}
		if app.Drift != Leave {
			continue
		}
		marks, err := cluster.Children(ctx, session, key, nil)
		if err != nil {
			return nil, err
		}
		for _, mark := range marks {
			keys[key+"/"+mark.Name] = mark.Data
		}
	}
	return keys, nil
}

// appIn decodes an app's key. Data that cannot be decoded gives an app without rules.
func appIn(data []byte) App {
	app, _ := decodeApp(cluster.Entry{Data: data})
	return app
}

// Precedes reports whether, of two states of an app's key, the first has any kind at a lower version.
func Precedes(first, second []byte) bool {
	heads := appIn(first).Kinds
	for kind, head := range appIn(second).Kinds {
		if heads[kind].Version < head.Version {
			return true
		}
	}
	return false
}

// KeepLaterVersions merges two states of an app's key. It returns the copied one, but takes each kind that has
// a later version from the held one. So no kind's version ever goes back.
func KeepLaterVersions(copied, held []byte) []byte {
	if !Precedes(copied, held) {
		return copied
	}
	app := appIn(copied)
	for kind, head := range appIn(held).Kinds {
		if ours := app.Kinds[kind]; head.Version > ours.Version {
			head.LastID = max(head.LastID, ours.LastID)
			app.Kinds[kind] = head
		}
	}
	data, _ := json.Marshal(app) // it was decoded from JSON
	return data
}

// Renumber commits restored rules again, numbered after a later state of the app's key. So neither a version
// number nor a rule id is used twice.
func Renumber(ctx context.Context, session cluster.Session, key string, later []byte) error {
	name, err := cluster.Unescape(path.Base(key))
	if err != nil {
		return err
	}
	for kind, last := range appIn(later).Kinds {
		app, err := ReadApp(ctx, session, name)
		if err != nil {
			return err
		}
		if app.Kinds[kind].Version >= last.Version {
			continue
		}
		current, err := ReadVersion(ctx, session, name, kind, app.Kinds[kind].Version)
		if err != nil {
			return err
		}
		d := &draft{Version: current, kind: kind, head: app.Kinds[kind], settings: app.Settings}
		d.Stamp = Stamp{Number: last.Version + 1, Time: timeAfter(current, time.Now()), Author: audit.System, Reason: "the coordinator was restored", Action: Rollback}
		d.head.LastID = max(d.head.LastID, last.LastID)
		if !current.Adopted() {
			d.Action = Release
		}
		ops, err := d.ops(app, current)
		if err == nil {
			err = session.Commit(ctx, ops...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
