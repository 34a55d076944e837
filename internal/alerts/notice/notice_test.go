package notice

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
)

var (
	start   = time.Date(2026, 3, 1, 2, 0, 10, 0, time.UTC)
	english = Writer{Zone: time.UTC, Console: "http://muster.test"}
	chinese = Writer{Chinese: true, Zone: time.FixedZone("", 8*3600), Console: english.Console}
)

func blocked() incident.Incident {
	return incident.Incident{
		Key:   incident.Key{Alert: "blocked", App: "shop", Subject: incident.Subject{Resource: "/a+b&c#d"}},
		Watch: incident.Resources, Severity: incident.Critical, State: incident.Firing, Started: start, When: "block > 0",
		Facts: incident.Facts{
			Traffic:  &incident.Traffic{From: start.Add(-10 * time.Second), To: start, Partial: true, Block: 120, Pass: 900},
			Affected: 1, Expected: 4, Machines: []string{"web-1"},
			Limit:      &incident.Limit{Machine: "web-1", Found: true, PerSecond: 90},
			RuleChange: &incident.RuleChange{Kind: "flow", Version: 7, Time: start.Add(-time.Minute), Author: "ann", Reason: "sale"},
			Arrivals:   &incident.Arrivals{Count: 2, Latest: "web-4", Time: start.Add(-2 * time.Minute)},
		},
	}
}

func always(Notice) bool { return true }

func TestANoticeAnswersTheFirstQuestions(t *testing.T) {
	const link = "\nhttp://muster.test/#/resource?app=shop&from=2026-03-01T01%3A55%3A10Z&resource=%2Fa%2Bb%26c%23d&to=2026-03-01T02%3A05%3A10Z"
	for w, want := range map[Writer]string{
		english: `[Muster] Firing: blocked in shop (critical)
Resource: /a+b&c#d
Since 2026-03-01 02:00:10 UTC
Calls from 02:00:00 to 02:00:10: at least 120 blocked, at least 900 passed
Machines: 1 of 4 (web-1)
Limit on web-1: 90 a second
Rules changed at 01:59:10: flow, version 7, by ann (sale)
New machines: 2, the latest at 01:58:10 (web-4)
Condition: block > 0`,
		chinese: `[Muster] 告警中：blocked，应用 shop（严重）
资源：/a+b&c#d
开始于 2026-03-01 10:00:10 UTC+08:00
10:00:00 至 10:00:10 的调用：至少 120 次被拒绝、至少 900 次通过
涉及机器：1 台，共 4 台（web-1）
web-1 上的阈值：每秒 90 次
09:59:10 规则有变更：流控规则，版本 7，修改人 ann（sale）
新增机器：2 台，最近一台加入于 09:58:10（web-4）
条件：block > 0`,
	} {
		if got := w.Group(Group{App: "shop", News: []incident.Incident{blocked()}}, always).String(); got != want+link {
			t.Errorf("got\n%s\nwant\n%s", got, want+link)
		}
	}
}

func TestEveryWatchAndStateIsWorded(t *testing.T) {
	recovery, zero := regexp.MustCompile(`(?i)recover|resolve|again|恢复|重新`), regexp.MustCompile(`\s0(\s|$)|0001-|%!`)
	for _, w := range []Writer{english, chinese} {
		w.Console = ""
		seen := map[string]bool{}
		for _, watch := range []incident.Watch{incident.App, incident.Collection, incident.Rules, incident.Expiry, incident.Blindness} {
			for _, state := range []incident.State{incident.Firing, incident.LacksData, incident.Recovered, incident.NoData, incident.Removed} {
				i := incident.Incident{Key: incident.Key{Alert: "1", App: "2"}, Watch: watch, State: state, Started: start, Ended: start.Add(time.Hour)}
				i.Others, i.Facts = true, incident.Facts{Traffic: &incident.Traffic{Partial: true}, Arrivals: &incident.Arrivals{}}
				text := w.Incident(i).String()
				if state != incident.Recovered && recovery.MatchString(text) || zero.MatchString(text) || !strings.Contains(text, w.date(start)) {
					t.Errorf("%s, %s: reads as a recovery, shows a zero or lacks its start:\n%s", watch, state, text)
				}
				if seen[text] && (state == incident.Firing || state == incident.Recovered) {
					t.Errorf("%s, %s: reads as another does:\n%s", watch, state, text)
				}
				seen[text] = true
			}
		}
	}
}

