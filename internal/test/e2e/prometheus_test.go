package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
)

func TestAnUnchangedServiceShowsInTheFleetsMetrics(t *testing.T) {
	s := serve(t, "--prometheus-resources", "2")
	// The names differ only in bytes that are not UTF-8, so they become one.
	traffic := func(int64) []simulator.Line {
		return []simulator.Line{{Resource: "gbk\xb6\xa9", Pass: 50}, {Resource: "gbk\xb5\xff", Pass: 50}, {Resource: `"buy"`, Block: 1}, {Resource: "rare", Pass: 1}}
	}
	s.announce(s.prepare(simulator.Spec{App: "shop"}, traffic, 2*time.Minute))
	s.eventually(func() error {
		page, err := s.Get(s.ctx, "/metrics/fleet")
		if err != nil {
			return err
		}
		for _, line := range []string{
			"muster_resource_block_total{app=\"shop\",resource=\"gbk\uFFFD\"} 0\n", `muster_resource_pass_total{app="shop",resource="\"buy\""} 0` + "\n",
			`muster_app_resources_left_out{app="shop"} 1` + "\n", `muster_app_machines_collected{app="shop"} 1` + "\n",
		} {
			if !strings.Contains(string(page), line) {
				return fmt.Errorf("no line %q in:\n%s", line, page)
			}
		}
		return nil
	})
}
