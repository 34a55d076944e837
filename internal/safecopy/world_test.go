package safecopy_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/store"
)

const (
	password = "pa55word"
	jobKey   = "/jobs/fetch/config"
)

var (
	shopsFlow = rulebook.Request{App: "shop", Kind: "flow", IfVersion: rulebook.AnyVersion}
	admin     = access.Grants{{Role: access.Admin}}
)

// A world is a store, and a coordinator whose data a test can replace. It runs under a fake clock.
type world struct {
	t     *testing.T
	ctx   context.Context
	store *memstore.Store

	tree        atomic.Pointer[standalone.Coordinator]
	incarnation string
	// Commits past lastCommit fail, if that is set.
	commits, lastCommit atomic.Int64

	// The secrets that populate made, and the latest version of the rules.
	kept, leaked, login string
	version             int64
}

func withWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, ctx: access.WithCaller(t.Context(), access.Anyone()), store: memstore.New()}
		w.replace(nil)
		t.Cleanup(w.stopCoordinator)
		test(w)
	})
}

// settle lets enough fake time pass for every retry.
func settle() { time.Sleep(10 * time.Second) }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) cutStore() {
	w.store.SetFault(func(string, store.Collection) error { return errors.New("down") })
}

func (w *world) Close() error { return nil }

func (w *world) Session(ctx context.Context) (cluster.Session, error) {
	tree := w.tree.Load()
	if tree == nil {
		return nil, errors.New("down")
	}
	session, err := tree.Session(ctx)
	return counted{session, w}, err
}

type counted struct {
	cluster.Session
	w *world
}

func (c counted) Incarnation() string { return c.w.incarnation }

func (c counted) Commit(ctx context.Context, ops ...cluster.Op) error {
	if count, last := c.w.commits.Add(1), c.w.lastCommit.Load(); last != 0 && count > last {
		return errors.New("the node is dead")
	}
	return c.Session.Commit(ctx, ops...)
}

func (w *world) direct() cluster.Session {
	session, err := w.tree.Load().Session(w.ctx)
	w.must(err)
	return session
}

func (w *world) stopCoordinator() {
	if tree := w.tree.Swap(nil); tree != nil {
		w.must(tree.Close())
	}
}

// A snapshot is all keys by path.
type snapshot map[string]cluster.Entry

func (s snapshot) deepestFirst() []string {
	return slices.SortedFunc(maps.Keys(s), func(a, b string) int {
		return cmp.Or(strings.Count(b, "/")-strings.Count(a, "/"), strings.Compare(b, a))
	})
}

func (w *world) snapshot() snapshot {
	synctest.Wait()
	all := snapshot{}
	for dirs := []string{""}; len(dirs) > 0; dirs = dirs[1:] {
		names, err := w.direct().List(w.ctx, cmp.Or(dirs[0], "/"))
		w.must(err)
		for _, name := range names {
			key := dirs[0] + "/" + name
			all[key], err = w.direct().Get(w.ctx, key)
			w.must(err)
			dirs = append(dirs, key)
		}
	}
	return all
}

// replace restarts the coordinator with other data.
func (w *world) replace(data snapshot) {
	synctest.Wait()
	w.stopCoordinator()
	tree, err := standalone.Open("")
	w.must(err)
	session, err := tree.Session(w.ctx)
	w.must(err)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		w.must(session.Commit(w.ctx, cluster.Create(key, data[key].Data)))
		for range data[key].Version {
			w.must(session.Commit(w.ctx, cluster.Update(key, data[key].Data, cluster.AnyVersion)))
		}
	}
	w.tree.Store(tree)
}

// A node has the parts that use the copy.
type node struct {
	*access.Accounts
	w    *world
	book rulebook.Book
	stop func()
}

func (w *world) start(adminPassword string) *node {
	keeper := safecopy.New(w, w.store, zap.NewNop())
	n := w.run(access.Config{Coordinator: keeper, Copy: keeper, AdminPassword: adminPassword}, keeper.Run)
	n.book.Copy = keeper
	return n
}

// startLastRelease returns a node that knows nothing of the copy.
func (w *world) startLastRelease(adminPassword string) *node {
	return w.run(access.Config{Coordinator: w, AdminPassword: adminPassword}, func(context.Context) {})
}

func (w *world) run(config access.Config, keep func(context.Context)) *node {
	ctx, cancel := context.WithCancel(w.ctx)
	var parts sync.WaitGroup
	config.HashMemoryKiB = 8
	n := &node{access.New(config), w, rulebook.Book{Coordinator: config.Coordinator, Audit: audit.Log{Coordinator: w, Documents: w.store}}, func() { cancel(); parts.Wait() }}
	parts.Go(func() { keep(ctx) })
	parts.Go(func() { n.book.Audit.Run(ctx, zap.NewNop()) })
	w.t.Cleanup(n.stop)
	return n
}

