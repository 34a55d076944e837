package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

const oddName = `a+b 100% \d+ 查询订单`

// everyKind is as "muster rules get" prints it.
var everyKind = strings.ReplaceAll(`app: shop
flow:
  - resource: even
    count: 7
  - resource: ODD
    limitApp: ODD
    count: 2.5
    strategy: 2
    refResource: ODD
    controlBehavior: 3
    warmUpPeriodSec: 3
    maxQueueingTimeMs: 40
  - resource: \d+
    regex: true
    grade: 0
    count: 3
degrade:
  - resource: ODD
    count: 100
    timeWindow: 5
    slowRatioThreshold: 0.5
  - resource: errors
    grade: 2
    count: 3
    timeWindow: 1
system:
  - qps: 100000
  - highestCpuUsage: 1
    maxThread: 5000
authority:
  - resource: ODD
    limitApp: ODD,b
    strategy: 1
param-flow:
  - resource: ODD
    paramIdx: -1
    count: 5
    durationInSec: 2
    paramFlowItemList:
      - object: ODD
        classType: java.lang.String
        count: 9
gateway-api:
  - apiName: ODD
    predicateItems:
      - pattern: /a+b/100%/\d+/查询订单
        matchStrategy: 2
gateway-flow:
  - resource: ODD
    resourceMode: 1
    count: 6
    intervalSec: 120
    burst: 2
    paramItem:
      parseStrategy: 2
      fieldName: ODD
      pattern: \d+
      matchStrategy: 2
`, "ODD", oddName)

func TestEveryKindReachesARealServiceAndOutlastsItsRestart(t *testing.T) {
	s := serve(t)
	shop := s.javaShop()
	file := s.save(everyKind)
	s.run(9, "adopt them first", "rules", "apply", file)
	s.adopt("shop")
	s.run(10, "  + {\"resource\":\"even\",\"count\":7}", "rules", "diff", "--exit-code", file)
	s.run(0, "would be version 2", "rules", "apply", "--dry-run", file)
	s.contains(s.held(shop.Port, "getRules?type=flow"), "[]")
	s.apply(everyKind)

	quoted, _ := json.Marshal(oddName)
	holdsAll := func(port int) {
		for _, command := range []string{"getRules?type=flow", "getRules?type=degrade", "getRules?type=authority", "getParamFlowRules", "gateway/getRules", "gateway/getApiDefinitions"} {
			s.contains(s.held(port, command), string(quoted))
		}
		s.contains(s.held(port, "getRules?type=system"), `"maxThread":5000`)
	}
	holdsAll(shop.Port)
	s.awaitBlocks("shop", "even", 7)
	for _, format := range [][]string{nil, {"--json"}} {
		s.run(0, "no change", "rules", "diff", "--exit-code", s.save(s.run(0, "", append([]string{"rules", "get", "shop"}, format...)...)))
	}

	shop.Kill()
	s.startJavaShop(fmt.Sprint("csp.sentinel.api.port=", shop.Port), "csp.sentinel.dashboard.server="+s.Addr)
	s.eventually(func() error {
		observed, err := muster.JSON[api.RuleObservation](s.ctx, s.Client, "/api/v1/rules/observed?app=shop")
		for _, o := range observed.Kinds {
			if len(o.Lists) != 1 || len(o.Lists[0].Rules) == 0 {
				return fmt.Errorf("the restarted service holds %+v", o)
			}
		}
		return err
	})
	holdsAll(shop.Port)

	many := []byte("app: shop\nflow:\n")
	for i := range 300 {
		many = fmt.Appendf(many, "- {resource: 查询订单/%d, count: %[1]d}\n", i)
	}
	s.apply(string(many))
	s.run(0, "1 of 1 verified", "rules", "rollback", "shop", "-m", "too many", "--wait", patience.String())
	s.run(0, "too many", "rules", "history", "shop")
	s.run(0, "rules.rollback", "audit", "shop", "--csv")
	s.run(2, "rules.yaml: line 5: flow rule 1: cuont: no such field is known; did you mean \"count\"?", "rules", "apply", s.save("app: shop\nflow:\n- resource: a\n  count: 1\n  cuont: 2\n"))
	s.run(2, "nothing is changed", "rules", "apply", "--app", "shop", s.save(""))
	s.run(2, "--allow-empty", "rules", "apply", s.save("app: shop\nflow: []"))
	s.run(9, "are at version 4, not 2", "rules", "apply", s.save("app: shop\nversions: {flow: 2}\nflow: [{resource: a, count: 1}]"))
	holdsAll(shop.Port)
}

