package cli

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/live"
	"github.com/muster-metrics/muster/internal/machines/discovery"
)

func TestTopOfAnAppShowsTheNewestSecondOrWhyNot(t *testing.T) {
	t.Setenv("TERM", "xterm")
	var capped atomic.Bool
	s := startLiveSite(t, live.New(live.Config{
		AllAnswer: func() bool { return true },
		Targets:   func(context.Context, string) ([]discovery.Target, error) { return make([]discovery.Target, 1), nil },
		Ask: func(_ context.Context, q fetcher.LiveQuery) []fetcher.LiveReport {
			if capped.Load() {
				return []fetcher.LiveReport{{Refusal: "it is too much"}}
			}
			newest := fetcher.LiveSum{Resource: slices.Index(q.Resources, strings.Repeat("订单", 50)), Second: q.To - 1, LiveCounts: fetcher.LiveCounts{Pass: 4321, Block: 77}}
			return []fetcher.LiveReport{{Machines: []fetcher.LiveMachine{{From: q.From, To: q.To}}, Sums: []fetcher.LiveSum{newest}}}
		},
	}))
	s.addRecentTraffic()
	terminal, ended := openTerminal(t, 120), make(chan Status)
	go func() {
		ended <- execute(t.Context(), &QueryCommands{Top: Top{keyboard: terminal.device}}, terminal.device, terminal.device, s.url, "top", "--app=shop", "--last=1h")
	}()
	defer func() { terminal.press("q"); <-ended }()

	lines := terminal.frame(": provisional\r\nAPP")
	s.want("the header", strings.Fields(lines[3])[2:7], "[PASS NOW BLOCK NOW PASS/S]")
	s.want("the row without a line in that second", strings.Fields(lines[4])[2:5], "[0 0 1.0]")
	s.want("the row with one", strings.Fields(lines[5])[2:5], "[4,321 77 2.0]")
	capped.Store(true)
	s.want("the header past a cap", strings.Fields(terminal.frame("The newest second is not read: it is too much")[3])[2], "PASS/S")
}
