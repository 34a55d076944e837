package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/util/suggest"
	"github.com/muster-metrics/muster/internal/util/when"
	"github.com/muster-metrics/muster/metric"
)

const (
	defaultRange = 5 * time.Minute
	maxMissing   = 1000
)

// rangeOf parses from and to. The scope has no other field set.
func rangeOf(q api.Question, byDefault time.Duration) (query.Scope, error) {
	now := time.Now()
	to, err := when.Time(cmp.Or(q.To, "now"), now)
	if err != nil {
		return query.Scope{}, badRequest("to: %w (write + as %%2B)", err)
	}
	from := to.Add(-byDefault)
	if q.From != "" {
		if from, err = when.Time(q.From, now); err != nil {
			return query.Scope{}, badRequest("from: %w (write + as %%2B)", err)
		}
	}
	if from.After(to) {
		return query.Scope{}, badRequest("from is later than to")
	}
	return query.Scope{From: max(0, from.Unix()), To: max(0, to.Unix())}, nil
}

// untilNow ends a range at the present, so that no rate is divided by time that has not come.
func untilNow(from, to int64) (int64, error) {
	now := time.Now().Unix()
	if to > now && from >= now {
		return to, badRequest("the range has not begun: it starts at %s, and the node's time is %s", instant(from).Format(time.RFC3339), instant(now).Format(time.RFC3339))
	}
	return min(to, now), nil
}

// pastRangeOf is rangeOf for a question about metrics.
func pastRangeOf(q api.Question, byDefault time.Duration) (query.Scope, error) {
	scope, err := rangeOf(q, byDefault)
	if err == nil {
		scope.To, err = untilNow(scope.From, scope.To)
	}
	return scope, err
}

// open starts a query. It refuses an app or a machine that never existed, so that a typo does not look like no
// traffic. If the filter allows only one app, the query is narrowed to it.
func (c console) open(ctx context.Context, scope query.Scope, app, machine string, filter expr.Expression) (*query.Reading, error) {
	scope.App = cmp.Or(app, filter.App)
	if machine != "" {
		address, err := parseMachine(machine)
		if err != nil {
			return nil, err
		}
		scope.Machine = address.String()
	}
	if err := appViewer.Admit(ctx, scope.App); err != nil {
		return nil, err
	}
	reading, err := c.Query.Open(ctx, scope)
	if err != nil {
		return nil, err
	}
	reading.Hide(access.Hides(ctx))
	known, err := reading.Known(ctx)
	if err == nil && !known {
		err = c.unknownScope(ctx, scope)
	}
	if err != nil {
		reading.Close()
		return nil, err
	}
	return reading, nil
}

func (c console) unknownScope(ctx context.Context, scope query.Scope) error {
	if scope.Machine != "" {
		return problem{http.StatusNotFound, fmt.Errorf("app %.64q never had a machine at %s", scope.App, scope.Machine)}
	}
	apps, _ := c.Query.Apps(ctx) // only for a suggestion
	return problem{http.StatusNotFound, fmt.Errorf("no app %.64q was ever collected%s", scope.App, suggest.Instead(scope.App, slices.DeleteFunc(apps, access.Hides(ctx))))}
}

func unknownResource(app, resource string) error {
	return problem{http.StatusNotFound, fmt.Errorf("app %.64q never logged a resource %.200q, unless as part of __overflow__: search for it, since letter case counts here", app, resource)}
}

func parseFilter(source string) (expr.Expression, error) {
	filter, err := expr.Parse(source)
	if err != nil {
		return filter, badRequest("q: %w", err)
	}
	return filter, nil
}

func measureNamed(parameter, name string) (metric.Measure, error) {
	measure, known := metric.MeasureNamed(name)
	if known {
		return measure, nil
	}
	all := api.MeasureNames()
	return measure, badRequest("%s: there is no measure %.64q%s", parameter, name, cmp.Or(suggest.Instead(name, all), fmt.Sprintf("; use one of %v", all)))
}

func instant(second int64) time.Time { return time.Unix(second, 0).UTC() }

func tallyOf(t query.Tally) api.Tally {
	return api.Tally{State: api.CoverageState(t.State.String()), Collected: t.Collected, Expected: t.Expected}
}

// periodOf returns a reading's range and coverage. Call it after the reading's other queries.
func periodOf(ctx context.Context, reading *query.Reading) (api.Period, *query.Coverage, error) {
	found, err := reading.Coverage(ctx)
	if err != nil {
		return api.Period{}, nil, err
	}
	return describePeriod(reading.Scope, found), found, nil
}

func describePeriod(scope query.Scope, found *query.Coverage) api.Period {
	coverage := api.Coverage{
		Tally: tallyOf(found.Tally), Summary: fmt.Sprintf("%d of %d machines", found.Collected, found.Expected),
		Missing: []api.Missing{}, MissingOmitted: max(0, len(found.Missing)-maxMissing),
	}
	if found.ProvisionalFrom != 0 {
		coverage.ProvisionalFrom = instant(found.ProvisionalFrom)
	}
	for _, m := range found.Missing[coverage.MissingOmitted:] {
		coverage.Missing = append(coverage.Missing, api.Missing{
			App: m.App, Machine: m.Machine, From: instant(m.From), To: instant(m.To), Cause: m.Cause, KnownCollected: m.KnownCollected,
		})
	}
	return api.Period{From: instant(scope.From), To: instant(scope.To), Coverage: coverage}
}