func TestAnOldSentinelAndAGoServiceTakeALimit(t *testing.T) {
	s := serve(t)
	program := filepath.Join(workDir, "go-service-for-rules")
	s.must(daemon.BuildGo(s.ctx, "examples/go-service", program))
	ports, err := daemon.FreePorts(1)
	s.must(err)
	startGo := func() *daemon.Process {
		process, err := daemon.Start(filepath.Join(t.TempDir(), "output"), exec.Command(program, "-log-dir", t.TempDir(), "-listen", daemon.Addr(ports[0]), "-dashboard", s.Addr))
		s.must(err)
		t.Cleanup(process.Kill)
		return process
	}
	first := startGo()
	jar, err := javaservice.Build(s.ctx, "sentinel.version=1.6.3")
	daemon.Require(t, err)
	old, err := jar.Start(t.TempDir(), "old", "csp.sentinel.dashboard.server="+s.Addr)
	s.must(err)
	t.Cleanup(old.Kill)

	for _, app := range []string{"go-shop", "old"} {
		s.adopt(app)
		s.run(0, "count: 10", "rules", "get", app)
		s.apply("app: " + app + "\nflow: [{resource: 查询订单, count: 1}, {resource: '" + oddName + "', count: 2}]\ndegrade: [{resource: a, grade: 1, count: 0.5, timeWindow: 4}]")
		s.awaitBlocks(app, "查询订单", 1)
	}
	first.Kill()
	startGo()
	s.awaitBlocks("go-shop", "查询订单", 1)
	s.run(5, "sentinel-golang has no callers", "rules", "apply", s.save("app: go-shop\nflow: [{resource: a, count: 1, limitApp: b}]"))
}

func TestAServiceThatReadsZooKeeperGetsItsRulesThere(t *testing.T) {
	servers := strings.Join(zkserver.Addrs(t), ",")
	s := serve(t, "--rules-zookeeper", servers)
	path := fmt.Sprint("/sentinel_rule_config/shop-", time.Now().UnixNano())
	shop := s.javaShop("rules.zookeeper="+servers, "rules.path="+path)
	s.adopt("shop")
	_, err := s.Do(s.ctx, "PUT", "/api/v1/rules/settings?app=shop", `{"znodes":{"flow":"`+path+`"}}`)
	s.must(err)
	s.run(0, "version 2", "rules", "apply", "--wait=0s", s.save("app: shop\nflow: [{resource: even, count: 3}, {resource: '"+oddName+"', count: 1}]"))
	s.awaitBlocks("shop", "even", 3)
	s.eventually(func() error { return binary.Command("rules", "status", "shop", "--url", "http://"+s.Addr).Run() })

	// With no node running, only the znode can give a new process its rules.
	s.must(s.Stop(s.ctx))
	shop.Kill()
	shop = s.startJavaShop("rules.zookeeper="+servers, "rules.path="+path)
	s.eventually(func() error {
		held, err := muster.Client{Addr: daemon.Addr(shop.Port)}.Get(s.ctx, "/getRules?type=flow")
		if !strings.Contains(string(held), `a+b 100% \\d+ 查询订单`) {
			return fmt.Errorf("it holds %s (%w)", held, err)
		}
		return nil
	})
}

