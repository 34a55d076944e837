package cli

import (
	"context"
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/peer"
)

func TestTablesAlignChineseAndShowCoverage(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.ask("search --app shop").is(OK, `
APP   RESOURCE          PASS  BLOCK  EXCEPTION     RT  PEAK_PASS
shop  GET:/order/{id}  1,200      5          0   30.0      1,200
shop  查询订单             7      0          0  250.0          7

2020-06-01 20:00:00 to 20:03:00 +08:00: complete, 1 of 1 machines
`)
	s.ask("search -m pass --sort RT --reverse --limit 1 --app shop").has(OK, "PASS    RT\nshop  GET:", "These are 1 of 2 rows")
	s.ask("search 订单 or block > 0 --app shop --sort name").has(OK, "{id}", "查询订单")
	s.ask("machines shop 查询订单 -m pass").has(OK, "127.0.0.1:1  host  complete     7\n")
	s.ask("gaps").has(OK, "2020-06-01 20:01:00 to 20:03:00 +08:00  2m0s    cart  127.0.0.1:3  log_rolled\n")
	s.ask("presence shop").has(OK, "2020-06-01 20:03:00 +08:00  departed  shop  127.0.0.1:1  host  ")
}

func TestIncompleteIsNeverZero(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.ask("search -m pass,block,rt").is(Incomplete, `
APP   RESOURCE          PASS  BLOCK     RT
shop  GET:/order/{id}  1,200      5   30.0
cart  add                12+      ?   ~4.0
shop  查询订单             7      0  250.0

2020-06-01 20:00:00 to 20:03:00 +08:00: incomplete, 2 of 3 machines
  MISSING                                 APP   MACHINE      CAUSE
  2020-06-01 20:01:00 to 20:03:00 +08:00  cart  127.0.0.1:3  log_rolled
`+legend+"\n")
	s.ask("query cart --step 1m -m pass").has(Incomplete, `TIME                 RESOURCE  STATE       MACHINES  PASS
2020-06-01 20:00:00  (all)     complete    2/2          0
2020-06-01 20:01:00  (all)     incomplete  1/2        12+
2020-06-01 20:02:00  (all)     incomplete  1/2          ?
total                (all)     incomplete  1/2        12+
`)
	s.ask("query cart add --by-machine --step 1m -m pass").has(Incomplete, "20:02:00  add       complete    127.0.0.1:2     0\n", "20:02:00  add       incomplete  127.0.0.1:3     ?\n")
	s.ask("query cart --machine 127.0.0.1:3 --step 1m -m pass --csv").has(Incomplete, "12:02:00Z,cart,,127.0.0.1:3,incomplete,0,1,\n", "log_rolled")
	s.ask("apps -m pass,block").has(Incomplete, "cart  incomplete  1/2         12+      ?\nshop  complete    1/1       1,207      5\n")
	s.ask("machines cart -m block").has(Incomplete, "complete        0\n", "incomplete      ?\n")
	s.ask("search --app cart block > 0").has(Incomplete, "nothing found, but the answer is incomplete")
	s.run("search --on 2019-01-01").has(Incomplete, "not_listening", "may be incomplete")
}

func TestARestartOfMusterLeavesKnownMachinesExact(t *testing.T) {
	s := newSite(t)
	const restart = noon - 3000*86400
	s.Listen(restart-60, restart)
	s.Listen(restart+25, restart+90)
	s.machine("shop", 1, restart-60, restart+90)
	s.Log("shop", 1, restart, "buy", calls(1, 0, 1))
	s.run("apps --from "+timeCell(time.Unix(restart-30, 0))+" --to "+timeCell(time.Unix(restart+60, 0))).has(Incomplete, "exact for every known machine")
}

func TestARangeThatReachesIntoTheFutureEndsNow(t *testing.T) {
	s := newSite(t)
	s.shop()
	chart := decode[api.Chart](s.run("query shop --json --step 1s --from 10s --to " + timeCell(time.Now().Add(day))))
	if chart.To.After(time.Now()) {
		t.Errorf("the answer ends at %s", chart.To)
	}
}

func TestCompare(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.Log("shop", 1, noon+80, "GET:/order/{id}", calls(300, 0, 1))
	s.run("compare -z utc --from 2020-06-01T12:01 --to 2020-06-01T12:02 --offset 1m").has(Incomplete, `APP   RESOURCE         EARLIER  PASS  CHANGE  RATIO
cart  add                    0   12+    ~+12    new
shop  查询订单               0     7      +7    new
shop  GET:/order/{id}    1,200   300    -900  0.25x

2020-06-01 12:00:00 to 12:01:00 +00:00: complete, 3 of 3 machines
2020-06-01 12:01:00 to 12:02:00 +00:00: incomplete, 2 of 3 machines
`)
}

func TestSmallNumbersAreNotRoundedToZero(t *testing.T) {
	if got := measureCell("qps", 0.0004, false) + " " + measureCell("block_ratio", 0.0002, true); got != "0.0004 ~0.02%" {
		t.Errorf("got %s", got)
	}
}

