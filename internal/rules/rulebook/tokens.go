package rulebook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

// TokenRoles returns the roles in cluster flow control that an app's machines are to keep.
func (b Book) TokenRoles(ctx context.Context, name string) (tokenserver.Roles, error) {
	app, err := b.App(ctx, name)
	return app.TokenRoles, err
}

// KeepTokenRoles changes an app's token roles, in one commit with the audit entry. While an older node runs it
// only removes roles, since that node would erase new ones.
func (b Book) KeepTokenRoles(ctx context.Context, name string, record cluster.Op, change func(tokenserver.Roles)) (kept bool, err error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return false, err
	}
	kept = b.HasOlderNodes == nil || !b.HasOlderNodes()
	for {
		app, err := ReadApp(ctx, session, name)
		if err != nil {
			return false, err
		}
		before := app.TokenRoles
		app.TokenRoles = tokenserver.Roles{}
		maps.Copy(app.TokenRoles, before)
		change(app.TokenRoles)
		if !kept {
			maps.DeleteFunc(app.TokenRoles, func(machine string, setup tokenserver.Setup) bool { return !reflect.DeepEqual(before[machine], setup) })
		}
		ops := []cluster.Op{record}
		if len(before)+len(app.TokenRoles) > 0 {
			save, err := app.save()
			if err != nil {
				return false, err
			}
			if size := save.Size(); size > maxAppBytes {
				return false, Refusal(fmt.Sprintf("the app's token roles take %d KiB, and the limit is %d", size>>10, maxAppBytes>>10))
			}
			ops = append(ops, save)
		}
		if err := session.Commit(ctx, ops...); !errors.Is(err, cluster.ErrVersion) && !errors.Is(err, cluster.ErrExists) {
			return kept, err
		}
	}
}

// maxAppBytes leaves most of each commit to the rules. It has room for the roles of about a thousand machines.
const maxAppBytes = cluster.MaxCommitBytes / 4
