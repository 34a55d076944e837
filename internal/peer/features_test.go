package peer

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

func (l *testCluster) startWith(name string, role Role, features ...Feature) *node {
	n := l.add(name, role)
	n.Publish(features...)
	return l.run(n)
}

func (l *testCluster) wantGate(n *node, feature Feature, open bool, when string) {
	l.Helper()
	if got := n.AllUnderstand(feature); got != open {
		l.Errorf("%s: AllUnderstand(%q) is %t", when, feature, got)
	}
}

func TestAFeatureWaitsUntilEveryNodeUnderstandsIt(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		idle := l.add("idle", Console)
		idle.Publish("old")
		l.wantGate(idle, "old", false, "before the nodes are listed")

		a := l.startWith("a", Console, "old", "new")
		l.wantGate(a, "new", true, "alone")
		l.wantGate(a, "unheard-of", false, "alone")
		peer := l.startWith("peer", Fetcher, "old", "new")
		l.wantGate(a, "new", true, "with a node of its release")
		peer.stop()
		l.wantGate(a, "new", true, "after that has left")

		b := l.startWith("b", Fetcher, "old")
		l.wantGate(a, "old", true, "with an older node")
		time.Sleep(time.Hour)
		l.wantGate(a, "new", false, "with an older node")
		b.stop()
		l.wantGate(a, "new", false, "while the older node may be coming back")
		time.Sleep(departureGrace + time.Second)
		l.wantGate(a, "new", true, "after it has left")
	})
}

func TestANodeThatPublishesNothingHoldsEveryFeatureBack(t *testing.T) {
	inCluster(t, func(l *testCluster) {
		a := l.startWith("a", Console, "new")
		first := l.tree.Connect()
		defer clustertest.Close(l.T, first)
		session, err := first.Session(l.Context())
		if err == nil {
			err = session.Commit(l.Context(), cluster.CreateEphemeral(Registry.Dir()+"/first", nil))
		}
		if err != nil {
			l.Fatal(err)
		}
		synctest.Wait()
		l.wantGate(a, "new", false, "with a node of the first release")
	})
}
