package audit_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/store"
)

// An outage is two nodes whose store is down, or does not confirm its writes.
type outage struct {
	*testing.T
	store.Documents
	log     audit.Log
	session cluster.Session
	recent  audit.Recent
	began   time.Time

	over, unconfirmed, hasOlderNode atomic.Bool
}

func (o *outage) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	if o.over.Load() {
		return o.Documents.Swap(ctx, collection, documents)
	}
	if o.unconfirmed.Load() {
		revisions, err := o.Documents.Swap(ctx, collection, documents)
		if collection != "audit" {
			return revisions, err
		}
	}
	return nil, errors.New("down")
}

func duringOutage(t *testing.T, test func(*outage)) {
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { clustertest.Close(t, tree) })
		o := &outage{T: t, Documents: memstore.New(), session: clustertest.Session(t, tree), began: time.Now()}
		o.log = audit.Log{Coordinator: tree, Documents: o, MayMerge: func() bool { return !o.hasOlderNode.Load() }}
		for range 2 {
			go o.log.Run(t.Context(), zap.NewNop())
		}
		test(o)
	})
}

// record makes an entry each minute, one for each letter, which is its state.
func (o *outage) record(e audit.Entry, states string) {
	for state := range strings.SplitSeq(states, "") {
		op, recent, err := audit.RepeatableOp(o.Context(), o.log, o.session, o.recent, e, "<wanted>", state)
		if err != nil {
			o.Fatal(err)
		}
		clustertest.Commit(o.T, o.session, op)
		o.recent = recent
		time.Sleep(time.Minute)
	}
}

// want takes the log, oldest first, as a state and its minute, and for a merged entry "-last×count".
func (o *outage) want(inCoordinator int, want string) {
	o.Helper()
	entries, err := o.log.List(o.Context(), audit.Filter{Limit: 100, WithBodies: true})
	var got string
	for _, e := range entries {
		text := fmt.Sprint(strings.Trim(string(e.After), `"`), e.Time.Sub(o.began).Minutes())
		if e.Count != 0 {
			text += fmt.Sprintf("-%v×%d", e.Last.Sub(o.began).Minutes(), e.Count)
		}
		got = strings.TrimSpace(text + " " + got)
	}
	keys, listErr := o.session.List(o.Context(), "/audit")
	if got != want || len(keys) != inCoordinator || errors.Join(err, listErr) != nil {
		o.Errorf("got %q with %d waiting (%v, %v), want %q with %d", got, len(keys), err, listErr, want, inCoordinator)
	}
}

func (o *outage) end() {
	o.over.Store(true)
	time.Sleep(time.Minute)
}

var drift = audit.Entry{Actor: audit.System, Action: "rules.drift", App: "shop"}

func TestMustersRepeatsAreMergedOnlyWhileTheyWait(t *testing.T) {
	for _, unconfirmed := range []bool{false, true} {
		duringOutage(t, func(o *outage) {
			o.unconfirmed.Store(unconfirmed)
			o.record(drift, "ababac")
			o.want(3, "a0-4×3 b1-3×2 c5")
			o.end()
			o.want(0, "a0-4×3 b1-3×2 c5")
			o.record(drift, "aa")
			o.want(0, "a0-4×3 b1-3×2 c5 a7 a8")
		})
	}
}

func TestOtherEntriesAreNeverMerged(t *testing.T) {
	for name, change := range map[string]func(*outage, *audit.Entry){
		"a person's":           func(_ *outage, e *audit.Entry) { e.Actor = "ann" },
		"without a login":      func(_ *outage, e *audit.Entry) { e.Actor = audit.Anonymous },
		"of a version":         func(_ *outage, e *audit.Entry) { e.Version = 1 },
		"beside an older node": func(o *outage, _ *audit.Entry) { o.hasOlderNode.Store(true) },
		"for another reason":   func(_ *outage, e *audit.Entry) { e.Reason += "!" },
	} {
		t.Run(name, func(t *testing.T) {
			duringOutage(t, func(o *outage) {
				e := drift
				o.record(e, "a")
				for range 2 {
					change(o, &e)
					o.record(e, "a")
				}
				o.want(3, "a0 a1 a2")
				o.end()
				o.want(0, "a0 a1 a2")
			})
		})
	}
}
