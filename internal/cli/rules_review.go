package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/review"
)

const reviewLength = 30 * day

type reviewRules struct {
	App string `arg:"" optional:"" predictor:"app" help:"The app (default: all)."`
	Range
	Format
	Sort  string `short:"s" default:"headroom" enum:"headroom,demand,change,name" help:"What puts a resource first: headroom, demand, change or name."`
	Limit *uint  `short:"n" placeholder:"ROWS" help:"Most resources to print; 0 for all (default: 50 in a table, and all otherwise)."`
	Quiet bool   `short:"q" help:"Show no progress."`
}

var reviewPages = pager[api.Review, review.Resource]{"rules/review", func(p *api.Review) parts[review.Resource] {
	return parts[review.Resource]{&p.Resources, &p.Next, &p.Total, &p.Period}
}}

func (r reviewRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	whole, err := r.span(reviewLength)
	if err != nil {
		return err
	}
	listing := Listing{QueryFlags{rules.Node, r.Range, r.Format, r.Quiet}, r.Limit}
	page, err := reviewPages.read(ctx, rules.Node, whole.addTo(parameters("app", r.App, "sort", r.Sort)), listing.limit(), newProgress(command.Stderr, r.Quiet))
	if err == nil && !r.JSON {
		err = printLines(r.notes(command), findingLines(page, rules.Node, whole.zone()))
	}
	if err == nil {
		err = r.print(command.Stdout, page, func() table { return reviewTable(page, whole.zone()) })
	}
	if err != nil {
		return err
	}
	defer noteMore(command, len(page.Resources), page.Total, page.Next)
	return listing.printCoverage(command, whole.zone(), len(page.Resources), page.Period)
}

func findingLines(page api.Review, node Node, zone *time.Location) (lines []string) {
	for _, f := range page.Findings {
		lines = append(lines, fmt.Sprintf("%s: %s %s", f.Kind, printable(f.App), printable(f.Resource)), "  "+said(f.Message))
		if f.Demand > 0 {
			lines = append(lines, "  Peak: "+peakText(f.Peak, zone))
		}
		lines = append(lines, "  Data: "+dataText(f.Data), "  "+printable(node.console()+f.Link))
	}
	if page.FindingsOmitted > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more findings: review one app at a time to see them.", page.FindingsOmitted))
	} else if len(page.Findings) == 0 {
		lines = append(lines, "There is no finding.")
	}
	var notes []string
	apps := map[string][]string{}
	for _, a := range page.Apps {
		for _, note := range a.Notes {
			if apps[note] = append(apps[note], a.App); len(apps[note]) == 1 {
				notes = append(notes, note)
			}
		}
	}
	for _, note := range notes {
		lines = append(lines, fmt.Sprintf("Note on %s: %s", clip(printable(strings.Join(apps[note], ", ")), 60), said(note)))
	}
	return append(lines, "")
}

func dataText(d review.Data) string {
	return fmt.Sprintf("%s, with %s%% of the range stored, and %d whole %s", d.State, plain(math.Floor(d.Stored*1000)/10), d.Usable, d.Unit)
}

func demandCell(p review.Peak) string {
	if p.DemandAtMost != 0 {
		return fmt.Sprintf("%d to %d", p.Demand, p.DemandAtMost)
	}
	return strconv.FormatInt(p.Demand, 10)
}

func peakTime(p review.Peak, zone *time.Location) string {
	switch {
	case p.At.IsZero():
		return ""
	case p.WithinSeconds != 0:
		return fmt.Sprintf("%s (+%dm)", p.At.In(zone).Format(time.DateOnly+" 15:04"), p.WithinSeconds/60)
	}
	return p.At.In(zone).Format(time.DateTime)
}

func peakText(p review.Peak, zone *time.Location) string {
	text := demandCell(p) + " calls in one second"
	if !p.At.IsZero() {
		text += " at " + peakTime(p, zone)
	}
	if p.Machine != "" {
		text += " on " + printable(p.Machine)
	}
	return text
}

func plain(n float64) string { return strconv.FormatFloat(math.Round(n*100)/100, 'f', -1, 64) }

func percentCell(format string, share *float64) string {
	if share == nil {
		return ""
	}
	return fmt.Sprintf(format+"%%", math.Round(100**share)+0) // adding 0 turns -0 into 0
}

