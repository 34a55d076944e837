package console_test

import (
	"net/netip"
	"testing"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func TestGapsThatTouchTheRangeAreListedOldestFirst(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		gap := func(app string, age int64, cause store.GapCause) store.Gap {
			from := metric.WindowOf(began - age)
			return store.Gap{App: app, Address: netip.MustParseAddrPort("127.0.0.1:1"), From: from, To: from + 2, Cause: cause}
		}
		err := store.AddGaps(s.t.Context(), s.Store, []store.Gap{
			gap("shop", 60, store.GapBrokenLine), gap("shop", 48*3600, store.GapLogRolled), gap("cart", 60, store.GapOverCap),
		})
		if err != nil {
			s.t.Fatal(err)
		}
		const (
			route  = "/api/v1/gaps?app=shop"
			recent = `{"app":"shop","ip":"127.0.0.1","port":1,"from":"1999-12-31T23:59:00Z","to":"1999-12-31T23:59:10Z","cause":"broken_log_line"}`
			old    = `{"app":"shop","ip":"127.0.0.1","port":1,"from":"1999-12-30T00:00:00Z","to":"1999-12-30T00:00:10Z","cause":"log_rolled"}`
		)
		s.get(route).is(`{"gaps":[` + recent + `]}`)
		s.get(route + "&from=0001-01-01T00:00:00Z").is(`{"gaps":[` + old + `,` + recent + `]}`)
		first := decode[api.GapPage](s.get(route + "&from=3d&limit=1"))
		s.get(route + "&cursor=" + first.Next).is(`{"gaps":[` + recent + `]}`)
		s.get("/api/v1/gaps?format=csv").has(200, "cause\ncart,127.0.0.1,1,1999-12-31T23:59:00Z,1999-12-31T23:59:10Z,over_reply_cap\nshop,")
		s.get(route + "&from=1999-12-31T23:59:09Z").is(`{"gaps":[` + recent + `]}`)
		s.get(route + "&from=1999-12-31T23:59:10Z").is(`{"gaps":[]}`)
		s.get(route + "&to=2000-01-01T07:59:00%2B08:00").is(`{"gaps":[` + recent + `]}`)
		s.get(route + "&to=1999-12-31T23:58:59Z").is(`{"gaps":[]}`)
	})
}

func TestAnEmptyListOfGapsNeverHidesAFailure(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.get("/api/v1/series").has(400, `{"title":"Bad Request","status":400,"detail":"app is missing"}`)
		s.get("/api/v1/gaps?app=shop&from=yesterday").has(400, "is not a time")
		s.get("/api/v1/gaps?app=shop&to=2000-01-01T08:00:00+08:00").has(400, "write + as %2B")
		s.get("/api/v1/gaps?app=shop&from=2000-01-02T00:00:00Z").has(400, "from is later than to")
		s.get("/api/v1/gaps?app=shop&from=%zz").has(400, "cannot read the parameters")
		s.breakStore()
		s.get("/api/v1/gaps?app=shop").has(503, "it is down")
	})
}
