package logimport_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

type counts = logimport.Counts

func TestTimeBeforeMusterIsCollectedButUnknown(t *testing.T) {
	s := newSite(t)
	s.load(shop(logLine(0, "a", 1), logLine(59, "a", 2)), counts{Added: 2})
	_, coverage := s.ask("", 0, 60, 1)
	s.want("coverage", coverage.Tally, "{unknown 1 1}")
}

func TestPiecesOfAFileMakeOneStay(t *testing.T) {
	s := newSite(t)
	s.Listen(began, began+3600)
	s.load(shop(logLine(0, "a", 1)), counts{Added: 1})
	rest := shop(logLine(600, "a", 2))
	rest.After = began
	s.load(rest, counts{Added: 1})
	stays, err := store.AppStays(t.Context(), s.Kept, "shop", time.Time{})
	if err != nil || len(stays) != 1 || stays[0].Departed.Unix() != began+605 || stays[0].Cause != store.DepartureLogEnded {
		t.Errorf("got %+v, %v", stays, err)
	}
	_, coverage := s.ask("", 100, 500, 1)
	s.want("the idle time", coverage.Tally, "{complete 1 1}")
}

func TestAFailedImportShowsAsIncompleteUntilItIsRepeated(t *testing.T) {
	s := newSite(t)
	s.Listen(began, began+3600)
	request := shop(logLine(0, "a", 1), logLine(59, "a", 2))
	s.Store.SetFault(func(operation string, _ store.Collection) error {
		if operation == "Put" {
			return errors.New("disk full")
		}
		return nil
	})
	if _, err := s.importer.Import(t.Context(), request); err == nil {
		t.Fatal("the store's failure was not reported")
	}
	_, coverage := s.ask("", 0, 60, 1)
	s.want("after the failure", coverage.Tally, "{incomplete 0 1}")
	s.Store.SetFault(nil)
	s.load(request, counts{Added: 2})
	_, coverage = s.ask("", 0, 60, 1)
	s.want("after the repeat", coverage.Tally, "{complete 1 1}")
}

func TestBadLinesAreLocatedAndLeaveGaps(t *testing.T) {
	s := newSite(t)
	request := shop("\ufeffa title\r\n", " "+strings.Replace(logLine(0, "a", 1), "\n", " \r\n", 1), "\n",
		logLine(10, "two\nlines", 5), logLine(21, "a", 2), "garbage\n", logLine(31, "a", 3),
		strings.Replace(logLine(40, "a", 4), "|0|0|0\n", "\n", 1), // before Sentinel 1.5
		strings.TrimSuffix(logLine(50, "a", 9), "|0|0|0\n"))
	request.FirstLine = 101
	var numbers []int
	for _, bad := range s.load(request, counts{Added: 4, Bad: 5}).BadLines {
		numbers = append(numbers, bad.Line)
	}
	s.want("bad lines", numbers, "[101 104 105 107 110]")
	s.wantGaps("[10-15 20-35]")

	s.load(shop(strings.TrimSpace(logLine(50, "a", 9))), counts{Added: 1})
	s.wantPasses("map[0:1 21:2 31:3 40:4 50:9]")
	if report := s.load(shop(logLine(0, "a", 1), strings.Repeat("x\n", 30)), counts{Known: 1, Bad: 30}); len(report.BadLines) != logimport.MaxLocated {
		t.Errorf("%d lines are located", len(report.BadLines))
	}
}

func TestWhatIsNoLogIsRefused(t *testing.T) {
	s := newSite(t)
	s.refuses(shop("one\ntwo\n"), "none of its 2 lines")
	s.refuses(shop(strings.Repeat("1798272366000|a|1|0|1|0|7|0|0|0\n", 2)), "is not time|date|resource")
	s.refuses(shop(logLine(0, "a", 1), logLine(0, "\xb2\xe9", 1)), "line 2 is not UTF-8")
	s.refuses(shop(logLine(-49*3600, "a", 1), logLine(0, "a", 1)), "48 hours")
	s.wantPasses("map[]")
}

func TestAnotherProcessesLogIsRefused(t *testing.T) {
	s := newSite(t)
	s.load(shop(logLine(0, "a", 1), logLine(1, "a", 1), logLine(0, "a", 1)), counts{Added: 2, Known: 1})
	other := shop(logLine(1, "a", 5), logLine(2, "a", 5))
	s.refuses(other, "its own --machine")
	s.wantPasses("map[0:1 1:1]")
	other.Partial = true
	s.load(other, counts{Added: 1, Differing: 1})
	s.wantPasses("map[0:1 1:1 2:5]")
}

func TestTimeThatCannotBeKeptIsRefused(t *testing.T) {
	s := newSite(t)
	old := shop(logLine(-169*3600, "a", 1), logLine(-150*3600, "a", 1))
	s.refuses(old, "start every node with --keep-blocks 9d")
	s.refuses(shop(logLine(7*3600, "a", 1)), "in the future")
	if apps, err := s.Apps(t.Context()); err != nil || len(apps) > 0 {
		t.Errorf("refusals left the apps %v (%v)", apps, err)
	}
	old.Partial = true
	s.load(old, counts{Added: 1, TooOld: 1})

	roller, later := s.Roller(rollup.Retention{Blocks: time.Hour}), time.Now().Add(3*time.Minute)
	// One run corrects only so much.
	for runs, late := 0, true; late && runs < 100; runs++ {
		later = later.Add(time.Second)
		s.Must(roller.RollAll(t.Context(), later))
		state, err := rollup.ReadState(t.Context(), s.Kept, store.BlockFilter{Epoch: s.Series("shop", 1).Epoch, To: metric.WindowAt(later)})
		s.Must(err)
		late = len(state.Late) > 0
	}
	s.Must(roller.Retain(t.Context(), later))
	s.refuses(shop(logLine(0, "a", 1)), "a new --data-dir or --appname with --keep-blocks")
}

