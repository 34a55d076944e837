package publish

import (
	"context"
	"crypto/sha256"
	"maps"
	"sync"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// wanted is an app's adopted kinds. It is never modified.
type wanted struct {
	rulebook.App
	versions map[rule.Kind]*version
	// witness is the kind most likely to differ after a restart, if any can. A stock
	// heartbeat does not reveal a restart, so this one is read often.
	witness rule.Kind
}

type version struct {
	rulebook.Version
	all, others *list
}

// loadWanted returns before itself if nothing has changed. It leaves out a version
// that cannot be read, so that one app's damage stops no other's rules.
func loadWanted(ctx context.Context, session cluster.Session, app rulebook.App, before *wanted, log *zap.Logger) (*wanted, error) {
	if before == nil {
		before = new(wanted)
	} else if before.Drift == app.Drift && maps.Equal(before.Znodes, app.Znodes) && maps.Equal(before.Kinds, app.Kinds) {
		return before, nil
	}
	w := &wanted{App: app, versions: map[rule.Kind]*version{}}
	for _, kind := range rule.Kinds() {
		head, v := app.Kinds[kind], before.versions[kind]
		if !head.Adopted {
			continue
		}
		if v == nil || v.Number != head.Version {
			stored, err := rulebook.ReadVersion(ctx, session, app.Name, kind, head.Version)
			if rulebook.Damaged(err) {
				log.Error("cannot publish rules", zap.String("app", app.Name), zap.Error(err))
				continue
			} else if err != nil {
				return nil, err
			}
			if v = (&version{Version: stored, all: newList(kind, stored.Rules)}); stored.Canary != nil {
				v.others = newList(kind, stored.Canary.Others.Rules)
			}
		}
		if w.versions[kind] = v; app.Znodes[kind] == "" && v.tellsMoreThan(w.versions[w.witness]) {
			w.witness = kind
		}
	}
	return w, nil
}

// tellsMoreThan prefers a list that was changed, and then the later: what was only
// adopted may be what the service loads by itself.
func (v *version) tellsMoreThan(other *version) bool {
	changed := v.Action != rulebook.Adopt
	switch {
	case !changed && len(v.Rules) == 0:
		return false
	case other == nil:
		return true
	case (len(v.Rules) == 0) != (len(other.Rules) == 0) && changed == (other.Action != rulebook.Adopt):
		return len(v.Rules) > 0
	}
	return changed && (other.Action == rulebook.Adopt || v.Time.After(other.Time))
}

func (v *version) listFor(machine string) (l *list, canary bool) {
	if _, canary = v.For(machine); canary || v.others == nil {
		return v.all, canary
	}
	return v.others, false
}

// rememberedReplies bounds a list's verdicts. Machines mostly send the same few.
const rememberedReplies = 64

// A list is rules that machines are to hold. It is safe for concurrent use.
type list struct {
	kind    rule.Kind
	rules   []rule.Rule
	encoded string

	mu       sync.Mutex
	verdicts map[[sha256.Size]byte]verdict
}

// A verdict is how a machine's reply stands to a list.
type verdict struct {
	rule.Difference
	digest string
	empty  bool
}

func newList(kind rule.Kind, rules []rule.Rule) *list {
	return &list{kind: kind, rules: rules, encoded: rule.Encode(rules), verdicts: map[[sha256.Size]byte]verdict{}}
}

func (l *list) judge(reply []byte) (verdict, error) {
	key := sha256.Sum256(reply)
	l.mu.Lock()
	defer l.mu.Unlock()
	if v, known := l.verdicts[key]; known {
		return v, nil
	}
	held, err := rule.ReadReply(l.kind, reply)
	if err != nil {
		return verdict{}, err
	}
	if len(l.verdicts) == rememberedReplies {
		clear(l.verdicts)
	}
	l.verdicts[key] = verdict{rule.Compare(l.kind, l.rules, held), rule.Digest(l.kind, held), len(held) == 0}
	return l.verdicts[key], nil
}
