package cli

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
)

// Ranking holds the flags of a list whose rows have measures.
type Ranking struct {
	Listing
	Sort     string   `short:"s" placeholder:"MEASURE" predictor:"sort" help:"A measure, or name (default: block for resources, and name otherwise)."`
	Reverse  bool     `short:"r" help:"Put the lowest measure, or the last name, first."`
	Measures []string `short:"m" default:"pass,block,exception,rt,peak_pass" predictor:"measure" help:"The columns of a table. The one to sort by is added."`
}

// A ranker reads a list whose rows have measures, over a range of any length.
type ranker[Page api.Table, Row any] struct {
	pager[Page, Row]
	defaultSort string
	// unit is the shortest piece of time that the route answers without widening it.
	unit     time.Duration
	name     func(Row) [2]string
	measures func(*Row) *api.Measures
	// merge adds a later piece's row to a row, except for the measures.
	merge func(into *Row, later Row)
	// keep applies the filter q to the summed rows. The node cannot, since it sees one piece at a time.
	keep  func(Row, api.Period) bool
	table func(Page, measureColumns) table
}

func (r ranker[Page, Row]) run(ctx context.Context, command *kong.Context, flags Ranking, query url.Values) error {
	whole, err := flags.span(defaultLength)
	if err != nil {
		return err
	}
	columns, err := measuresNamed("--measures", flags.Measures...)
	if err != nil {
		return err
	}
	sort := cmp.Or(strings.ToLower(strings.TrimSpace(flags.Sort)), r.defaultSort)
	if sort != "name" && !slices.Contains(columns, sort) {
		if columns, err = measuresNamed("--sort", append(columns, sort)...); err != nil {
			return err
		}
	}
	query.Set("sort", sort)
	query.Set("order", order(flags.Reverse == (sort == "name")))
	progress := newProgress(command.Stderr, flags.Quiet)
	page, err := r.read(ctx, flags.Node, whole.addTo(query), flags.limit(), progress)
	if exceedsLimit(err) {
		if page, err = r.addUp(ctx, flags.Node, whole, query, progress); err == nil {
			r.rank(&page, sort, flags)
		}
	}
	if err != nil {
		return err
	}
	if err := flags.print(command.Stdout, page, func() table { return r.table(page, columns) }); err != nil {
		return err
	}
	found := r.parts(&page)
	defer noteMore(command, len(*found.rows), *found.total, *found.next)
	return flags.printCoverage(command, whole.zone(), len(*found.rows), *found.period)
}

func order(descending bool) string {
	if descending {
		return "desc"
	}
	return "asc"
}

// addUp reads every row of each piece of a range that the node refuses as a whole.
func (r ranker[Page, Row]) addUp(ctx context.Context, node Node, whole span, query url.Values, progress *progress) (sum Page, err error) {
	query = parameters("app", query.Get("app"), "machine", query.Get("machine"), "resource", query.Get("resource"), "sort", "name")
	joined, indexOf := r.parts(&sum), map[[2]string]int{}
	*joined.rows = []Row{}
	cut := rangeSplitter{origin: whole.from.Truncate(r.unit), unit: r.unit, units: max(1, int64(whole.length()/r.unit/2)), progress: progress}
	err = cut.each(whole, func(piece span) error {
		page, err := r.read(ctx, node, piece.addTo(query), 0, newProgress(nil, true))
		if err != nil {
			return err
		}
		extend(joined.period, *r.parts(&page).period)
		for _, row := range *r.parts(&page).rows {
			if at, seen := indexOf[r.name(row)]; seen {
				into := &(*joined.rows)[at]
				r.merge(into, row)
				*r.measures(into) = addMeasures(*joined.period, *r.measures(into), *r.measures(&row))
			} else {
				indexOf[r.name(row)], *joined.rows = len(*joined.rows), append(*joined.rows, row)
			}
		}
		return nil
	})
	return sum, err
}

// rank does to added-up rows what the node does to a list: it filters, sorts and cuts them.
func (r ranker[Page, Row]) rank(page *Page, sort string, flags Ranking) {
	joined := r.parts(page)
	rows := *joined.rows
	for i := range rows {
		*r.measures(&rows[i]) = addMeasures(*joined.period, *r.measures(&rows[i])) // rates are over the whole range
	}
	rows = slices.DeleteFunc(rows, func(row Row) bool { return r.keep != nil && !r.keep(row, *joined.period) })
	direction := 1
	if flags.Reverse {
		direction = -1
	}
	slices.SortFunc(rows, func(a, b Row) int {
		nameA, nameB, ofA, ofB := r.name(a), r.name(b), *r.measures(&a), *r.measures(&b)
		byName := slices.Compare(nameA[:], nameB[:])
		if sort == "name" {
			return direction * byName
		}
		return cmp.Or(direction*cmp.Compare(ofB[sort], ofA[sort]), direction*cmp.Compare(ofB["pass"], ofA["pass"]), byName)
	})
	*joined.total, *joined.rows = len(rows), rows[:min(len(rows), cmp.Or(flags.limit(), len(rows)))]
}
