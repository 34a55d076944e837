package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

func TestMachinesAreListedAsTheStockDashboardDoes(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.get("/app/briefinfos.json").hasData(`[]`)
		s.beat("shop", "127.0.0.9", 1)
		time.Sleep(61 * time.Second)
		s.get("/registry/machine?app=shop&ip=127.0.0.10&port=2&version=946684899000&pid=7").hasData("null")

		const (
			fresh = `{"app":"shop","hostname":"","ip":"127.0.0.10","port":2,"version":"unknown",
				"heartbeatVersion":946684899000,"lastHeartbeat":946684861000,"healthy":true`
			stale = `{"app":"shop","hostname":"h","ip":"127.0.0.9","port":1,"version":"1.8.9",
				"heartbeatVersion":946684800000,"lastHeartbeat":946684800000,"healthy":false`
			brief = `,"appType":0,"dead":false}`
		)
		s.get("/app/shop/machines.json").hasData(`[` + fresh + `},` + stale + `}]`)
		s.get("/app/briefinfos.json").hasData(`[{"app":"shop","appType":0,"shown":true,"dead":false,"machines":[` + fresh + brief + `,` + stale + brief + `]}]`)
		s.get("/app/other/machines.json").hasData("null")
	})
}

func TestAnAppsTypeFollowsItsLiveMachines(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("edge", "127.0.0.1", 1)
		for _, appType := range []string{"0", "1", "11", "0"} {
			s.send("POST", "/registry/machine", heartbeatForm("edge", "127.0.0.1", 2)+"&app_type="+appType).hasData("null")
			s.get("/app/briefinfos.json").has(200, `[{"app":"edge","appType":`+appType+`,`)
		}
	})
}

func TestAnAppWithOnlyHistoryIsStillListed(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.Log("shop", 1, began, "a", passes(1))
		s.get("/app/names.json").hasData(`["shop"]`)
		s.get("/app/shop/machine/remove.json?ip=127.0.0.1&port=1").hasData("null")
		s.get("/app/shop/machines.json").hasData(`[]`)
		s.get("/app/briefinfos.json").hasData(`[{"app":"shop","appType":0,"shown":true,"dead":false,"machines":[]}]`)
	})
}

func TestRemovingAMachineThatIsNotThere(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.get("/app/other/machine/remove.json?ip=127.0.0.1&port=1").hasData("null")
		s.get("/app/shop/machine/remove.json?ip=127.0.0.1&port=2").fails(200, 1, "no such machine")
		s.get("/app/shop/machine/remove.json?ip=127.0.0.1&port=65537").fails(400, -1, "must name a machine")
		s.get("/app/shop/machine/remove.json?port=1").fails(400, -1, "must name a machine")
		s.get("/app/shop/machine/remove.json?ip=127.0.0.1&port=x").fails(400, -1, "not a number")
		s.get("/app/names.json").hasData(`["shop"]`)
	})
}

func TestBadHeartbeatsAreRefusedWithTheCauseAndCounted(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		check := func(form string, status int, cause string) {
			s.t.Helper()
			s.send("POST", "/registry/machine", form).fails(status, -1, cause)
		}
		check(heartbeatForm(" ", "127.0.0.1", 1), 200, "app is blank")
		check(heartbeatForm(strings.Repeat("x", 257), "127.0.0.1", 1), 200, "app is too long")
		check(heartbeatForm(strings.Repeat("x", 4<<20), "127.0.0.1", 1), 413, "the limit is 100 KiB")
		check(heartbeatForm("shop", "127.0.0.1%23", 1), 200, "not a plain")
		check(heartbeatForm("shop", "127.0.0.1", -1), 200, "port is not set yet")
		check("app=shop&ip=127.0.0.1&port=x", 400, "not a number")
		check("app=%zz", 400, "cannot read the parameters")
		s.get("/app/names.json").hasData(`[]`)
		s.beat("shop", "127.0.0.1", 1)
		s.get("/metrics").has(200, "muster_heartbeats_total{result=\"ok\"} 1\nmuster_heartbeats_total{result=\"refused\"} 7\n")
	})
}

func TestMachinesNeedTheCoordinatorButNotTheStore(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.breakStore()
		s.beat("shop", "127.0.0.1", 1)
		s.get("/app/briefinfos.json").has(200, `"healthy":true`)

		clustertest.Close(s.t, s.tree)
		s.send("POST", "/registry/machine", heartbeatForm("shop", "127.0.0.1", 1)).has(200, `"success":true`)
		s.get("/metrics").has(200, `muster_heartbeats_total{result="unavailable"} 1`)
		s.get("/app/names.json").fails(200, -1, "closed")
		s.get("/app/shop/machines.json").fails(200, -1, "closed")
		s.get("/api/v1/targets").has(503, "closed")
	})
}
