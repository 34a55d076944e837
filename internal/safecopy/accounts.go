package safecopy

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
)

// An account identifies a user or a token. One that is created again under the same name is another account.
type account struct {
	// kind is "users" or "tokens", the prefix of its actions in the audit log.
	kind    string
	name    string
	created int64
}

func accountOf(kind string, data []byte) account {
	var fields struct {
		Name    string
		Created time.Time
	}
	_ = json.Unmarshal(data, &fields) // data that cannot be decoded matches no account
	return account{kind, fields.Name, fields.Created.Unix()}
}

func (r record) account() account {
	if r.Unit.in(access.UsersDir) {
		return accountOf("users", r.top())
	}
	return accountOf("tokens", r.top())
}

// An accountLog sums up the audit log's entries about accounts. Nodes of releases before this package do not
// stamp a removal, so only its audit entry tells a removed account from a lost key.
type accountLog map[account]accountEvents

// accountEvents are counts, since two accounts with one name can be made in the same second.
type accountEvents struct {
	added, removed int
	firstAdmin     bool
}

func (e accountEvents) gone() bool { return e.removed > 0 && e.removed >= e.added }

type lister func(context.Context, audit.Filter) ([]audit.Entry, error)

func readAccountLog(ctx context.Context, list lister) (accountLog, error) {
	entries, err := list(ctx, audit.Filter{Installation: true, Limit: math.MaxInt32 / 2, WithBodies: true, Keep: func(e audit.Entry) bool {
		return strings.HasPrefix(e.Action, "users.") || strings.HasPrefix(e.Action, "tokens.")
	}})
	log := accountLog{}
	for _, e := range entries {
		kind, verb, _ := strings.Cut(e.Action, ".")
		switch {
		case e.Before == nil && e.After != nil:
			a := accountOf(kind, e.After)
			log[a] = accountEvents{log[a].added + 1, log[a].removed, e.Actor == audit.System && verb == "add"}
		case e.Before != nil && e.After == nil:
			a := accountOf(kind, e.Before)
			log[a] = accountEvents{log[a].added, log[a].removed + 1, log[a].firstAdmin}
		}
	}
	return log, err
}

// explains reports whether an account has vanished because someone removed it.
func (l accountLog) explains(f finding) bool {
	events := l[f.known.account()]
	return f.verdict == vanished && (events.gone() || events.removed > 0 && len(f.Content) > 0)
}

// forbids reports whether an account must be deleted from the coordinator. Either it was removed earlier, or
// it was created as the first admin of a wiped coordinator although an older user exists.
func (l accountLog) forbids(f finding, oldestUser int64) bool {
	a := f.account()
	return len(f.Content) > 0 && (l[a].gone() || l[a].firstAdmin && f.Serial == 0 && a.created > oldestUser)
}
