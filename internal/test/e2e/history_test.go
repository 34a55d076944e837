package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

func TestANodeRollsUpAndVouchesOnlyForTheTimeItListened(t *testing.T) {
	s := serve(t)
	shop := s.ordinary("shop")
	listened := time.Now().Add(10 * time.Second).Unix()
	s.exact(shop)
	_, err := s.Do(s.ctx, http.MethodPost, "/api/v1/jobs/rollup/trigger", "")
	s.must(err)
	s.eventually(func() error {
		job, err := muster.JSON[api.ShardPage](s.ctx, s.Client, "/api/v1/jobs/rollup/shards")
		for _, shard := range job.Shards {
			if shard.LastRun == nil || shard.LastRun.Error != "" {
				return fmt.Errorf("shard %s last ran as %+v", shard.Name, shard.LastRun)
			}
		}
		return err
	})

	check := func(r oracle.Range, state api.CoverageState) error {
		var pass, peak int64
		for key, sum := range oracle.OfTraffic(r, shop.traffic) {
			if key.Resource == "GET:/a" {
				pass, peak = pass+sum.Pass, max(peak, sum.Pass)
			}
		}
		at := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
		page, err := muster.JSON[api.ResourcePage](s.ctx, s.Client, "/api/v1/resources?sort=name&app=shop&from="+at(r.First)+"&to="+at(r.Last+1))
		if err != nil || len(page.Resources) != 2 || page.Coverage.State != state ||
			page.Resources[0].Measures["pass"] != float64(pass) || page.Resources[0].Measures["peak_pass"] != float64(peak) {
			return fmt.Errorf("got %+v (%w), want %s with %d passes and a peak of %d", page, err, state, pass, peak)
		}
		return nil
	}
	s.eventually(func() error { return check(oracle.Range{First: listened - 3600, Last: listened}, "unknown") })
	s.eventually(func() error { return check(oracle.Range{First: listened, Last: listened + 2}, "complete") })
}
