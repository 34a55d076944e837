package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/review"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

const (
	reviewRange = 30 * 24 * time.Hour
	maxFindings = 1000
	// pickedRange is the longest range with a stated end that counts as picked for its peak, such as a sale.
	pickedRange = 2 * 24 * time.Hour
)

type reviewQuery struct {
	api.List
	App   string `query:"app" doc:"By default all"`
	Sort  string `query:"sort" enum:"headroom,demand,change,name" default:"headroom" doc:"By headroom, resources without a limit come last"`
	Order string `query:"order" enum:"asc,desc" doc:"By default asc for headroom and name, and else desc"`
}

func (c console) review(ctx context.Context, q *reviewQuery) (page api.Review, err error) {
	p, err := newPager(q.List, reviewRange, "review"+q.Sort+q.Order, q.Order == "desc" || q.Order == "" && (q.Sort == "demand" || q.Sort == "change"))
	if err == nil {
		p.To, err = untilNow(p.From, p.To)
	}
	scope, alignErr := review.Align(p.scope())
	if err = cmp.Or(err, alignErr); err != nil {
		return page, err
	}
	apps := []string{q.App}
	if q.App == "" {
		apps, err = c.Query.Apps(ctx)
		apps = slices.DeleteFunc(apps, access.Hides(ctx))
	} else {
		err = c.checkCollected(ctx, scope, q.App)
	}
	if err != nil {
		return page, err
	}
	reviews, err := c.reviewEach(ctx, scope, apps)
	if err != nil {
		return page, err
	}
	page = api.Review{Findings: []review.Finding{}, Apps: []review.App{}}
	var rows []*review.Resource
	var coverages []*query.Coverage
	for _, r := range reviews {
		if coverages, scope.From, scope.To = append(coverages, r.Coverage), r.Scope.From, r.Scope.To; q.App == "" && r.Coverage.Expected == 0 {
			continue
		}
		if page.Apps = append(page.Apps, r.App); q.Cursor == "" {
			page.Findings = append(page.Findings, r.Findings...)
		}
		for i := range r.Resources {
			rows = append(rows, &r.Resources[i])
		}
	}
	slices.SortFunc(page.Findings, review.WorstFirst)
	page.Findings, page.FindingsOmitted = page.Findings[:min(len(page.Findings), maxFindings)], max(0, len(page.Findings)-maxFindings)
	rows, page.Paging = pageOf(p, rows, func(r *review.Resource) rank { return q.rank(r, p.descending) })
	page.Period, page.Resources = describePeriod(scope, query.Together(coverages)), make([]review.Resource, len(rows))
	for i, row := range rows {
		page.Resources[i] = *row
	}
	return page, nil
}

// rank puts a resource that lacks the figure last, in either order.
func (q *reviewQuery) rank(r *review.Resource, descending bool) rank {
	last, busiestFirst := math.MaxFloat64, -float64(r.Demand)
	if descending {
		last, busiestFirst = -last, -busiestFirst
	}
	switch q.Sort {
	case "name":
		return rankOf(0, 0, r.App, r.Resource)
	case "demand":
		return rankOf(float64(r.Demand), 0, r.App, r.Resource)
	case "change":
		return rankOf(*cmp.Or(r.Change, &last), busiestFirst, r.App, r.Resource)
	}
	return rankOf(*cmp.Or(r.Headroom, &last), busiestFirst, r.App, r.Resource)
}

// checkCollected refuses an app that the caller may not see, or that was never collected.
func (c console) checkCollected(ctx context.Context, scope query.Scope, app string) error {
	reading, err := c.open(ctx, scope, app, "", expr.Expression{})
	if err == nil {
		reading.Close()
	}
	return err
}

// reviewEach asks many apps for their rules at once, since that only waits. It leaves half of a large host to collection.
func (c console) reviewEach(ctx context.Context, scope query.Scope, apps []string) ([]review.Review, error) {
	rules, reviews := make([]review.Rules, len(apps)), make([]review.Review, len(apps))
	if err := cmp.Or(relay.Each(apps, func(i int) (err error) {
		rules[i], err = c.Reviewer.Rules(ctx, apps[i])
		return err
	})...); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(2, runtime.GOMAXPROCS(0)/2))
	for i, app := range apps {
		group.Go(func() (err error) {
			reviews[i], err = c.Reviewer.Review(ctx, query.Scope{App: app, From: scope.From, To: scope.To}, rules[i])
			return err
		})
	}
	return reviews, group.Wait()
}

