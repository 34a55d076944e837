package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
)

// Targets is the command "muster targets".
type Targets struct {
	App      string `arg:"" optional:"" predictor:"app" help:"Only this app's machines."`
	Problems bool   `short:"p" help:"Only machines that have an error or a warning."`
	Node
	Format
}

// Run prints the machines, and then each problem with its fix.
func (c *Targets) Run(ctx context.Context, command *kong.Context) error {
	list, err := get[api.TargetList](ctx, c.Node, "targets", parameters("app", c.App))
	if err != nil {
		return err
	}
	all, failing := len(list.Targets), 0
	rows, advice := table{{"APP", "MACHINE", "HOST", "STATE", "ANNOUNCING", "LAG", "SKEW", "PROBLEMS"}}, []string{}
	list.Targets = slices.DeleteFunc(list.Targets, func(t api.Target) bool { return c.Problems && len(problemsOf(t)) == 0 })
	for _, t := range list.Targets {
		var codes []string
		for _, p := range problemsOf(t) {
			codes = append(codes, p.Code)
			advice = append(advice, "", fmt.Sprintf("%s %s: %s", printable(t.App), t.Address(), said(p.Message)), fixLine(p.Fix))
		}
		if t.ErrorCode != "" {
			failing++
		}
		announcing := "no"
		if t.Announcing {
			announcing = "yes"
		}
		lag := secondsCell(t.LagSeconds)
		if t.LagUnknown {
			lag = "unknown"
		}
		rows.add(t.App, t.Address().String(), t.Hostname, t.State, announcing, lag, secondsCell(t.SkewSeconds), strings.Join(codes, ","))
	}
	for _, item := range list.Ignored {
		advice = append(advice, "", said(fmt.Sprintf("The item %s is ignored: %s", printable(item.Item), printable(item.Error))), fixLine(api.FixIgnored))
	}
	err = c.print(command.Stdout, targetRecords{list}, func() table { return rows })
	if err == nil && !c.JSON && !c.CSV {
		err = printLines(command.Stdout, append(advice, "", said(fmt.Sprintf("%d machines: %d failing. %d items ignored.", all, failing, len(list.Ignored)))))
	}
	switch {
	case err != nil:
		return err
	case failing > 0 || len(list.Ignored) > 0:
		return Unhealthy.Errorf("not every announced machine is being collected")
	case all == 0:
		return NotFound.Errorf("no machine is announced")
	}
	return nil
}

func secondsCell(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

// problemsOf returns a machine's error, if any, and then its warnings.
func problemsOf(t api.Target) []fetcher.Problem {
	if t.ErrorCode == "" {
		return t.Warnings
	}
	return append([]fetcher.Problem{{Code: t.ErrorCode, Message: t.Error, Fix: t.Fix}}, t.Warnings...)
}

type targetRecords struct{ api.TargetList }

// Records has a row for each machine, and one in the state "ignored" for each such item.
func (l targetRecords) Records() [][]string {
	records := [][]string{{"app", "machine", "hostname", "version", "state", "announcing", "worker", "lag_seconds", "skew_seconds", "codes", "problems", "fixes"}}
	text := api.CSVText
	for _, t := range l.Targets {
		var codes, messages, fixes []string
		for _, p := range problemsOf(t) {
			codes, messages, fixes = append(codes, p.Code), append(messages, p.Message), append(fixes, p.Fix)
		}
		records = append(records, []string{
			text(t.App), t.Address().String(), text(t.Hostname), text(t.Version), t.State, strconv.FormatBool(t.Announcing), text(t.Worker),
			strconv.FormatFloat(t.LagSeconds, 'f', -1, 64), strconv.FormatFloat(t.SkewSeconds, 'f', -1, 64),
			strings.Join(codes, " "), text(strings.Join(messages, "; ")), text(strings.Join(fixes, " ")),
		})
	}
	for _, item := range l.Ignored {
		records = append(records, []string{"", text(item.Item), "", "", "ignored", "", "", "", "", "ignored", text(item.Error), api.FixIgnored})
	}
	return records
}