// The log line of this test is the method behind the errors in docs/rules.md.
func TestAReplayIsCloseToWhatARealServiceRejects(t *testing.T) {
	s := serve(t)
	s.javaShop()
	s.adopt("shop")
	for _, limit := range []int{25, 50} {
		s.apply(fmt.Sprintf("app: shop\nflow: [{resource: even, count: %d}, {resource: random, count: %[1]d}, {resource: bursts, count: %[1]d}]", limit))
		from := time.Now().Add(2 * time.Second).UTC()
		to := from.Add(40 * time.Second)
		time.Sleep(time.Until(to))
		for _, resource := range []string{"even", "random", "bursts"} {
			var replay api.RuleReplay
			s.eventually(func() error {
				trial, _ := json.Marshal(api.RuleTrial{Rule: rule.LimitRule(resource, float64(limit)), From: from.Format(time.RFC3339), To: to.Format(time.RFC3339)})
				reply, err := s.Do(s.ctx, "POST", "/api/v1/rules/replay?app=shop&kind=flow", string(trial))
				if err != nil || json.Unmarshal(reply, &replay) != nil || replay.Coverage.State != "complete" {
					return fmt.Errorf("got %s (%w)", reply, err)
				}
				return nil
			})
			total := replay.Total
			short := 100 * float64(total.Blocked-total.Rejected) / float64(total.Calls)
			t.Logf("%s at %d a second: %d calls, %d rejected, %d estimated: short by %.1f%% of the calls", resource, limit, total.Calls, total.Blocked, total.Rejected, short)
			if short < -1 || short > 20 || limit == 25 && total.Rejected == 0 {
				t.Errorf("the estimate for %s is off", resource)
			}
		}
	}
}

