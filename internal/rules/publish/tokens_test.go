package publish

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

const tokenPort = 18730

func shared(count int) string {
	return fmt.Sprintf(`[{"resource":"a","paramIdx":0,"count":%d,"clusterMode":true,"clusterConfig":{"flowId":1,"thresholdType":1}}]`, count)
}

func at(port uint16) netip.AddrPort { return netip.AddrPortFrom(loopback, port) }

// twoMachines returns the processes at ports 1 and 2, which hold a limit in cluster mode of each kind.
func (w *world) twoMachines() (first, second *process) {
	first, second = w.start("shop", 1, "[]"), w.start("shop", 2, "[]")
	w.beat("shop", newest, 1, 2)
	w.adopt("shop", rule.Flow, shared(5))
	w.adopt("shop", rule.Param, shared(5))
	return first, second
}

func (w *world) assign(app string, group tokenserver.Group) []tokenserver.Failure {
	w.Helper()
	result, err := w.fleet.Tokens.Assign(w.ctx, app, tokenserver.Assignment{Groups: []tokenserver.Group{group}})
	w.must(err)
	time.Sleep(2 * restartProbeInterval)
	return result.Failures
}

var firstServesSecond = tokenserver.Group{Machine: at(1), Port: tokenPort, Clients: []netip.AddrPort{at(2)}}

func (w *world) wantServed(server *process, list string, count int) {
	w.Helper()
	w.change(func() {
		if held := server.served[list]; !strings.Contains(held, fmt.Sprintf(`"count":%d,`, count)) {
			w.Errorf("the server's %s are %q", list, held)
		}
	})
}

func TestALimitInClusterModeIsVerifiedOnlyWhileItsServerHoldsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		server, _ := w.twoMachines()
		w.wantStates("shop", rule.Flow, "not_in_force:assign a token server", "not_in_force:assign a token server")
		w.assign("shop", firstServesSecond)
		for kind, list := range map[rule.Kind]string{rule.Flow: "flowRulesshop", rule.Param: "paramRulesshop"} {
			w.wantServed(server, list, 5)
			w.wantStates("shop", kind, "verified", "verified")
			w.save(kind, shared(7))
			w.wantServed(server, list, 7)
			w.wantStates("shop", kind, "verified", "verified")
		}

		time.Sleep(10 * time.Minute)
		w.killFirst()
		time.Sleep(2 * restartProbeInterval)
		w.wantStates("shop", rule.Flow, "unreachable", "not_in_force:on 127.0.0.1:1")
		server = w.start("shop", 1, "[]")
		time.Sleep(2 * restartProbeInterval)
		w.change(func() {
			if server.mode != tokenserver.NotStarted {
				w.Error("a process that has sent no heartbeat was made a server")
			}
		})
		w.beat("shop", newest, 1)
		w.wantServed(server, "flowRulesshop", 7)
		w.wantServed(server, "paramRulesshop", 7)
		time.Sleep(restartProbeInterval)
		w.wantStates("shop", rule.Flow, "verified", "verified")
	})
}

func TestARoleReturnsAfterARestartUntilItIsTakenAway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("shop", 1, "[]")
		w.start("shop", 2, "[]")
		w.beat("shop", newest, 1, 2)
		w.setPolicy("shop", rulebook.Leave)
		w.assign("shop", firstServesSecond)
		modeAfterRestart := func() (mode tokenserver.Mode) {
			p := w.start("shop", 2, "[]")
			time.Sleep(2 * restartProbeInterval)
			w.beat("shop", newest, 2)
			w.change(func() { mode = p.mode })
			return mode
		}
		if mode := modeAfterRestart(); mode != tokenserver.Client {
			w.Errorf("the mode is %d", mode)
		}
		_, err := w.fleet.Tokens.Assign(w.ctx, "shop", tokenserver.Assignment{Stop: []netip.AddrPort{at(2)}})
		if mode := modeAfterRestart(); err != nil || mode != tokenserver.NotStarted {
			w.Errorf("the mode is %d (%v)", mode, err)
		}
	})
}

