package rulebook_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

// overtaken is a session in which an audit entry leaves the coordinator just before it is updated.
type overtaken struct{ cluster.Session }

func (s overtaken) Commit(ctx context.Context, ops ...cluster.Op) error {
	if ops[0].Action == cluster.ActionUpdate {
		if err := s.Session.Commit(ctx, cluster.Delete(ops[0].Path, cluster.AnyVersion)); err != nil {
			return err
		}
	}
	return s.Session.Commit(ctx, ops...)
}

func TestDriftThatComesAndGoesDoesNotPileUp(t *testing.T) {
	tree, err := standalone.Open("")
	if err != nil {
		t.Fatal(err)
	}
	defer clustertest.Close(t, tree)
	log, session := audit.Log{Coordinator: tree, MayMerge: func() bool { return true }}, clustertest.Session(t, tree)
	holder := rulebook.Holder{App: "shop", Kind: rule.Flow, Version: 1, Name: "127.0.0.1:8719"}
	record := func(session cluster.Session, outcome string) {
		if err := holder.RecordDrift(t.Context(), log, session, "theirs", rule.Difference{}, outcome); err != nil {
			t.Fatal(err)
		}
	}
	wantCounts := func(repaired, restored int) {
		t.Helper()
		waiting, err := log.Waiting(t.Context(), audit.Filter{})
		got := map[string]int{}
		for _, e := range waiting {
			got[e.Reason] = e.Count
		}
		if want := (map[string]int{rulebook.Repaired: repaired, rulebook.Restored: restored}); len(waiting) != 2 || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %+v, %v", waiting, err)
		}
	}
	for range 50 {
		record(session, rulebook.Repaired)
		record(session, rulebook.Restored)
	}
	wantCounts(50, 50)
	record(overtaken{session}, rulebook.Repaired)
	wantCounts(0, 50)
}
