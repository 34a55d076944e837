package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
)

func TestNodesOfThisReleaseAndTheLastCallEachOther(t *testing.T) {
	s := prepareNode(t)
	last, err := muster.LastRelease(s.ctx)
	s.must(err)
	s.Flags = []string{"--redis", redisserver.New(t).URL(), "--elasticsearch", searchserver.StartFor(t, searchserver.Default()).URL, "--appname", "peers"}
	other, err := last.Node(t.TempDir(), s.Flags...)
	s.must(err)
	defer func() { s.must(other.Close()) }()
	s.must(other.Start(s.ctx))
	s.must(s.Start(s.ctx))
	for i := range 4 {
		s.ordinary(fmt.Sprint("app", i))
	}

	// A node learns of another's machines only by calling it.
	eachKnowsAll := func() error {
		for _, node := range []*muster.Node{s.Node, other} {
			targets, err := node.Targets(s.ctx, "")
			if len(targets) != 4 || slices.ContainsFunc(targets, func(t muster.Target) bool { return t.State != "ok" }) ||
				!slices.ContainsFunc(targets, func(t muster.Target) bool { return strings.HasSuffix(t.Worker, fmt.Sprint("@", other.Pid())) }) ||
				!slices.ContainsFunc(targets, func(t muster.Target) bool { return strings.HasSuffix(t.Worker, fmt.Sprint("@", s.Pid())) }) {
				return fmt.Errorf("node %s has %+v (%w)", node.Addr, targets, err)
			}
		}
		return nil
	}
	s.eventually(eachKnowsAll)
	s.must(other.Stop(s.ctx))
	other.Binary = binary
	s.must(other.Start(s.ctx))
	s.eventually(eachKnowsAll)
}