func reviewTable(page api.Review, zone *time.Location) table {
	rows, known, lacks := table{{"APP", "RESOURCE", "DEMAND", "AT", "MACHINE", "LIMIT", "HEADROOM", "CHANGE", "FINDINGS"}}, map[string]bool{}, appLacksData(page.Coverage)
	for _, a := range page.Apps {
		known[a.App] = a.RulesKnown
	}
	for _, r := range page.Resources {
		demand, limit, change := demandCell(r.Peak), "none", percentCell("%+.0f", r.Change)
		if r.DemandAtMost == 0 {
			demand = measureCell("pass", float64(r.Demand), lacks(r.App))
		}
		switch {
		case !known[r.App]:
			limit = "?"
		case r.SharedDemand != 0:
			limit = fmt.Sprintf("%s for all, which had %d", plain(*r.Limit), r.SharedDemand)
		case r.Limit != nil:
			limit = plain(*r.Limit)
		}
		if r.ChangeAtMost != nil {
			change += " to " + percentCell("%+.0f", r.ChangeAtMost)
		}
		headroom := percentCell("%.0f", r.Headroom)
		for _, cell := range []*string{&headroom, &change} {
			if *cell != "" && lacks(r.App) {
				*cell = "~" + *cell
			}
		}
		rows.add(r.App, r.Resource, demand, peakTime(r.Peak, zone), r.Machine, limit, headroom, change, strings.Trim(fmt.Sprint(r.Findings), "[]"))
	}
	return rows
}

type suggestLimit struct {
	OneRule
	Range
	Growth   string `placeholder:"30%|3x" help:"How many more calls to expect."`
	Machines int    `placeholder:"N" help:"How many machines will share them (default: as many as there were)."`
	Basis    string `placeholder:"ordinary|highest" help:"Leave spikes out, or go by the highest second (default: highest for a range of up to 2 days with --to or --on)."`
	JSON     bool   `name:"json" help:"Print the API's reply."`
}

func (s suggestLimit) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	whole, err := s.span(reviewLength)
	if err != nil {
		return err
	}
	query := whole.addTo(parameters("app", s.App, "resource", s.Resource, "growth", s.Growth, "basis", s.Basis))
	if s.On == "" && strings.EqualFold(cmp.Or(s.To, "now"), "now") {
		query.Del("to")
	}
	if s.Machines != 0 {
		query.Set("machines", strconv.Itoa(s.Machines))
	}
	reply, err := get[api.Suggestion](ctx, rules.Node, "rules/suggestion", query)
	if err != nil {
		return err
	} else if s.JSON {
		return cmp.Or(printJSON(command.Stdout, reply), coverageError(1, reply.Period))
	}
	return cmp.Or(printLines(command.Stdout, suggestionLines(reply, whole.zone())), coverageError(1, reply.Period))
}

func suggestionLines(s api.Suggestion, zone *time.Location) []string {
	scope, limit := "on each machine", "no limit is known to be in force"
	if s.Shared {
		scope = "for all machines together"
	}
	if s.Limit != nil {
		limit = "the limit in force is " + plain(*s.Limit)
	}
	lines := []string{
		fmt.Sprintf("Suggested count: %d calls a second %s; %s", s.Count, scope, limit),
		fmt.Sprintf("  From the %s peak: %s", s.Basis, peakText(s.Base, zone)),
		fmt.Sprintf("  For a growth of %s and %s machines, where there were %s, with a margin of %s",
			percentCell("%.0f", &s.Growth), plain(s.Machines), plain(s.MachinesThen), percentCell("%.0f", new(s.Margin-1))),
	}
	if s.LeftOut != nil {
		lines = append(lines, "  Left out: "+peakText(*s.LeftOut, zone))
	}
	lines = append(lines, "  Data: "+dataText(s.Data))
	if s.Replay != nil {
		lines = append(lines, "Its replay on the traffic as it was is "+s.Replay.Summary, "  "+headline(s.Replay.Period, zone))
	} else {
		lines = append(lines, "There is no replay: "+said(s.NoReplay))
	}
	for _, strain := range s.Strain {
		lines = append(lines, "Under load: "+said(strain.Message))
	}
	for _, note := range s.Notes {
		lines = append(lines, "Note: "+said(note))
	}
	draft := fmt.Sprintf("Nothing is changed. To try it: muster rules set %s %s %d --ask", shellWord(s.App), shellWord(s.Resource), s.Count)
	return slices.Concat(lines, []string{draft, ""}, coverageLines(s.Period, zone))
}

// shellWord quotes a user's text, so that a command that is pasted runs nothing of it.
func shellWord(text string) string {
	return "'" + strings.ReplaceAll(printable(text), "'", `'\''`) + "'"
}
