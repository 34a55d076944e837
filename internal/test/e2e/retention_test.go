package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestRetentionWaitsForTheServicesToConfirmTheNodesClock(t *testing.T) {
	s := serve(t)
	logged, file := time.Now().Add(-5*time.Hour).UTC().Truncate(time.Second), filepath.Join(t.TempDir(), "old-metrics.log.2000-01-01")
	s.must(os.WriteFile(file, fmt.Appendf(nil, "%d|%s|a|1|0|1|0|7|0|0|0\n", logged.UnixMilli(), logged.Format(time.DateTime)), 0o600))
	s.importLogs(file, "--app", "old", "--machine", "127.0.0.1:1")
	s.Kill()
	s.Flags = []string{"--keep-blocks=1h"}
	s.must(s.Start(s.ctx))
	keptAfterARun := func() bool {
		for _, job := range []string{"rollup", "retention"} {
			_, err := s.Do(s.ctx, http.MethodPost, "/api/v1/jobs/"+job+"/trigger", "")
			s.must(err)
		}
		page, err := muster.JSON[api.ResourcePage](s.ctx, s.Client,
			"/api/v1/resources?app=old&machine=127.0.0.1:1&from="+logged.Format(time.RFC3339)+"&to="+logged.Add(time.Minute).Format(time.RFC3339))
		s.must(err)
		return len(page.Resources) > 0
	}

	// To this service the node's clock is six hours ahead.
	behind := s.announce(s.prepare(simulator.Spec{App: "behind", Skew: -6 * time.Hour}, simulator.Named(1, "a"), time.Minute))
	for range 15 { // longer than the roll-up takes, which retention waits for
		if s.awaitRequests(behind, 1); !keptAfterARun() {
			t.Fatal("a block was dropped by the node's clock alone")
		}
	}
	s.ordinary("shop")
	s.ordinary("basket")
	s.eventually(func() error {
		if keptAfterARun() {
			return fmt.Errorf("the block of %s is still kept", logged)
		}
		return nil
	})
}
