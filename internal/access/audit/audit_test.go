package audit_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/store"
)

func TestEntriesOutlastAStoreThatIsDownAndArePagedOnceEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		tree, err := standalone.Open("")
		must(err)
		t.Cleanup(func() { clustertest.Close(t, tree) })
		kept := memstore.New()
		log, began := audit.Log{Coordinator: tree, Documents: kept}, time.Now()
		kept.SetFault(func(string, store.Collection) error { return errors.New("down") })
		for range 2 {
			go log.Run(t.Context(), zap.NewNop())
		}
		const count = 600
		for i := range int64(count) {
			must(audit.Record(t.Context(), log, audit.Entry{App: fmt.Sprint("app", i%2), Subject: "flow", Version: i % 3}, i, i+1))
			time.Sleep(time.Duration(i%7/6) * time.Second) // seven share each instant
		}
		if _, err := log.List(t.Context(), audit.Filter{Limit: 1}); err == nil {
			t.Error("a list without the store's entries passed for whole")
		}
		kept.SetFault(nil)

		check := func(f audit.Filter, want int) {
			t.Helper()
			seen := map[string]bool{}
			for f.Limit, f.WithBodies = 45, true; ; {
				page, err := log.List(t.Context(), f)
				must(err)
				if len(page) == 0 {
					break
				}
				for _, e := range page {
					if seen[string(e.Before)] || len(e.After) == 0 {
						t.Fatalf("%+v came twice, or without its bodies", e)
					}
					seen[string(e.Before)], f.Before = true, e.ID
				}
			}
			if len(seen) != want {
				t.Errorf("%+v: got %d entries, want %d", f, len(seen), want)
			}
		}
		for range 2 { // from the outbox, and then from the store
			check(audit.Filter{}, count)
			check(audit.Filter{App: "app1"}, count/2)
			check(audit.Filter{App: "app1", VersionsOf: "flow"}, count/3)
			check(audit.Filter{From: began.Add(time.Second), To: began.Add(3 * time.Second)}, 14)
			check(audit.Filter{Keep: func(e audit.Entry) bool { return e.Time.Equal(began) }}, 7)
			time.Sleep(time.Minute)
		}
		session, err := tree.Session(t.Context())
		must(err)
		if left, err := session.List(t.Context(), "/audit"); len(left) > 0 || err != nil {
			t.Errorf("%d entries are left in the coordinator (%v)", len(left), err)
		}
	})
}
