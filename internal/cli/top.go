package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rivo/uniseg"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/when"
)

// topDelay leaves out the seconds that are still being pulled, which would lower every rate.
const topDelay = 10 * time.Second

// Top is the command "muster top".
type Top struct {
	Selection
	Machine  string        `placeholder:"IP:PORT" help:"Count only this machine of the app."`
	Last     string        `short:"l" default:"1m" predictor:"step" help:"Length of time that the rates are over."`
	Sort     string        `short:"s" default:"block" predictor:"measure" help:"The measure that puts a resource first."`
	Interval time.Duration `short:"i" default:"5s" help:"Time between refreshes."`
	Once     bool          `help:"Print one answer and end, as when the output is no terminal."`
	Limit    int           `short:"n" default:"20" help:"Rows of that one answer."`
	Node
	Zone
	Format

	keyboard *os.File // nil means standard input
}

// Run shows the busiest resources until a key or a signal ends it.
func (c *Top) Run(ctx context.Context, command *kong.Context) error {
	now, err := c.now()
	sort, unknown := measuresNamed("--sort", c.Sort)
	last, bad := when.Length(c.Last)
	switch {
	case err != nil || unknown != nil:
		return cmp.Or(err, unknown)
	case bad != nil || last < time.Second || last > day:
		return BadUsage.Errorf("--last %.64q is not a length of time from 1s to 1d", c.Last)
	case c.Interval < time.Second:
		return BadUsage.Errorf("--interval %s is under 1s", c.Interval)
	}
	view := topView{zone: now.Location(), sort: sort[0]}
	// The node works the range out, so this machine's clock does not matter.
	ago := func(d time.Duration) string { return fmt.Sprint(int64(d/time.Second), "s") }
	ask := func(ctx context.Context, sort string, rows int) (api.ResourcePage, error) {
		return get[api.ResourcePage](ctx, c.Node, resourcePages.route, c.parameters(sort, rows, ago(last+topDelay), ago(topDelay)))
	}
	// A mistake is reported on the ordinary screen, where it stays.
	if view.page, err = ask(ctx, view.sort, c.Limit); err != nil {
		return withCaret(c.expression(), err)
	}
	if screen, live := newScreen(cmp.Or(c.keyboard, os.Stdin), command.Stdout); live && !c.Once && !c.JSON && !c.CSV {
		if c.App != "" {
			view.newest = &newestSecond{node: c.Node, subject: parameters("app", c.App, "machine", c.Machine)}
			defer view.newest.end()
		}
		return screen.show(func(keys <-chan byte) { view.follow(ctx, screen, keys, c.Interval, ask) })
	}
	if err := c.print(command.Stdout, view.page, view.table); err != nil {
		return err
	}
	return QueryFlags{Format: c.Format}.printCoverage(command, view.zone, len(view.page.Resources), view.page.Period)
}

func (c *Top) parameters(sort string, rows int, from, to string) url.Values {
	return parameters("app", c.App, "machine", c.Machine, "q", c.expression(), "sort", sort, "limit", strconv.Itoa(rows), "from", from, "to", to)
}

// A topView is what the live screen shows.
type topView struct {
	page   api.ResourcePage
	zone   *time.Location
	sort   string
	paused bool
	// failure is the error of the latest request. If it is set, page is from an earlier one.
	failure error
	// newest is nil unless the screen is of one app.
	newest *newestSecond
}

var sortKeys = map[byte]string{'p': "pass", 'b': "block", 'e': "exception", 'r': "rt"}

