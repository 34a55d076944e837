package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestABusyResourceIsNamedAfterAFloodOfNames(t *testing.T) {
	s := serve(t, "--max-resources", "15")
	began := time.Now().Unix()
	s.announce(s.prepare(simulator.Spec{App: "shop"}, func(second int64) []simulator.Line {
		lines := []simulator.Line{{Resource: fmt.Sprint("/order/", second), Pass: 1}}
		if second >= began {
			lines = append(lines, simulator.Line{Resource: "pay", Pass: 10})
		}
		return lines
	}, time.Minute))
	s.eventually(func() error {
		chart, err := muster.JSON[api.Chart](s.ctx, s.Client, "/api/v1/series?app=shop&resource=pay&from="+time.Unix(began, 0).UTC().Format(time.RFC3339))
		if err != nil || chart.Series[0].Total["pass"] == 0 || chart.Coverage.State != "incomplete" {
			return fmt.Errorf("got %+v (%w), want calls, and the summed ones missing", chart, err)
		}
		return nil
	})
}
