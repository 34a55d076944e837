package query_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
)

// A search is an expression's text, and its meaning in terms of the oracle.
type search struct {
	text  string
	holds func(app, resource string, f figures) bool
}

func (w *world) randomSearch(depth int) search {
	if depth == 0 || w.IntN(4) == 0 {
		return w.randomCondition()
	}
	a, b := w.randomSearch(depth-1), w.randomSearch(depth-1)
	return []search{
		{"not " + a.text, func(app, r string, f figures) bool { return !a.holds(app, r, f) }},
		{"(" + a.text + " and " + b.text + ")", func(app, r string, f figures) bool { return a.holds(app, r, f) && b.holds(app, r, f) }},
		{"(" + a.text + " OR " + b.text + ")", func(app, r string, f figures) bool { return a.holds(app, r, f) || b.holds(app, r, f) }},
	}[w.IntN(3)]
}

func (w *world) randomCondition() search {
	name, n := apps[w.IntN(len(apps))], w.Int64N(600)
	conditions := []search{
		{"app = " + name, func(app, _ string, _ figures) bool { return app == name }},
		{"app != " + name, func(app, _ string, _ figures) bool { return app != name }},
		{`resource in (a, "GET:/c", "a OR *:*")`, func(_, r string, _ figures) bool { return r == "a" || r == "GET:/c" }},
		{`resource ~ "get:/*"`, func(_, r string, _ figures) bool { return strings.HasPrefix(r, "GET:/") }},
		{"B", func(_, r string, _ figures) bool { return r == "b" }},
		{fmt.Sprint("pass > ", n*4), func(_, _ string, f figures) bool { return f.Pass > n*4 }},
		{fmt.Sprint("block <= ", n), func(_, _ string, f figures) bool { return f.Block <= n }},
		{fmt.Sprint("rt >= ", n+150), func(_, _ string, f figures) bool { return f.Success > 0 && f.TotalRT >= (n+150)*f.Success }},
		{fmt.Sprint("peak_pass < ", n/4), func(_, _ string, f figures) bool { return f.peak[0] < n/4 }},
	}
	return conditions[w.IntN(len(conditions))]
}

// checkSearches compares the results of random searches with the oracle.
func (q question) checkSearches(totals []query.Total) {
	logged := map[[2]string]figures{}
	for _, app := range apps {
		for _, resource := range resources[:3] {
			scope := q.reading.Scope
			if scope.App == "" || scope.App == app {
				scope.App = app
				logged[[2]string{app, resource}] = sum(q.lines(scope, resource))
			}
		}
	}
	for range 10 {
		s := q.randomSearch(3)
		parsed, err := expr.Parse(s.text)
		q.Must(err)
		var got, want []string
		for _, t := range totals {
			inScope := parsed.App == "" || parsed.App == t.App
			if inScope && parsed.Matches(&expr.Subject{App: t.App, Resource: t.Resource, Summary: t.Summary, Seconds: q.reading.Seconds()}) {
				got = append(got, t.App+" "+t.Resource)
			}
		}
		for name, f := range logged {
			if f.Lines > 0 && s.holds(name[0], name[1], f) {
				want = append(want, name[0]+" "+name[1])
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			q.t.Fatalf("%s: %s finds %q, want %q", q.name, s.text, got, want)
		}
	}
}
