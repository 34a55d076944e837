package safecopy

import (
	"context"
	"fmt"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/store"
)

// Stored is the copy in a store. It can be used without a running node.
type Stored struct{ Documents store.Documents }

// Exists reports whether the store holds a copy.
func (s Stored) Exists(ctx context.Context) (bool, error) {
	found, err := s.Documents.List(ctx, collection, store.DocumentFilter{Limit: 1})
	return len(found) > 0, err
}

// Compare fails if the coordinator lacks something that the copy has.
func (s Stored) Compare(ctx context.Context, session cluster.Session) error {
	records, err := readCopy(ctx, s.Documents)
	if err != nil {
		return err
	}
	return each(len(records), func(i int) error {
		f, err := examine(ctx, session, records[i].Unit, records[i])
		if err == nil && f.isLost() {
			err = fmt.Errorf("the coordinator has lost a change of %s: start a node, which puts it back from the copy in the store", f.Unit)
		}
		return err
	})
}

// Discard deletes the copy, so that nodes accept the coordinator as it is, however old. Rules that are older
// than the copy's are committed again under the next version number. All logins end, and the first node to
// start deletes the accounts that the audit log shows as removed. No node may be running, since each has the
// copy in memory. After an error it can be run again.
func (s Stored) Discard(ctx context.Context, session cluster.Session) error {
	records, err := readCopy(ctx, s.Documents)
	ids := make([]string, len(records))
	for i := 0; err == nil && i < len(records); i++ {
		ids[i] = records[i].Unit.documentID()
		if records[i].Unit.in(rulebook.Dir) {
			err = rulebook.Renumber(ctx, session, string(records[i].Unit), records[i].top())
		}
	}
	if err == nil {
		err = endLogins(ctx, session)
	}
	if err != nil {
		return err
	}
	if err := session.Commit(ctx, cluster.Delete(checkedKey, cluster.AnyVersion)); err != nil && !cluster.IsConflict(err) {
		return err
	}
	return s.Documents.Delete(ctx, collection, ids)
}
