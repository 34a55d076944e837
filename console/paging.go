package console

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A rank is a row's sort key: its numbers, and then its names. No two rows have the same rank.
type rank struct {
	Numbers [2]float64 `json:"n"`
	Names   [2]string  `json:"t"`
}

// rankOf shortens long names, so that a cursor fits in a URL.
func rankOf(first, second float64, names ...string) rank {
	const longest = 256
	r := rank{Numbers: [2]float64{first, second}}
	for i, name := range names {
		r.Names[i] = name
		if len(name) > longest {
			r.Names[i] = strings.ToValidUTF8(name[:longest], "") + store.Key(name)
		}
	}
	return r
}

// A cursor holds the rank of a page's last row, and not an offset. So a row that is added or removed between
// two pages shifts no other.
type cursor struct {
	From, To int64
	Order    string
	After    *rank
}

// A pager selects one page of a list.
type pager struct {
	cursor
	limit      int
	descending bool
	// byNumber is false for a list that is sorted by name.
	byNumber bool
	// measure gives the number in a list of metrics.
	measure func(*metric.Summary, int64) float64
}

// newPager stores order, a label for the list and its sorting, in cursors. It refuses a cursor with another label.
func newPager(list api.List, byDefault time.Duration, order string, descending bool) (pager, error) {
	scope, err := rangeOf(list.Question, byDefault)
	p := pager{cursor: cursor{From: scope.From, To: scope.To, Order: order}, limit: list.Limit, descending: descending}
	if err == nil {
		err = p.resume(list.Cursor)
	}
	return p, err
}

// resume goes on from a cursor, unless that is empty.
func (p *pager) resume(encoded string) error {
	if encoded == "" {
		return nil
	}
	order := p.Order
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &p.cursor) != nil || p.Order != order {
		return badRequest("cursor is not from this list in this order: ask for the first page again")
	}
	return nil
}

// newMetricsPager is newPager for a list of metrics, whose range ends at the present or before.
func newMetricsPager(list api.List, order string, descending bool) (pager, error) {
	p, err := newPager(list, defaultRange, order, descending)
	if err == nil {
		p.To, err = untilNow(p.From, p.To)
	}
	return p, err
}

func newRanker(r api.Ranking, byDefault string) (pager, error) {
	name := strings.ToLower(cmp.Or(r.Sort, byDefault))
	if name == "name" {
		return newMetricsPager(r.List, name+r.Order, r.Order == "desc")
	}
	measure, err := measureNamed("sort", name)
	if err != nil {
		return pager{}, err
	}
	p, err := newMetricsPager(r.List, name+r.Order, r.Order != "asc")
	p.measure, p.byNumber = measure.Of, true
	return p, err
}

func (p pager) scope() query.Scope { return query.Scope{From: p.From, To: p.To} }

func (p pager) rank(s *metric.Summary, seconds int64, names ...string) rank {
	if p.measure == nil {
		return rankOf(0, 0, names...)
	}
	return rankOf(p.measure(s, seconds), float64(s.Pass), names...)
}

// compare orders two rows. Ties in a measure always go by ascending name.
func (p pager) compare(a, b *rank) int {
	order := slices.Compare(a.Numbers[:], b.Numbers[:])
	if order == 0 {
		order = slices.Compare(a.Names[:], b.Names[:])
		if p.byNumber {
			return order
		}
	}
	if p.descending {
		return -order
	}
	return order
}

// pageOf returns the pager's page of the rows.
func pageOf[T any](p pager, rows []T, rankOf func(T) rank) ([]T, api.Paging) {
	type ranked struct {
		rank
		at int
	}
	// Only the best limit+1 matter, so the rest is dropped whenever it has grown.
	var best []ranked
	var worst *rank
	trim := func() {
		slices.SortFunc(best, func(a, b ranked) int { return p.compare(&a.rank, &b.rank) })
		if len(best) > p.limit {
			best, worst = best[:p.limit+1], new(best[p.limit].rank)
		}
	}
	for at, row := range rows {
		r := rankOf(row)
		if (p.After == nil || p.compare(&r, p.After) > 0) && (worst == nil || p.compare(&r, worst) < 0) {
			best = append(best, ranked{r, at})
			if len(best) > 4*p.limit+100 {
				trim()
			}
		}
	}
	paging := api.Paging{Total: len(rows)}
	trim()
	if len(best) > p.limit {
		best, p.After = best[:p.limit], &best[p.limit-1].rank
		text, _ := json.Marshal(p.cursor) // no measure is NaN
		paging.Next = base64.RawURLEncoding.EncodeToString(text)
	}
	page := make([]T, len(best))
	for i, r := range best {
		page[i] = rows[r.at]
	}
	return page, paging
}
