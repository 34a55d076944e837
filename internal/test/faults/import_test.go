package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/mockdashboard"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

func TestMovingIntoACluster(t *testing.T) {
	turns.Take(t)
	dashboard := mockdashboard.Start(t, mockdashboard.Config{})
	follow := []string{"--import-dashboard", dashboard.URL}
	r := start(t, rig.Options{Nodes: [][]string{follow, follow}})

	// Each node gets every other second of one log, so both write every block.
	old := oracle.Range{First: time.Now().Unix() - 3000, Last: time.Now().Unix() - 2400}
	traffic := simulator.Named(1, "a", "查询")
	var importing errgroup.Group
	for i, node := range r.Nodes {
		var text []byte
		for second := old.First + int64(i); second <= old.Last; second += 2 {
			for _, l := range traffic(second) {
				text = fmt.Appendf(text, "%d|2026-01-31 00:00:00|%s|%d|%d|%d|%d|%d|0|0|0\n", second*1000, l.Resource, l.Pass, l.Block, l.Success, l.Exception, l.RT)
			}
		}
		path := filepath.Join(t.TempDir(), "old-metrics.log.2026-01-31")
		must(t, os.WriteFile(path, text, 0o600))
		importing.Go(func() error {
			if output, err := binary.Command("import", "--url", "http://"+node.Addr, path).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
	}
	must(t, importing.Wait())
	must(t, daemon.Poll(t.Context(), time.Minute, func() error { return r.Nodes[0].Holds(t.Context(), "old", old, oracle.OfTraffic(old, traffic)) }))

	add(t, r, "shop", "")
	beating := make(chan struct{})
	go func() {
		defer close(beating)
		simulator.Fleet{r.Services[0].Machine}.Beat(t.Context(), time.Second, dashboard.URL[len("http://"):])
	}()
	t.Cleanup(func() { <-beating })
	must(t, r.Exact(t.Context(), r.Nodes[1]))
}