func TestTheStockRoutesAgainstRealServices(t *testing.T) {
	s := serve(t)
	server, client := s.javaShop(), s.javaShop()
	query, fields := fmt.Sprint("?app=shop&ip=127.0.0.1&port=", server.Port), fmt.Sprint(`"app":"shop","ip":"127.0.0.1","port":`, server.Port)
	s.contains(s.stock("GET", "/resource/machineResource.json"+query+"&searchKey=EVEN", ""), `"resource":"sentinel_default_context"`, `"resource":"random"`, `"visible":false`)
	if flat := s.stock("GET", "/resource/machineResource.json"+query+"&type=cluster&searchKey=EVEN", ""); strings.Count(flat, `"resource"`) != 1 {
		t.Errorf("got %s", flat)
	}

	for _, f := range []struct{ list, add, body, save, change, remove string }{
		{"/v1/flow/rules", "/v1/flow/rule", `"resource":"a+b","count":1`, "PUT /v1/flow/save.json?count=77&id=ID", "", "DELETE /v1/flow/delete.json?id=ID"},
		{"/degrade/rules.json", "/degrade/rule", `"resource":"a+b","count":1,"timeWindow":2`, "PUT /degrade/rule/ID", `"count":77`, "DELETE /degrade/rule/ID"},
		{"/system/rules.json", "/system/new.json" + query + "&avgRt=9000", `"":0`, "GET /system/save.json?avgRt=7700&id=ID", "", "GET /system/delete.json?id=ID"},
		{"/authority/rules", "/authority/rule", `"rule":{"resource":"a+b","limitApp":"x"}`, "PUT /authority/rule/ID", `"rule":{"limitApp":"x,77"}`, "DELETE /authority/rule/ID"},
		{"/paramFlow/rules", "/paramFlow/rule", `"rule":{"resource":"a+b","paramIdx":0,"count":1}`, "PUT /paramFlow/rule/ID", `"rule":{"count":77}`, "DELETE /paramFlow/rule/ID"},
		{"/gateway/flow/list.json", "/gateway/flow/new.json", `"resource":"a+b","count":1,"interval":1,"intervalUnit":1`, "POST /gateway/flow/save.json", `"id":ID,"count":77`, "POST /gateway/flow/delete.json?id=ID"},
		{"/gateway/api/list.json", "/gateway/api/new.json", `"apiName":"a+b","predicateItems":[{"pattern":"/a"}]`, "POST /gateway/api/save.json", `"id":ID,"predicateItems":[{"pattern":"/77"}]`, "POST /gateway/api/delete.json?id=ID"},
	} {
		var added rule.Rule
		s.must(json.Unmarshal([]byte(s.stock("POST", f.add, "{"+fields+","+f.body+"}")), &added))
		send := func(route, body string) string {
			method, path, _ := strings.Cut(strings.ReplaceAll(route, "ID", fmt.Sprint(added.ID())), " ")
			return s.stock(method, path, strings.ReplaceAll(body, "ID", fmt.Sprint(added.ID())))
		}
		before := s.stock("GET", f.list+query, "")
		send(f.save, "{"+f.change+"}")
		if after := s.stock("GET", f.list+query, ""); after == before || !strings.Contains(after, fmt.Sprint(`"id":`, added.ID())) {
			t.Errorf("%s: %s became %s", f.save, before, after)
		}
		if removed, left := send(f.remove, ""), s.stock("GET", f.list+query, ""); removed != fmt.Sprint(added.ID()) || left != "[]" {
			t.Errorf("%s answers %s, and leaves %s", f.remove, removed, left)
		}
	}

	ports, err := daemon.FreePorts(1)
	s.must(err)
	const allTaken = `"failedServerSet":[],"failedClientSet":[]`
	s.contains(s.stock("POST", "/cluster/assign/all_server/shop", fmt.Sprintf(
		`{"clusterMap":[{"machineId":"127.0.0.1@%d","ip":"127.0.0.1","port":%d,"belongToApp":true,"clientSet":["127.0.0.1@%d"],"namespaceSet":["shop","a+b"],"maxAllowedQps":999}]}`,
		server.Port, ports[0], client.Port)), allTaken)
	s.eventually(func() error {
		if servers := s.stock("GET", "/cluster/server_state/shop", ""); !strings.Contains(servers, fmt.Sprintf(`"port":%d,"connectedCount":2,"belongToApp":true`, ports[0])) {
			return fmt.Errorf("the servers are %s", servers)
		}
		return nil
	})
	s.contains(s.stock("GET", "/cluster/state_single"+query, ""), `"mode":1`, `"maxAllowedQps":999`, `"a+b"`)
	s.contains(s.stock("GET", "/cluster/client_state/shop", ""), fmt.Sprintf(`"serverHost":"127.0.0.1","serverPort":%d`, ports[0]))
	s.stock("POST", "/cluster/config/modify_single", fmt.Sprintf(
		`{"app":"shop","ip":"127.0.0.1","port":%d,"mode":0,"clientConfig":{"serverHost":"127.0.0.1","serverPort":%d,"requestTimeout":77}}`, client.Port, ports[0]))
	states, err := s.Get(s.ctx, "/api/v1/token-servers?app=shop")
	s.must(err)
	s.contains(string(states), `"requestTimeout":77`)
	s.contains(s.stock("POST", "/cluster/assign/unbind_server/shop", fmt.Sprintf(`["127.0.0.1@%d"]`, server.Port)), allTaken)
	if states := s.stock("GET", "/cluster/state/shop", ""); strings.Count(states, `"mode":-1`) != 2 {
		t.Errorf("after unbinding, the states are %s", states)
	}
}

func TestAnAppAnnouncedAtAnothersAddressGetsNoRulesThere(t *testing.T) {
	s := serve(t, "--no-login", "--trusted-proxies", "127.0.0.9") // so that coming over loopback does not make a heartbeat verified
	victim := s.prepare(simulator.Spec{App: "impostor", Listen: "127.0.0.2:0", Rules: simulator.NewRules(map[string]string{"flow": `[{"resource":"own","count":1}]`})}, simulator.Named(1, "own"), 0)
	s.announce(victim) // from 127.0.0.1
	s.adopt("impostor")
	s.run(5, "untrusted", "rules", "apply", "--allow-empty", s.save("app: impostor\nflow: []"))
	s.run(0, "", "rules", "release", "impostor")
	place := fmt.Sprint(`"app":"impostor","ip":"127.0.0.2","port":`, victim.Address.Port())
	for _, route := range []string{"/v1/flow/rule", "/v2/flow/rule"} {
		reply, err := s.Do(s.ctx, "POST", route, "{"+place+`,"resource":"own","count":0}`)
		s.must(err)
		s.contains(string(reply), `"success":false`, "not verified")
	}
	if writes := victim.Rules.Writes(); writes > 0 {
		t.Errorf("the machine got %d writes", writes)
	}
}
