package console_test

import (
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/store"
)

func TestTheStatusNotesForAnHourTheMachinesThatVanished(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.adopted(1)
		status := func() api.RuleStatus { return decode[api.RuleStatus](s.get("/api/v1/rules/status" + flowOfShop)) }
		leave := func(app string, machine int, ago time.Duration) {
			s.Must(store.SaveStays(s.t.Context(), s.Store, []store.Stay{{
				App: app, Address: history.Address(machine), Arrived: time.Now().Add(-24 * time.Hour),
				Departed: time.Now().Add(-ago), Cause: store.DepartureSilent, Closed: true,
			}}))
		}
		leave("cart", 20, 0)
		s.want("another app's", status().Vanished, "<nil>")
		for machine := 2; machine < 14; machine++ {
			leave("shop", machine, time.Hour-time.Duration(machine)*time.Second)
		}
		s.get("/api/v1/rules/status"+flowOfShop).has(200, "spring.cloud.sentinel.eager=true")
		s.states("1 of 1 verified")
		note := status().Vanished
		s.want("the note", []any{note.Count, len(note.Machines), note.Machines[0].Machine == history.Address(13).String()}, "[12 10 true]")
		time.Sleep(time.Until(note.Until))
		s.want("at its end", status().Vanished.Count, "1")
		time.Sleep(time.Second)
		s.want("after its end", []any{status().Vanished, status().VanishedUnknown}, "[<nil> false]")

		s.breakStore()
		s.want("without the store", []any{status().Kinds[0].Summary, status().VanishedUnknown}, "[1 of 1 verified true]")
	})
}