type suggestionQuery struct {
	AppParameter
	Resource string       `query:"resource" required:"true" maxLength:"4096"`
	From     string       `query:"from" doc:"RFC 3339, or how long ago. By default 30 days before to"`
	To       string       `query:"to" doc:"Like from, and not included. By default now"`
	Growth   string       `query:"growth" example:"30%" doc:"How many more calls to expect, as 30% or 3x. By default none"`
	Machines int          `query:"machines" minimum:"1" maximum:"100000" doc:"How many machines will share them. By default as many as there were"`
	Basis    review.Basis `query:"basis" enum:"ordinary,highest" doc:"ordinary leaves spikes out. By default highest if the range has a to and is at most 2 days long"`
}

func parseGrowth(text string) (float64, error) {
	trimmed := strings.ToLower(strings.TrimSpace(cmp.Or(text, "0%")))
	for unit, share := range map[string]func(float64) float64{"%": func(n float64) float64 { return n / 100 }, "x": func(n float64) float64 { return n - 1 }} {
		if digits, has := strings.CutSuffix(trimmed, unit); has || trimmed == "0" && unit == "%" {
			if n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64); err == nil && share(n) > -1 && share(n) < 1000 {
				return share(n), nil
			}
		}
	}
	return 0, badRequest("growth %.64q is neither a percentage such as 30%% nor a factor such as 3x, above 0x and up to 1000x", text)
}

func (c console) suggestLimit(ctx context.Context, q *suggestionQuery) (s api.Suggestion, err error) {
	scope, err := pastRangeOf(api.Question{From: q.From, To: q.To}, reviewRange)
	growth, growthErr := parseGrowth(q.Growth)
	wish := review.Wish{Resource: q.Resource, Basis: cmp.Or(q.Basis, review.Ordinary), Growth: growth, Machines: q.Machines}
	if q.Basis == "" && q.To != "" && !strings.EqualFold(q.To, "now") && scope.Seconds() <= int64(pickedRange/time.Second) {
		wish.Basis = review.Highest
	}
	scope, alignErr := review.Align(scope)
	if err = cmp.Or(err, growthErr, alignErr); err == nil {
		err = c.checkCollected(ctx, scope, q.App)
	}
	if err != nil {
		return s, err
	}
	rules, err := c.Reviewer.Rules(ctx, q.App)
	if scope.App = q.App; err != nil {
		return s, err
	}
	var coverage *query.Coverage
	s.Suggestion, scope, coverage, err = c.Reviewer.Suggest(ctx, scope, rules, wish)
	if errors.Is(err, review.ErrNoCalls) {
		return s, problem{http.StatusNotFound, fmt.Errorf("%.200q had no call in that range, so there is nothing to go by: letter case counts in its name", q.Resource)}
	} else if err != nil {
		return s, err
	}
	s.Period, s.Resource = describePeriod(scope, coverage), c.preflight.RealName(ctx, q.App, q.Resource)
	if s.Shared {
		s.NoReplay = "a token server's limit cannot be replayed"
		return s, nil
	}
	s.Replay, err = c.replaySuggestion(ctx, scope, s.Suggestion)
	if s.Replay == nil && err == nil {
		s.NoReplay = "the machines' own seconds of that range are no longer kept"
	}
	return s, err
}

// replaySuggestion replays as much of the scope as one query may read, around the highest second if that is still kept.
func (c console) replaySuggestion(ctx context.Context, scope query.Scope, s review.Suggestion) (*api.RuleReplay, error) {
	reading, err := c.Query.Open(ctx, scope)
	if err != nil {
		return nil, err
	}
	scope, err = reading.MostByMachine(ctx, cmp.Or(s.LeftOut, &s.Base).At.Unix())
	if reading.Close(); err != nil || scope.Seconds() <= 0 {
		return nil, err
	}
	replay, err := c.replayLimit(ctx, scope, rule.Limit{Resource: s.Resource, PerSecond: s.Count})
	return &replay, err
}