func TestWhatMustNotBeShownIsLeftOut(t *testing.T) {
	w, i := english, blocked()
	w.WithoutNames = true
	if text := w.Incident(i).String(); regexp.MustCompile(`a\+b|%2Fa|web-|ann|sale|block >`).MatchString(text) || !strings.Contains(text, "#/app?app=shop") {
		t.Errorf("without names:\n%s", text)
	}
	i.AllApps, i.When = true, "app != payroll"
	if text := english.Incident(i).String(); strings.Contains(text, "payroll") {
		t.Errorf("it names another app:\n%s", text)
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"<@all>": "＜＠all>", "a\r\nb": "a��b", "\u202ea\u2028": "�a�", "\xff": "�", "一二三四五": "一二三四…",
	} {
		if got := Clean(text, 13); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWhatDoesNotFitIsCounted(t *testing.T) {
	g := Group{App: "shop", News: slices.Repeat([]incident.Incident{blocked()}, 9), Firing: []incident.Incident{blocked()}}
	g.News[0].State = incident.NoData
	for limit, want := range map[int]string{400: "8 more: Firing (7), No data (1)", 1200: "7 more: Firing (6), No data (1)"} {
		text := english.Group(g, func(n Notice) bool { return len(n.String()) <= limit }).String()
		if len(text) > limit || !strings.Contains(text, want) || !strings.Contains(text, "#/resource?") || !strings.Contains(text, "Still firing") {
			t.Errorf("want %q and a link in %d bytes, got %d:\n%s", want, limit, len(text), text)
		}
	}
}

func TestMoreThanThreeAppsMakeADigest(t *testing.T) {
	var groups []Group
	for n, state := range []incident.State{incident.Firing, incident.NoData, incident.Recovered, incident.LacksData} {
		i := blocked()
		i.App, i.State = fmt.Sprint("app", n), state
		groups = append(groups, Group{App: i.App, News: []incident.Incident{i, i}})
	}
	groups[2].Firing = []incident.Incident{blocked()}
	if _, n := english.Batch(groups[:3], always); n != 1 {
		t.Errorf("of three apps, %d went in one notice", n)
	}
	const want = "[Muster] Alerts of 4 apps\nFiring: blocked in\napp0, app3\nNo data: blocked in\napp1\n" +
		"Recovered: blocked in\napp2 (partly still firing)\nhttp://muster.test/#/alerts"
	if got, n := english.Batch(groups, always); n != 4 || got.String() != want {
		t.Errorf("got %d apps in\n%s", n, got)
	}
}

func TestEveryTextHasItsChinese(t *testing.T) {
	words, han, verb := regexp.MustCompile(`[a-z]{2}[:,.]? | [a-z]{2}|^"[A-Z][a-z]+"`), regexp.MustCompile(`\p{Han}`), regexp.MustCompile(`%.`)
	letters, pairs := regexp.MustCompile(`[a-z]{2}`), 0
	paths, _ := filepath.Glob("*.go")
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		said := map[ast.Expr]bool{}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.CallExpr:
				if function, ok := node.Fun.(*ast.SelectorExpr); ok && function.Sel.Name == "say" {
					en, zh := node.Args[0].(*ast.BasicLit).Value, node.Args[1].(*ast.BasicLit).Value
					verbs := verb.FindAllString(en, -1)
					if letters.MatchString(en) && !han.MatchString(zh) || !slices.Equal(verbs, verb.FindAllString(zh, -1)) || len(verbs) != len(node.Args)-2 {
						t.Errorf("%s: %s lacks its Chinese, or its values differ", path, en)
					}
					said[node.Args[0]], said[node.Args[1]] = true, true
					pairs++
				}
			case *ast.BasicLit:
				if !said[node] && words.MatchString(node.Value) {
					t.Errorf("%s: %s is not in a call of say", path, node.Value)
				}
			}
			return true
		})
	}
	if pairs == 0 {
		t.Error("found no text")
	}
}
