package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

const shopsFlow = "?app=shop&kind=flow"

func change(t *testing.T, r *rig.Rig, node *rig.Node, method, path, body string) {
	t.Helper()
	must(t, r.Await(t.Context(), func() error {
		_, err := node.Do(t.Context(), method, path, body)
		return err
	}))
}

// awaitHolders waits until all machines are verified, and just so many hold a rule for the resource.
func awaitHolders(t *testing.T, r *rig.Rig, node *rig.Node, resource string, want int) {
	t.Helper()
	must(t, r.Await(t.Context(), func() error {
		status, err := muster.JSON[api.RuleStatus](t.Context(), node.Client, "/api/v1/rules/status"+shopsFlow)
		holders := 0
		for _, service := range r.Services {
			holders += strings.Count(service.Rules.Get("flow"), `"`+resource+`"`)
		}
		if err != nil || status.Kinds[0].Verified != len(r.Services) || holders != want {
			return fmt.Errorf("%d machines hold %q, want %d; the status is %+v (%w)", holders, resource, want, status, err)
		}
		return nil
	}))
}

func TestRulesGoThroughTheWorkerThatMayReachTheMachine(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: [][]string{{"--allow-targets=127.0.1.0/24"}, {"--allow-targets=127.0.2.0/24"}}})
	east, west := r.Nodes[0], r.Nodes[1]
	add(t, r, "shop", "127.0.1.1:0")
	westerner := add(t, r, "shop", "127.0.2.1:0")
	r.Beat(r.Services, east)
	must(t, r.Exact(t.Context(), east))
	_, err := east.Do(t.Context(), "POST", "/v1/flow/rule", fmt.Sprintf(`{"app":"shop","ip":"127.0.2.1","port":%d,"resource":"first","count":1}`, westerner.Address.Port()))
	must(t, err)
	change(t, r, east, "POST", "/api/v1/rules/adopt?app=shop", fmt.Sprintf(`{"choose":{"flow":%q}}`, westerner.Address))
	awaitHolders(t, r, east, "first", 2)

	must(t, west.Stop(t.Context()))
	writes := westerner.Rules.Writes()
	change(t, r, east, "PUT", "/api/v1/rules"+shopsFlow, `{"ifVersion":1,"rules":[{"resource":"second","count":1}]}`)
	must(t, r.Await(t.Context(), func() error {
		if status, err := east.Get(t.Context(), "/api/v1/rules/status"+shopsFlow); !strings.Contains(string(status), "1 of 2 verified") || !strings.Contains(string(status), "no worker has") {
			return fmt.Errorf("the status is %s (%w)", status, err)
		}
		return nil
	}))
	if westerner.Rules.Writes() != writes {
		t.Error("a worker that may not reach the machine wrote to it")
	}
	must(t, west.Start(t.Context()))
	awaitHolders(t, r, east, "second", 2)
}

func TestGuardedChangesOutliveTheirNodeWhileTheStoreIsDown(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2)})
	taker, survivor := r.Nodes[0], r.Nodes[1]
	for range 4 {
		add(t, r, "shop", "")
	}
	r.Beat(r.Services, survivor)
	must(t, r.Verify(t.Context()))
	change(t, r, taker, "POST", "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)

	r.Store.Cut()
	change(t, r, taker, "PUT", "/api/v1/rules"+shopsFlow, `{"ifVersion":1,"canaryPercent":50,"rules":[{"resource":"tried","count":1}]}`)
	taker.Kill()
	awaitHolders(t, r, survivor, "tried", 2)
	must(t, taker.Launch())
	change(t, r, taker, "POST", "/api/v1/rules/promote"+shopsFlow, `{"ifVersion":2}`)
	change(t, r, taker, "PUT", "/api/v1/rules"+shopsFlow, `{"ifVersion":3,"expiresIn":"20s","rules":[{"resource":"brief","count":1}]}`)
	awaitHolders(t, r, survivor, "brief", 4)
	taker.Kill()
	awaitHolders(t, r, survivor, "tried", 4)

	r.Store.Heal()
	must(t, r.Await(t.Context(), func() error {
		log, err := muster.JSON[api.AuditPage](t.Context(), survivor.Client, "/api/v1/audit?app=shop")
		var actions []string
		for _, e := range log.Entries {
			actions = append(actions, e.Action)
		}
		if got := strings.Join(actions, " "); got != "rules.expire rules.change rules.promote rules.change rules.adopt" {
			return fmt.Errorf("the audit log has %s (%w)", got, err)
		}
		return nil
	}))
}