func (n *node) session() cluster.Session {
	session, err := n.book.Coordinator.Session(n.w.ctx)
	n.w.must(err)
	return session
}

func (n *node) addToken(name string) string {
	_, secret, err := n.AddToken(n.w.ctx, access.Token{Name: name, Grants: admin}, "")
	n.w.must(err)
	return secret
}

// populate stores rules, users, tokens, a login and a job's settings.
func (n *node) populate() {
	w := n.w
	for _, name := range []string{"ada", "bob"} {
		_, err := n.AddUser(w.ctx, access.UserChange{Name: name, Password: password, Grants: admin})
		w.must(err)
	}
	login, err := n.Admit(w.ctx, "eve", admin)
	w.must(err)
	w.kept, w.leaked, w.login, w.version = n.addToken("kept"), n.addToken("leaked"), login.Secret, 1
	w.must(w.direct().Commit(w.ctx, cluster.Create(jobKey, []byte("paused"))))
	n.adopt()
	n.edit()
}

// makeLaterChanges makes the changes that must not be undone.
func (n *node) makeLaterChanges() {
	n.edit()
	n.revoke()
}

func (n *node) revoke() {
	n.w.must(errors.Join(n.RemoveUser(n.w.ctx, "bob", ""), n.RevokeToken(n.w.ctx, "leaked", ""), n.LogOut(n.w.ctx, n.w.login)))
}

func (n *node) wantRevoked() {
	n.w.t.Helper()
	for _, secret := range []string{n.w.leaked, n.w.login} {
		if caller, err := n.Recognise(n.w.ctx, secret); !errors.Is(err, access.ErrNoLogin) {
			n.w.t.Errorf("an ended secret gave %+v (%v)", caller, err)
		}
	}
}

// wantIntact checks that all that populate and makeLaterChanges did is still in effect.
func (n *node) wantIntact() {
	w := n.w
	w.t.Helper()
	n.wantRevoked()
	w.must(n.Bootstrap(w.ctx))
	_, err := n.Recognise(w.ctx, w.kept)
	w.must(err)
	if users, err := n.Users(w.ctx); len(users) != 1 || users[0].Name != "ada" {
		w.t.Errorf("the users are %+v (%v), want only ada", users, err)
	}
	current, err := n.book.Current(w.ctx, "shop", shopsFlow.Kind)
	if current.Number != w.version || !strings.Contains(rule.Encode(current.Rules), fmt.Sprintf(`"v%d"`, w.version)) {
		w.t.Errorf("the rules are %+v (%v), want version %d", current, err, w.version)
	}
	if job, err := n.session().Get(w.ctx, jobKey); string(job.Data) != "paused" {
		w.t.Errorf("the job's settings are %q (%v)", job.Data, err)
	}
	settle()
	for number := range w.version {
		if version, err := n.book.Version(w.ctx, "shop", shopsFlow.Kind, number+1); version.Number != number+1 {
			w.t.Errorf("version %d is %+v (%v)", number+1, version, err)
		}
	}
}

// wantClosed checks that the node refuses logins, creates no first admin, and reads no rules to push.
func (n *node) wantClosed() {
	w := n.w
	w.t.Helper()
	settle()
	ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
	defer cancel()
	_, tokenErr := n.Recognise(ctx, w.kept)
	_, censusErr := access.New(access.Config{Coordinator: n.book.Coordinator}).HaveUsers(ctx)
	_, loginErr := n.LogIn(ctx, access.Attempt{Name: access.FirstAdmin, Password: password})
	ctx, cancel = context.WithTimeout(w.ctx, time.Minute)
	defer cancel()
	_, rulesErr := n.book.App(ctx, "shop")
	for _, err := range []error{tokenErr, censusErr, loginErr, rulesErr} {
		if !errors.Is(err, access.ErrHealing) {
			w.t.Errorf("got %v, want to be told to wait for the copy", err)
		}
	}
}

func (n *node) adopt() {
	_, err := n.book.Adopt(n.w.ctx, shopsFlow, nil)
	n.w.must(err)
}

// edit makes the next version, whose rule is named after it.
func (n *node) edit() {
	w := n.w
	w.t.Helper()
	w.version++
	made, err := n.book.Change(w.ctx, shopsFlow, rulebook.Proposal{Rules: []rule.Rule{rule.LimitRule(fmt.Sprint("v", w.version), 1)}})
	w.must(err)
	if made.Number != w.version {
		w.t.Errorf("made version %d, want %d", made.Number, w.version)
	}
}
