// Package audit records who changed what, when and why. An entry is committed to
// the coordinator together with its change, and moves to the store from there.
// So no change lacks its entry, also while the store is down.
package audit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/store"
)

const outbox = "/audit"

// Bodies are stored apart, because lists do not need them. Entries that made a version are stored a second
// time, grouped by subject, because a document can be in only one group.
const (
	entries  store.Collection = "audit"
	bodies   store.Collection = "audit_bodies"
	versions store.Collection = "audit_versions"
)

// No user can have these names.
const (
	// System is the actor of what Muster does or notices by itself.
	System = "@muster"
	// Anonymous is the actor where there is no login.
	Anonymous = "@anonymous"
)

type actorKey struct{}

// WithActor returns the context of a request by the named user or token.
func WithActor(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, name)
}

// Actor returns who made the request.
func Actor(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return cmp.Or(name, Anonymous)
}

// An Entry is one change. It never holds a secret.
type Entry struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Actor  string    `json:"actor"`
	Action string    `json:"action" example:"rules.change"`
	App    string    `json:"app,omitempty" doc:"Absent if the change concerns the installation"`
	// Subject is what was changed: a kind of rules, a user or a job.
	Subject string `json:"subject,omitempty" doc:"A kind of rules, a user, a token or a job"`
	Machine string `json:"machine,omitempty"`
	// Version is the subject's version after the change, if it has versions.
	Version int64     `json:"version,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Count   int       `json:"count,omitempty" doc:"How often it happened, if Muster merged its own repeats. Time is then the first"`
	Last    time.Time `json:"last,omitzero" doc:"When it last happened, if it has a count"`
	Bodies
}

// Bodies are the subject's states before and after a change.
type Bodies struct {
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Op returns the operation that records the entry, to be committed with the change.
// It sets the ID, and the Time unless that is set. A nil state is left out.
func Op[Before, After any](e Entry, before Before, after After) (cluster.Op, error) {
	e, err := complete(e, before, after)
	if err != nil {
		return cluster.Op{}, err
	}
	return createOp(e)
}

func complete[Before, After any](e Entry, before Before, after After) (_ Entry, err error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Time = e.Time.UTC().Truncate(time.Microsecond)
	e.ID = idAt(e.Time) + "-" + rand.Text()[:10]
	if e.Before, err = body(before); err == nil {
		e.After, err = body(after)
	}
	return e, err
}

func createOp(e Entry) (cluster.Op, error) {
	data, err := packed.Marshal(e)
	return cluster.Create(outbox+"/"+e.ID, data), err
}

func body[T any](state T) (json.RawMessage, error) {
	text, err := json.Marshal(state)
	if string(text) == "null" {
		return nil, err
	}
	return text, err
}

// idAt returns a string that sorts before the ids of entries made at t, and after all earlier ids.
func idAt(t time.Time) string { return fmt.Sprintf("%017d", t.UnixMicro()) }

// A Log reads and writes the audit log. It is safe for concurrent use.
type Log struct {
	Coordinator cluster.Coordinator
	Documents   store.Documents
	// MayMerge, if set, reports whether every node keeps the count of a merged entry.
	MayMerge func() bool
}

// Record commits an entry for a change that is made outside the coordinator.
// Call it first, and do not make the change if it fails.
func Record[Before, After any](ctx context.Context, l Log, e Entry, before Before, after After) error {
	op, err := Op(e, before, after)
	if err != nil {
		return err
	}
	session, err := l.Coordinator.Session(ctx)
	if err == nil {
		err = session.Commit(ctx, op)
	}
	if err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

// NoteOp is Op for an entry without Bodies. It takes the actor from ctx.
func NoteOp(ctx context.Context, e Entry) (cluster.Op, error) {
	e.Actor = Actor(ctx)
	return Op[*struct{}, *struct{}](e, nil, nil)
}

// Note is Record for an entry without Bodies. It takes the actor from ctx.
func (l Log) Note(ctx context.Context, e Entry) error {
	e.Actor = Actor(ctx)
	return Record[*struct{}, *struct{}](ctx, l, e, nil, nil)
}

const (
	moveTimeout   = 30 * time.Second
	moveRetry     = 2 * time.Second
	moveBatchSize = 50
)

// Run moves entries from the coordinator to the store until ctx ends. Any number of nodes may run it. Each
// keeps the entries that it has seen in memory until the store has them, in case the coordinator loses them.
func (l Log) Run(ctx context.Context, log *zap.Logger) {
	var (
		mu       sync.Mutex
		unmoved  = map[string]cluster.Entry{}
		arrived  = latest.New[struct{}]()
		watching sync.WaitGroup
	)
	defer watching.Wait()
	watching.Go(func() {
		cluster.Keep(ctx, l.Coordinator, log, func(ctx context.Context, session cluster.Session) error {
			for waiting := range session.Watch(ctx, outbox) {
				mu.Lock()
				for _, key := range waiting {
					unmoved[key.Name] = key
				}
				mu.Unlock()
				arrived.Set(struct{}{})
			}
			return cluster.ErrWatchEnded
		})
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-arrived:
		}
		mu.Lock()
		waiting := slices.SortedFunc(maps.Values(unmoved), func(a, b cluster.Entry) int { return cmp.Compare(a.Name, b.Name) })
		mu.Unlock()
		for batch := range slices.Chunk(waiting, moveBatchSize) {
			for err := l.move(ctx, batch); err != nil; err = l.move(ctx, batch) {
				log.Debug("audit entries wait for the store", zap.Error(err))
				if !sleep.For(ctx, moveRetry) {
					return
				}
			}
			mu.Lock()
			for _, key := range batch {
				if unmoved[key.Name].Version == key.Version { // otherwise it has been repeated since
					delete(unmoved, key.Name)
				}
			}
			mu.Unlock()
		}
	}
}

// move stores a batch of entries, and deletes them from the coordinator. It skips keys that cannot be decoded.
func (l Log) move(ctx context.Context, batch []cluster.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	documents, found := map[store.Collection][]store.Document{}, unpack(batch)
	for _, e := range found {
		states, statesErr := json.Marshal(e.Bodies)
		e.Bodies = Bodies{}
		head, err := json.Marshal(e)
		if err := errors.Join(statesErr, err); err != nil {
			return err
		}
		add := func(to store.Collection, group string, body []byte) {
			documents[to] = append(documents[to], store.Document{ID: e.ID, Group: group, Number: e.Time.UnixMicro(), Body: body})
		}
		add(bodies, store.Key(e.App), states)
		add(entries, store.Key(e.App), head)
		if e.Version != 0 {
			add(versions, store.Key(e.App, e.Subject), head)
		}
	}
	for _, collection := range [...]store.Collection{bodies, entries, versions} {
		// A conflict only means that another node has stored the same entry.
		if _, err := l.Documents.Swap(ctx, collection, documents[collection]); err != nil {
			return err
		}
	}
	if err := l.raiseCounts(ctx, slices.DeleteFunc(slices.Clone(found), func(e Entry) bool { return e.Count == 0 })); err != nil {
		return err
	}
	wait, stop := context.WithTimeout(ctx, moveRetry)
	defer stop()
	session, err := l.Coordinator.Session(wait)
	if err != nil {
		return nil //nolint:nilerr // the next session's watch shows the keys again, if they are still there
	}
	for _, key := range batch {
		if !slices.ContainsFunc(found, func(e Entry) bool { return e.ID == key.Name }) {
			continue
		}
		// One that has been repeated since stays, and the watch shows it again.
		if err := session.Commit(ctx, cluster.Delete(outbox+"/"+key.Name, key.Version)); err != nil && !cluster.IsConflict(err) {
			return err
		}
	}
	return nil
}

func unpack(keys []cluster.Entry) (found []Entry) {
	for _, key := range keys {
		if e, err := packed.Unmarshal[Entry](key.Data); err == nil && e.ID == key.Name {
			found = append(found, e)
		}
	}
	return found
}
