package publish

import (
	"context"
	"crypto/sha256"
	"reflect"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// wanted is an app's adopted kinds. It is never modified.
type wanted struct {
	rulebook.App
	versions map[rule.Kind]*version
	// restartProbe is the kind that is read often, because heartbeats do not reveal a restart.
	// A restart resets every kind, so polling the one most likely to differ is enough to notice it.
	restartProbe rule.Kind
}

type version struct {
	rulebook.Version
	// others is for the machines outside a canary. It is nil if there is no canary.
	all, others *list
	// onServer has the rules that a token server is to hold. It is nil for a kind that has no cluster mode.
	onServer *list
	// previousDigests are those of the lists of the version before, which a machine may still hold.
	previousDigests map[string]bool
}

func loadVersion(ctx context.Context, session cluster.Session, app string, kind rule.Kind, number int64) (*version, error) {
	stored, err := rulebook.ReadVersion(ctx, session, app, kind, number)
	if err != nil {
		return nil, err
	}
	v := &version{Version: stored, all: newList(kind, stored.Rules), previousDigests: map[string]bool{}}
	shared := stored.Rules
	if stored.Canary != nil {
		v.others = newList(kind, stored.Canary.Others.Rules)
		shared = slices.Concat(v.others.rules, shared)
	}
	if _, can := serverCommands[kind]; can {
		v.onServer = newList(kind, inClusterMode(kind, shared))
	}
	previous, err := rulebook.ReadVersion(ctx, session, app, kind, number-1)
	if err != nil && !rulebook.Damaged(err) {
		return nil, err
	}
	if err == nil && previous.Adopted() {
		v.previousDigests[rule.Digest(kind, previous.Rules)] = true
		if previous.Canary != nil {
			v.previousDigests[rule.Digest(kind, previous.Canary.Others.Rules)] = true
		}
	}
	return v, nil
}

// inClusterMode returns the rules that need a token server. Of those with one flowId it takes the first, so
// during a canary the server keeps the limit that most machines are to have.
func inClusterMode(kind rule.Kind, rules []rule.Rule) (clustered []rule.Rule) {
	seen := map[int64]bool{0: true}
	for _, r := range rules {
		if id := rule.FlowID(kind, r); !seen[id] {
			clustered, seen[id] = append(clustered, r), true
		}
	}
	return clustered
}

func (w *wanted) hasClusterRules() bool {
	for _, v := range w.versions {
		if v.onServer != nil && len(v.onServer.rules) > 0 {
			return true
		}
	}
	return false
}

// loadWanted returns before, the previous result, if nothing has changed. It leaves out a version
// that cannot be read, so that one app's damage stops no other's rules.
func loadWanted(ctx context.Context, session cluster.Session, app rulebook.App, before *wanted, log *zap.Logger) (*wanted, error) {
	if before == nil {
		before = new(wanted)
	} else if reflect.DeepEqual(before.App, app) {
		return before, nil
	}
	w := &wanted{App: app, versions: map[rule.Kind]*version{}}
	for _, kind := range rule.Kinds() {
		head, v := app.Kinds[kind], before.versions[kind]
		if !head.Adopted {
			continue
		}
		if v == nil || v.Number != head.Version {
			var err error
			v, err = loadVersion(ctx, session, app.Name, kind, head.Version)
			if rulebook.Damaged(err) {
				log.Error("cannot publish rules", zap.String("app", app.Name), zap.Error(err))
				continue
			} else if err != nil {
				return nil, err
			}
		}
		w.versions[kind] = v
		if app.LoadsFrom(kind) == "" && v.isBetterProbeThan(w.versions[w.restartProbe]) {
			w.restartProbe = kind
		}
	}
	return w, nil
}

// isBetterProbeThan prefers an edited list, then one that is not empty, then the later one.
// A list that was only adopted may be what the service loads by itself, so it may not show a restart.
func (v *version) isBetterProbeThan(other *version) bool {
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

func (v *version) listFor(target discovery.Target) (l *list, canary bool) {
	_, canary = v.For(target.Address().String())
	if canary || v.others == nil {
		return v.all, canary
	}
	return v.others, false
}

// maxCachedReplies bounds a list's cache. Most machines send one of a few replies.
const maxCachedReplies = 64

// A list is rules that machines are to hold. It is safe for concurrent use.
type list struct {
	kind    rule.Kind
	rules   []rule.Rule
	encoded string
	// expected are the rules as a machine hands them back.
	expected []rule.Rule

	mu      sync.Mutex
	byReply map[[sha256.Size]byte]comparison
	// byClient has the results of forClient.
	byClient map[client]*list
}

// A client is a version of Sentinel, and the way in which it gets a list.
type client struct {
	version string
	pushed  bool
}

// forClient returns the list as that client is to hold it. A pushed one lacks the rules that would void others there.
// Only a rule that was adopted, or saved by an earlier release, can be one.
func (l *list) forClient(c client) *list {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byClient[c] == nil {
		spoils := map[int64]bool{}
		for _, flaw := range rule.Flaws(l.kind, l.rules, c.version) {
			spoils[flaw.ID] = flaw.Spoils && c.pushed
		}
		own := newList(l.kind, slices.DeleteFunc(slices.Clone(l.rules), func(r rule.Rule) bool { return spoils[r.ID()] }))
		own.expected = rule.HeldBy(l.kind, own.rules, c.version)
		if len(l.byClient) == maxCachedReplies {
			clear(l.byClient)
		}
		l.byClient[c] = own
	}
	return l.byClient[c]
}

// A comparison says how the rules that are held differ from the wanted ones.
type comparison struct {
	rule.Difference
	// digest and empty describe the rules that are held.
	digest string
	empty  bool
}

func compare(kind rule.Kind, wanted, held []rule.Rule) comparison {
	return comparison{rule.Compare(kind, wanted, held), rule.Digest(kind, held), len(held) == 0}
}

func newList(kind rule.Kind, rules []rule.Rule) *list {
	return &list{kind: kind, rules: rules, expected: rules, encoded: rule.Encode(rules), byReply: map[[sha256.Size]byte]comparison{}, byClient: map[client]*list{}}
}

func (l *list) compare(reply []byte) (comparison, error) {
	key := sha256.Sum256(reply)
	l.mu.Lock()
	defer l.mu.Unlock()
	if v, known := l.byReply[key]; known {
		return v, nil
	}
	held, err := rule.ReadReply(l.kind, reply)
	if err != nil {
		return comparison{}, err
	}
	if len(l.byReply) == maxCachedReplies {
		clear(l.byReply)
	}
	l.byReply[key] = compare(l.kind, l.expected, held)
	return l.byReply[key], nil
}
