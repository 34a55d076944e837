package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/store"
)

// stayed stores a stay of the host APP-MACHINE. The times are minutes ago, and the stay is open if it has no cause.
func (s *site) stayed(app string, machine int, arrived, left int, cause store.DepartureCause) {
	stay := store.Stay{App: app, Address: history.Address(machine), Hostname: fmt.Sprint(app, "-", machine), Arrived: time.Now().Add(-time.Duration(arrived) * time.Minute)}
	if cause != "" {
		stay.Departed, stay.Cause, stay.Closed = time.Now().Add(-time.Duration(left)*time.Minute), cause, true
	}
	s.Must(store.SaveStays(s.t.Context(), s.Store, []store.Stay{stay}))
}

func TestDeparturesListWhoLeftAndHasNotComeBack(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		listed := func(query, role string) (hosts []string) {
			for _, d := range decode[api.Departures](s.get("/api/v1/departures"+query, s.token(role))).Machines {
				hosts = append(hosts, fmt.Sprint(d.Hostname, " ", time.Since(d.Left), " ", d.Vanished))
			}
			return hosts
		}
		s.stayed("shop", 1, 3000, 2000, store.DepartureSilent)
		s.stayed("shop", 2, 3000, 300, store.DepartureSilent)
		s.stayed("shop", 3, 3000, 200, store.DepartureSilent)
		s.stayed("shop", 3, 100, 0, "")
		s.stayed("cart", 4, 3000, 5, store.DepartureSilent)
		s.stayed("cart", 5, 6, 0, "")
		s.want("all", listed("", "viewer"), "[shop-2 5h0m0s true cart-4 5m0s false]")
		s.want("of one app", listed("?app=cart", "viewer"), "[cart-4 5m0s false]")
		s.want("for a viewer of one app", listed("", "viewer:cart"), "[cart-4 5m0s false]")
		s.breakStore()
		s.get("/api/v1/departures", s.token("viewer")).has(503, errDown.Error())
	})
}

func TestTheInventoryHasMachinesHostNames(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Log("shop", 1, began-60, "GET:/a", calls(1, 1))
		s.stayed("shop", 1, 10, 0, "")
		s.stayed("cart", 1, 5, 0, "")
		s.get("/api/v1/inventory?kind=instance").has(200, `"serviceName":"shop","hostname":"shop-1"`)
	})
}
