package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
)

const (
	tableRows = 50
	// pageRows is the most that the API gives at once.
	pageRows = 10_000
)

// Listing holds the flags of a command whose answer comes in pages.
type Listing struct {
	QueryFlags
	Limit *uint `short:"n" placeholder:"ROWS" help:"Most rows to print; 0 for all (default: 50 in a table, and all otherwise)."`
}

// limit returns how many rows to print, or 0 for all.
func (l Listing) limit() int {
	switch {
	case l.Limit != nil:
		return int(min(*l.Limit, 1<<30))
	case l.JSON || l.CSV:
		return 0
	}
	return tableRows
}

// noteMore says if the limit has cut a list short. A total of 0 is not known.
func noteMore(command *kong.Context, rows, total int, next string) {
	if total > rows {
		fmt.Fprintf(command.Stderr, "These are %d of %d rows; --limit 0 prints all.\n", rows, total)
	} else if total == 0 && next != "" {
		fmt.Fprintln(command.Stderr, "There are more rows; --limit 0 prints all.")
	}
}

// parts points to the fields of a page. Total and period are nil for a list that lacks them.
type parts[Row any] struct {
	rows   *[]Row
	next   *string
	total  *int
	period *api.Period
}

// A pager reads one route's list.
type pager[Page, Row any] struct {
	route string
	parts func(*Page) parts[Row]
}

// read joins pages until it has limit rows, or all rows if limit is 0. The result has the worst coverage of any page.
func (p pager[Page, Row]) read(ctx context.Context, node Node, query url.Values, limit int, progress *progress) (all Page, err error) {
	defer progress.clear()
	query = maps.Clone(query)
	for joined := p.parts(&all); ; query.Set("cursor", *joined.next) {
		query.Set("limit", strconv.Itoa(pageRows))
		if limit > 0 {
			query.Set("limit", strconv.Itoa(min(pageRows, limit-len(*joined.rows))))
		}
		page, err := get[Page](ctx, node, p.route, query)
		if err != nil {
			return all, err
		}
		latest := p.parts(&page)
		if !query.Has("cursor") {
			all = page
		} else {
			*joined.rows, *joined.next = append(*joined.rows, *latest.rows...), *latest.next
			if joined.period != nil && severity(latest.period.Coverage.State) > severity(joined.period.Coverage.State) {
				*joined.period = *latest.period
			}
		}
		rows := len(*joined.rows)
		if *joined.next == "" || len(*latest.rows) == 0 || limit > 0 && rows >= limit {
			return all, nil
		}
		if joined.total != nil {
			progress.report(int64(rows), int64(min(*joined.total, cmp.Or(limit, *joined.total))), fmt.Sprint(rows, " rows"))
		}
	}
}