func TestAServerThatCannotOpenItsPortIsAFailureAndIsStartedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.twoMachines()
		w.change(func() { w.takenPort = tokenPort })
		const cause = "could not open its port 18730"
		if failures := w.assign("shop", firstServesSecond); len(failures) != 1 || failures[0].Machine != at(1) || !strings.Contains(failures[0].Error, cause) {
			w.Errorf("the failures are %v", failures)
		}
		w.wantStates("shop", rule.Flow, "not_in_force:"+cause, "not_in_force:"+cause)
		if states, err := w.fleet.Tokens.States(w.ctx, "shop"); err != nil || !strings.Contains(states[0].Problem, cause) || states[1].Assigned == nil {
			w.Errorf("the states are %+v (%v)", states, err)
		}
		w.change(func() { w.takenPort = 0 })
		time.Sleep(portRetryInterval + 3*restartProbeInterval)
		w.wantStates("shop", rule.Flow, "verified", "verified")
	})
}

func TestAServerThatTheServiceSetUpItselfIsReadButNotWritten(t *testing.T) {
	inWorld(t, func(w *world) {
		server, client := w.twoMachines()
		w.change(func() {
			server.mode, server.port, server.listening, server.served["flowRulesshop"] = tokenserver.Server, tokenPort, true, shared(1000)
			client.mode, client.client = tokenserver.Client, tokenserver.ClientConfig{Host: "tokens.example", Port: tokenPort}
		})
		time.Sleep(time.Minute)
		w.wantServed(server, "flowRulesshop", 1000)
		w.wantStates("shop", rule.Flow, "not_in_force:has another limit", "not_in_force:has another limit")
		w.change(func() { server.served["flowRulesshop"] = shared(5) })
		time.Sleep(restartProbeInterval)
		w.wantStates("shop", rule.Flow, "verified", "verified")
	})
}

func TestAServerOfAnotherAppGetsTheRulesOfItsNamespaces(t *testing.T) {
	inWorld(t, func(w *world) {
		w.twoMachines()
		server := w.start("tokens", 3, "[]")
		w.beat("tokens", newest, 3)
		w.assign("tokens", tokenserver.Group{Machine: at(3), Port: tokenPort})
		w.assign("shop", tokenserver.Group{Host: "127.0.0.1", Port: tokenPort, Clients: []netip.AddrPort{at(1), at(2)}})
		w.wantStates("shop", rule.Flow, `not_in_force:with the namespace "shop"`, "not_in_force:cannot tell")

		serveShop := tokenserver.Group{Machine: at(3), Port: tokenPort, Namespaces: []string{"default", "shop"}}
		stranger := access.WithCaller(w.ctx, access.Caller{Grants: access.Grants{{Role: access.Admin, App: "tokens"}}})
		if _, err := w.fleet.Tokens.Assign(stranger, "tokens", tokenserver.Assignment{Groups: []tokenserver.Group{serveShop}}); !errors.Is(err, access.ErrForbidden) {
			w.Errorf("someone who may not see the shop's rules got %v", err)
		}
		w.assign("tokens", serveShop)
		w.wantServed(server, "flowRulesshop", 5)
		w.wantStates("shop", rule.Flow, "verified", "verified")
	})
}

func TestNoRoleIsStoredWhileAnOlderNodeRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		server, _ := w.twoMachines()
		w.book.HasOlderNodes = func() bool { return true }
		w.fleet.Tokens.Keeper = w.book
		result, err := w.fleet.Tokens.Assign(w.ctx, "shop", tokenserver.Assignment{Groups: []tokenserver.Group{firstServesSecond}})
		w.must(err)
		roles, err := w.book.TokenRoles(w.ctx, "shop")
		w.change(func() {
			if err != nil || !result.NotKept || len(roles) > 0 || server.mode != tokenserver.Server {
				w.Errorf("got %+v, the roles %v and the mode %d (%v)", result, roles, server.mode, err)
			}
		})
	})
}