func TestAMistakeGetsACaret(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.ask("search", "订单 and blok > 0").is(BadUsage, "").has(BadUsage, `muster: there is no field "blok"; did you mean "block"?
  订单 and blok > 0
           ^
`)
	s.ask("query shop --top 1 --where", "rt\n>").has(BadUsage, "\n  rt >\n      ^\n")
	s.run("top", "(rt > 1").has(BadUsage, "not closed", "\n  ^\n")
	lines := strings.Split(s.ask("compare", strings.Repeat("订单 or ", 40)+"blok > 0 "+strings.Repeat("x", 200)).errors, "\n")
	before, _, _ := strings.Cut(lines[1], "blok")
	s.want("a long one", []bool{uniseg.StringWidth(lines[1]) <= 80, lines[2] == strings.Repeat(" ", uniseg.StringWidth(before))+"^"}, "[true true]")
}

func TestExitStatuses(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.ask("search --app shop nowhere").has(NotFound, "complete, 1 of 1", "nothing found")
	s.ask("query shop --top 3 --where nowhere").has(NotFound, "nothing found")
	s.ask("gaps shop").has(NotFound, "nothing found")
	s.ask("query shpo").has(NotFound, `did you mean "shop"`)
	s.ask("query shop buy").has(NotFound, "never logged")
	for line, cause := range map[string]string{
		"search --json --csv": "can't be used together", "search --on today --from 1h": "can't be used together", "search --limit=-1": "--limit",
		"search --from soon": "--from: ", "search --from 1h --to 2h": "is empty", "search --zone Mars": "--zone: ", "search --from 20y": "3660 days",
		"search --sort blok": `--sort: there is no measure "blok"; did you mean "block"`, "apps -m ,": "needs a measure", "search --machine 127.0.0.1:1": "needs --app",
		"query shop --step 1500ms": "--step", "query shop --sort rt": "only with --top", "query shop a b --by-machine": "one resource",
		"query shop --machine here": "not an address", "top --last 0s": "--last", "top --interval 1ms": "--interval", "compare --offset back": "offset",
	} {
		s.run(line).is(BadUsage, "").has(BadUsage, cause)
	}
	runAt(t, s.url+"/elsewhere", "apps").has(Unreachable, "base path")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s.want("interrupted", execute(ended, &QueryCommands{}, io.Discard, io.Discard, s.url, "apps"), "130")
	s.failFrom.Store(1)
	s.run("apps").has(Unreachable, "no answer from the node")
}

const controlCharacters = "\x1b[2J\a\r\n\u009b31m\u202e\x7f"

func TestNamesStayText(t *testing.T) {
	s := newSite(t)
	s.machine("=app", 1, noon, noon+180)
	s.Log("=app", 1, noon, "=cmd()", calls(2, 0, 1))
	s.Log("=app", 1, noon, controlCharacters, calls(1, 0, 1))
	for _, line := range []string{"search", "query =app --top 2 --step 1h", "compare --offset 1h"} {
		records, err := csv.NewReader(strings.NewReader(s.ask(line + " --csv").out)).ReadAll()
		if row := "," + strings.Join(records[1], ",") + ","; err != nil || !strings.Contains(row, ",'=app,'=cmd(),") {
			t.Errorf("%s: the first row is %s (%v)", line, row, err)
		}
		for _, format := range []string{"", " --json", " --csv"} {
			terminal := openTerminal(t, 200)
			execute(t.Context(), &QueryCommands{}, terminal.device, terminal.device, s.url, strings.Fields(line+format+" -z utc --from 2020-06-01T12:00 --to 2020-06-01T12:03")...)
			if shown := terminal.finish(); !strings.Contains(shown, `\u009b31m\u202e`) || strings.ContainsFunc(strings.ReplaceAll(shown, "\r\n", ""), unprintable) {
				t.Errorf("%s: the terminal got %q", line+format, shown)
			}
		}
	}
	if name := decode[api.ResourcePage](s.ask("search --json")).Resources[1].Resource; name != controlCharacters || !strings.Contains(s.ask("search --csv").out, controlCharacters) {
		t.Errorf("a script does not get the exact name: %q", name)
	}
}

func TestTargetsShowsFixesAndIgnoredItems(t *testing.T) {
	t.Parallel()
	server := serving(t, `{"targets":[
		{"app":"订单","ip":"::1","port":1,"hostname":"=h","state":"ok","announcing":true,"lagSeconds":4.2,"skewSeconds":-1200,"warnings":[{"code":"skew","message":"late","fix":"Use NTP."}]},
		{"app":"shop","ip":"127.0.0.1","port":2,"state":"ok","announcing":true}],"ignored":[{"item":"x\u001b","error":"no JSON"}]}`)
	runAt(t, server.URL, "targets", "--problems").has(Unhealthy, `APP   MACHINE  HOST  STATE  ANNOUNCING  LAG  SKEW    PROBLEMS
订单  [::1]:1  =h    ok     yes         4s   -20m0s  skew

订单 [::1]:1: late
  Fix: Use NTP.

The item "x\x1b" is ignored: no JSON
  Fix: Correct`)
	runAt(t, server.URL, "targets", "--csv").has(Unhealthy, "\n订单,[::1]:1,'=h,,ok,true,,4.2,-1200,skew,late,Use NTP.\n", ",ignored,no JSON,")
	runAt(t, serving(t, `{"targets":[{"ip":"127.0.0.1","state":"ok"}]}`).URL, "targets", "--json").has(OK, `"targets": [`)

	nodes := startNodes(t, peer.Roles())
	runAt(t, nodes, "targets", "nobody").has(NotFound, "no machine is announced")
	eventually(t, func() bool { return strings.Contains(runAt(t, nodes, "targets", "unreachable").out, "forbidden") })
	runAt(t, nodes, "targets", "unreachable").has(Unhealthy, "failing", "outside --allow-targets\n  Fix: Add its network")
}