func TestACollectedSecondIsNotDoubledUnderOtherNames(t *testing.T) {
	s := newSite(t)
	s.Log("shop", 1, began, "c", calls(3)) // as a garbled name would be
	s.load(shop(logLine(0, "查询", 3), logLine(1, "查询", 4)), counts{Added: 1, Known: 1})
	s.wantPasses("map[0:3 1:4]")
}

func TestASkewedMachinesLinesGoWhereCollectionPutsThem(t *testing.T) {
	s := newSite(t)
	block := s.Log("shop", 1, began+10, "a", calls(1))
	block.Lines, block.Cursor = 2, metric.Cursor{Offset: 240, Seen: block.Window}
	s.Put(block)
	s.load(shop(logLine(1200, "a", 5), logLine(1210, "a", 1), logLine(1220, "a", 7)), counts{Added: 2, Known: 1})
	s.wantPasses("map[0:5 10:1 20:7]")
	newest, err := s.Kept.Newest(t.Context(), []metric.Series{block.Series})
	if got := newest[block.Series]; err != nil || got.Window == block.Window || got.Cursor != block.Cursor {
		t.Errorf("the newest block is %+v (%v), and does not carry the cursor on", got, err)
	}
}

func TestALogThatMovedToAnotherPortIsStoredOnce(t *testing.T) {
	s := newSite(t)
	s.Stay("shop", 2, began+10, began+20)
	s.Log("shop", 2, began+10, "a", calls(2))
	s.Stay("shop", 3, began+10, began+20)
	s.Log("shop", 3, began+20, "a", calls(100)) // another process
	s.Stay("shop", 1, began+30, 0)
	request := shop(logLine(0, "a", 1), logLine(10, "a", 2), logLine(20, "a", 3), logLine(25, "a", 4))
	s.want("twin", s.load(request, counts{Added: 3, Elsewhere: 1}).Twin, "127.0.0.1:2")
	s.load(request, counts{Known: 3, Elsewhere: 1})
	s.wantPasses("map[0:1 10:2 20:103 25:4]")
	request.Hostname = "another"
	s.load(request, counts{Known: 3, Added: 1})
}

func TestTheAppAndTheMachineAreFound(t *testing.T) {
	s := newSite(t)
	request := func(file, machine, hostname string) logimport.Request {
		return logimport.Request{Text: []byte(logLine(0, "a", 1)), File: file + "-metrics.log.pid7.2026-01-31.2", Machine: machine, Hostname: hostname}
	}
	finds := func(request logimport.Request, want string) {
		t.Helper()
		report, err := s.importer.Import(t.Context(), request)
		s.Must(err)
		s.want(request.File, report.App+" "+report.Machine+" "+report.Hostname, want)
	}
	finds(request("new-app", "", "laptop"), "new-app 127.0.0.1:8719 laptop")
	finds(request("new-app", "", "laptop"), "new-app 127.0.0.1:8719 laptop")
	finds(request("new-app", "127.0.0.5", ""), "new-app 127.0.0.5:8719 ")
	s.refuses(request("new-app", "", "desktop"), `(127.0.0.1:8719, 127.0.0.5:8719) is on host "desktop"`)

	s.Series("com.shop", 1)
	s.Stay("com.shop", 1, began, 0)
	finds(request("com-shop", "", "HOST"), "com.shop "+history.Address(1).String()+" HOST")
	finds(request("com-shop", "127.0.0.1", ""), "com.shop 127.0.0.1:1 host")
	s.Stay("com.shop", 2, began, 0)
	s.refuses(request("com-shop", "", "host"), "several machines there (127.0.0.1:1, 127.0.0.1:2)")
	s.refuses(request("com-shop", "shop-1", ""), "is not an IP address")
	s.Series("com-shop", 1)
	s.refuses(request("com-shop", "127.0.0.1:1", ""), `fits the apps ["com-shop" "com.shop"]`)
	s.refuses(logimport.Request{File: "notes.txt"}, "give --app")
}

func TestABusyNameInAFileGetsAnIdPastTheCap(t *testing.T) {
	s := newSite(t)
	const maxNames = 100
	capped := registry.New(registry.Config{Documents: s.Kept, MaxEndpoints: maxNames})
	history.RunRegistry(t, capped)
	s.importer = logimport.New(logimport.Config{Coordinator: s.tree, Store: s.Kept, Registry: capped})
	var lines []string
	for i := range maxNames + 10 {
		lines = append(lines, logLine(0, fmt.Sprint("/order/", i), 1))
	}
	lines = append(lines, logLine(5, "a", 200), logLine(10, "a", 200))
	s.load(shop(lines...), counts{Added: int64(len(lines))})
	s.wantPasses("map[5:200 10:200]")
}
