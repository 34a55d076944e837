package node

import "testing"

func TestOnlyAFitterNodeOrBeingCutOffMakesANodeUnready(t *testing.T) {
	check := func(story string, want bool, own fitness, everJoined bool, asked int, others ...fitness) {
		t.Helper()
		if got := passedOver(own, append(others, own), asked, everJoined); got != want {
			t.Errorf("%s: passed over is %t", story, got)
		}
	}
	check("the store is down for all", false, withCoordinator, true, 3, withCoordinator, withCoordinator)
	check("the store is down, and the others are dead", false, withCoordinator, true, 3)
	check("it alone lacks the store", true, withCoordinator, true, 3, withBoth, withCoordinator)
	check("the coordinator is down for all", false, withStore, true, 3, withStore)
	check("the coordinator is down for the only node", false, withStore, true, 1)
	check("it alone lacks the coordinator", true, withStore, true, 2, withCoordinator)
	check("the other lacks the coordinator", false, withCoordinator, true, 2, withStore)
	check("it is cut from the coordinator and from all nodes", true, withStore, true, 3)
	check("it has never reached the coordinator", true, withStore, false, 1)
	check("the only other node is stopping", false, withNeither, true, 2, notServing)
}
