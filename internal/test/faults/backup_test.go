package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// A past describes the data that an installation was given. It must still be there after any move or upgrade.
type past struct {
	Seconds oracle.Range
	Machine string
	// Broken is a second with a line that does not parse.
	Broken int64
	Token  string
}

const (
	pastApp      = "店/shop"
	pastPassword = "correct horse"
	patience     = 3 * time.Minute
)

var onPastApp = "?app=" + url.QueryEscape(pastApp)

// pastTraffic is plain arithmetic, since the fixtures hold it for good.
func pastTraffic(second int64) []simulator.Line {
	if second%7 != 0 {
		return nil
	}
	return []simulator.Line{
		{Resource: "GET:/a", Pass: second % 300, Block: second % 5, Success: 1 + second%290, Exception: second % 2, RT: second % 900},
		{Resource: "查询", Pass: 1, Success: 1, RT: 3},
	}
}

func runNode(t *testing.T, dir string, flags ...string) *muster.Node {
	t.Helper()
	node, err := binary.Node(dir, append(flags, "--keep-blocks=100y", "--keep-minutes=100y", "--keep-hours=100y")...)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	must(t, node.Start(t.Context()))
	return node
}

func command(t *testing.T, args ...string) string {
	t.Helper()
	output, err := binary.Command(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("muster %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// clusterFlags name an empty installation on the shared servers.
func clusterFlags(t *testing.T, appname string) []string {
	return []string{"--appname=" + appname, "--zookeeper=" + strings.Join(sharedZooKeeper(t).Addrs(), ","), "--elasticsearch=" + sharedSearch(t).URL}
}

// live fills every tier of the node with data, with rules, a user and a token.
func live(t *testing.T, node *muster.Node) (past, *simulator.Machine) {
	ctx, now := t.Context(), time.Now()
	p := past{Seconds: oracle.Range{First: now.Add(-70*time.Minute).Unix() / 60 * 60, Last: now.Unix()}, Broken: now.Unix()/7*7 - 700}
	machine, err := simulator.Start(simulator.Spec{App: pastApp, Hostname: "shop-1", Log: simulator.NewLog(pastTraffic, time.Unix(p.Seconds.First, 0))})
	must(t, err)
	t.Cleanup(machine.Close)
	machine.Log.Break(p.Broken, 1)
	p.Machine = machine.Address.String()
	must(t, machine.Announce(ctx, node.Addr))
	must(t, daemon.Poll(ctx, patience, func() error { return p.hasSamples(t, node.Client) }))

	post := func(method, path, body string) []byte {
		reply, err := node.Do(ctx, method, "/api/v1/"+path, body)
		must(t, err)
		return reply
	}
	post(http.MethodPost, "jobs/rollup/trigger", "")
	post(http.MethodPost, "rules/adopt"+onPastApp, `{"kinds":["flow"]}`)
	post(http.MethodPut, "rules"+onPastApp+"&kind=flow", `{"ifVersion":1,"reason":"the sale","rules":[{"resource":"查询","count":200}]}`)
	must(t, daemon.Poll(ctx, patience, func() error { return shows(t, node.Client, "/api/v1/jobs/rollup/shards", `"finished"`, 16) }))
	post(http.MethodPost, "jobs/compact/trigger", "")
	must(t, daemon.Poll(ctx, patience, func() error {
		if series, err := node.Metrics(ctx); series["muster_compacted_blocks_total"] < 600 {
			return fmt.Errorf("the first 50 minutes are not in chunks (%w)", err)
		}
		return nil
	}))
	var made struct{ Secret string }
	must(t, json.Unmarshal(post(http.MethodPost, "tokens", `{"name":"ci","roles":[{"role":"admin"}]}`), &made))
	post(http.MethodPost, "users", fmt.Sprintf(`{"name":"admin","password":%q,"roles":[{"role":"admin"}]}`, pastPassword))
	p.Token, node.Token = made.Secret, made.Secret
	return p, machine
}

func shows(t *testing.T, node muster.Client, path, text string, times int) error {
	if body, err := node.Get(t.Context(), path); err != nil || strings.Count(string(body), text) < times {
		return fmt.Errorf("%s lacks %s: %.1000s (%w)", path, text, body, err)
	}
	return nil
}

// hasSamples compares the app's seconds with the oracle, but for those round the gap.
func (p past) hasSamples(t *testing.T, node muster.Client) error {
	return node.Holds(t.Context(), pastApp, p.Seconds, oracle.OfTraffic(p.Seconds, pastTraffic), oracle.Range{First: p.Broken - 15, Last: p.Broken + 15})
}

// verify asks for the past in a way that reads each tier, and for all that is not a sample.
func (p past) verify(t *testing.T, node *muster.Node) {
	t.Helper()
	node.Token = p.Token
	must(t, p.hasSamples(t, node.Client))
	at := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
	span := "&from=" + at(p.Seconds.First/3600*3600) + "&to=" + at(p.Seconds.Last+1)
	samples, err := node.Samples(t.Context(), pastApp, p.Seconds)
	must(t, err)
	var passed int64
	for key, sum := range samples {
		if key.Resource == "GET:/a" {
			passed += sum.Pass
		}
	}
	for path, text := range map[string]string{
		"resources" + onPastApp + span:                           fmt.Sprintf(`"pass":%d,`, passed), // from hours
		"resources" + onPastApp + span + "&machine=" + p.Machine: fmt.Sprintf(`"pass":%d,`, passed), // from blocks
		"rules/review" + onPastApp + span:                        `"resource":"GET:/a","calls":`,
		"gaps" + onPastApp + span:                                "broken_log_line",
		"presence" + onPastApp + "&from=" + at(p.Seconds.First):  "shop-1",
		"rules" + onPastApp + "&kind=flow":                       `"count":200`,
		"rules/history" + onPastApp + "&kind=flow":               `"adopt"`,
		"audit" + onPastApp + "&from=" + at(p.Seconds.First):     "the sale",
		"inventory?kind=endpoint":                                "查询",
	} {
		must(t, shows(t, node.Client, "/api/v1/"+path, text, 1))
	}
	command(t, "users", "list", "--url", "http://"+node.Addr, "--user", "admin", "--password", pastPassword)
}

func TestABackupMovesANodeIntoAClusterAndBack(t *testing.T) {
	turns.Take(t)
	ctx, dir, cluster := t.Context(), t.TempDir(), clusterFlags(t, "moved")
	first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
	single := runNode(t, t.TempDir(), "--backfill=2h", "--heartbeat-timeout=5m")
	p, machine := live(t, single)
	command(t, "backup", first, "--url", "http://"+single.Addr, "--token", p.Token)
	for want, args := range map[string][]string{
		"exists":            {"backup", first},
		"see --token-file":  {"backup", second, "--url", "http://" + single.Addr},
		"a node is running": {"backup", second, "--data-dir", single.DataDir()},
		"no embedded":       {"backup", second, "--data-dir", dir},
		"another muster":    {"restore", first, "--data-dir", single.DataDir()},
	} {
		if output, err := binary.Command(args...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("muster %q said %q, want %q", args, output, want)
		}
	}
	if left, err := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the failed backups left %v (%v)", left, err)
	}
	must(t, single.Stop(ctx))

	if output := command(t, append([]string{"restore", first}, cluster...)...); !strings.Contains(output, "Restored 100%") {
		t.Errorf("it shows no progress: %s", output)
	}
	if *newFixture != "" {
		p.saveFixture(t, single, first, "moved")
	}
	moved := runNode(t, t.TempDir(), cluster...)
	p.verify(t, moved)
	// Collection goes on where it stopped, and so do the rules' versions.
	var beating sync.WaitGroup
	t.Cleanup(beating.Wait)
	beating.Go(func() { simulator.Fleet{machine}.Beat(ctx, 2*time.Second, moved.Addr) })
	p.Seconds.Last = time.Now().Unix()/7*7 + 7 // the next busy second
	must(t, daemon.Poll(ctx, patience, func() error { return p.hasSamples(t, moved.Client) }))
	_, err := moved.Do(ctx, http.MethodPut, "/api/v1/rules"+onPastApp+"&kind=flow", `{"ifVersion":2,"rules":[{"resource":"b","count":200}]}`)
	must(t, err)

	back := t.TempDir()
	command(t, append([]string{"backup", second}, cluster...)...)
	command(t, "restore", second, "--data-dir", filepath.Join(back, "data"))
	p.verify(t, runNode(t, back))
}