// follow asks in the background, so that keys work while the node is slow.
func (v *topView) follow(ctx context.Context, screen *screen, keys <-chan byte, interval time.Duration,
	ask func(context.Context, string, int) (api.ResourcePage, error),
) {
	const (
		ctrlC, ctrlD = 3, 4
		// redraw is how soon a new size of the window shows.
		redraw = 200 * time.Millisecond
	)
	type answer struct {
		page api.ResourcePage
		err  error
	}
	var answers chan answer // nil unless a request is under way
	abandon := func() {}
	defer func() { abandon() }()
	ticker, due := time.NewTicker(redraw), time.Now()
	defer ticker.Stop()
	for {
		width, height := screen.size()
		if answers == nil && !v.paused && !time.Now().Before(due) {
			asking, cancel := context.WithCancel(ctx)
			answers, abandon = make(chan answer, 1), cancel
			go func(sort string, answers chan<- answer) {
				defer cancel()
				page, err := ask(asking, sort, height)
				answers <- answer{page, err}
			}(v.sort, answers)
		}
		screen.draw(v.lines(width, height))
		select {
		case message := <-v.liveMessages(ctx):
			v.newest.take(message)
		case <-ctx.Done():
			return
		case <-ticker.C:
		case a := <-answers:
			answers, due = nil, time.Now().Add(interval)
			v.failure = a.err
			if a.err == nil {
				v.page = a.page
			}
		case key, open := <-keys:
			switch {
			case !open || key == 'q' || key == 'Q' || key == ctrlC || key == ctrlD:
				return
			case key == ' ':
				v.paused = !v.paused
			case sortKeys[key] != "":
				v.sort, v.paused = sortKeys[key], false
			default:
				continue
			}
			abandon()
			answers, due = nil, time.Now()
		}
	}
}

// liveMessages keeps the stream in step with the rows, and returns its messages. The channel is nil while there is none.
func (v *topView) liveMessages(ctx context.Context) <-chan api.Live {
	switch {
	case v.newest == nil:
		return nil
	case v.paused:
		v.newest.end()
	default:
		v.newest.follow(ctx, v.page.Resources)
	}
	return v.newest.messages
}

func (v *topView) table() table {
	rates := measureColumns{"pass", "block", "exception"}
	others := measureColumns{"rt", "peak_pass"}
	if !slices.Contains(slices.Concat(rates, others), v.sort) {
		others = append(others, v.sort)
	}
	first := []string{"APP", "RESOURCE"}
	if v.newest.hasColumns() {
		first = append(first, "PASS NOW", "BLOCK NOW")
	}
	rows, lacks := others.header(append(first, "PASS/S", "BLOCK/S", "EXCEPT/S")...), appLacksData(v.page.Coverage)
	for _, r := range v.page.Resources {
		row := []string{r.App, r.Resource}
		if v.newest.hasColumns() {
			row = append(row, v.newest.cells(r.Resource)...)
		}
		for _, count := range rates {
			row = append(row, measureCell("qps", r.Measures[count]/float64(max(1, secondsOf(v.page.Period))), lacks(r.App)))
		}
		rows.add(others.cells(r.Measures, lacks(r.App), row...)...)
	}
	return rows
}

// lines returns the text of a screen of the given size.
func (v *topView) lines(width, height int) []string {
	status := fmt.Sprintf("%d resources by %s", v.page.Total, v.sort)
	switch {
	case v.failure != nil:
		status = "STALE: " + v.failure.Error()
	case v.paused:
		status = "PAUSED: " + status
	case lacksData(v.page.Coverage.State):
		status += ". 12+, ~12 and ? lack data: see muster targets"
	}
	rows := v.table()
	rows = rows[:min(len(rows), max(1, height-4))]
	note := ""
	if v.newest != nil && len(v.page.Resources) > 0 {
		note = v.newest.note(v.zone)
	}
	lines := append([]string{headline(v.page.Period, v.zone), status, note}, fit(rows, width)...)
	lines = append(lines, make([]string, max(0, height-1-len(lines)))...)
	lines = append(lines, "Sort: p pass, b block, e exception, r rt.  Space pauses.  q quits.")[:height]
	for i, line := range lines {
		lines[i] = strings.TrimRight(clip(line, width), " ")
	}
	return lines
}

// fit shortens the names in the first two columns, and then drops the last columns. It never cuts a number.
func fit(rows table, width int) []string {
	const narrowest = 12
	excess := func() (most int) {
		for _, line := range rows.lines() {
			most = max(most, uniseg.StringWidth(line)-width)
		}
		return most
	}
	for _, column := range []int{1, 0} {
		widest, over := 0, excess()
		for _, row := range rows {
			widest = max(widest, uniseg.StringWidth(printable(row[column])))
		}
		for _, row := range rows {
			row[column] = clip(printable(row[column]), min(widestPadding, max(narrowest, widest-over)))
		}
	}
	for excess() > 0 && len(rows[0]) > 2 {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return rows.lines()
}
