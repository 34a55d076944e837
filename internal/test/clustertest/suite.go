// Package clustertest checks a back end against the contract of package
// cluster, and has the helpers that the back ends' own tests share.
package clustertest

import (
	"testing"

	"github.com/muster-metrics/muster/cluster"
)

// A Client is a coordinator whose contact with the back end a test can break.
type Client struct {
	cluster.Coordinator
	// Isolate makes the session time out, sooner or later.
	Isolate func()
	// Heal lets the client have a session again.
	Heal func()
}

// Run runs the suite. For each test it calls newTree, which returns a function
// that connects one more client to an empty tree. The suite closes the clients.
func Run(t *testing.T, newTree func(*testing.T) func() Client) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, tree)
	}{
		{"Values", testValues},
		{"List", testList},
		{"Refusals", testRefusals},
		{"OpsSeeEarlierOps", testOpsSeeEarlierOps},
		{"Parents", testParents},
		{"Sequential", testSequential},
		{"CommitSize", testCommitSize},
		{"Names", testNames},
		{"InvalidPaths", testInvalidPaths},
		{"CompareAndSwap", testCompareAndSwap},
		{"Ephemerals", testEphemerals},
		{"Close", testClose},
		{"SessionLoss", testSessionLoss},
		{"CancelledContext", testCancelledContext},
		{"WatchChildren", testWatchChildren},
		{"WatchMissingDir", testWatchMissingDir},
		{"WatchReplacedKey", testWatchReplacedKey},
		{"WatchSlowReceiver", testWatchSlowReceiver},
		{"WatchesAreIndependent", testWatchesAreIndependent},
		{"WatchBurst", testWatchBurst},
		{"ElectionOrder", testElectionOrder},
		{"ElectionFencesTheDeposed", testElectionFencesTheDeposed},
		{"ElectionReplacesItsStaleKey", testElectionReplacesItsStaleKey},
		{"HoldReplacesAStaleKey", testHoldReplacesAStaleKey},
		{"HoldYieldsToALiveRival", testHoldYieldsToALiveRival},
		{"KeepStartsOverAfterAnError", testKeepStartsOverAfterAnError},
		{"KeepLeadsAgainAfterSessionLoss", testKeepLeadsAgainAfterSessionLoss},
		{"CommitAll", testCommitAll},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, tree{t, newTree(t)}) })
	}
}

type tree struct {
	t       *testing.T
	connect func() Client
}

func (tr tree) client() Client {
	c := tr.connect()
	tr.t.Cleanup(func() { Close(tr.t, c) })
	return c
}

// session returns the session of a new client.
func (tr tree) session() cluster.Session { return Session(tr.t, tr.client()) }
