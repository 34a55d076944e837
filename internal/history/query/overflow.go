package query

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// CauseOverflow is time in which calls of a resource that was asked for may be in the overflow row.
const CauseOverflow = "overflow"

// idSpreads is how long after its registration a name has its id on every worker.
const idSpreads = registry.RefusalLifetime + 10*time.Second

// Search returns the totals that match. What an overflow row sums cannot be searched, so
// leaving one out makes its app incomplete, unless series are asked for next.
func (r *Reading) Search(totals []Total, matches func(Total) bool) []Total {
	return slices.DeleteFunc(totals, func(t Total) bool {
		match := matches(t)
		if !match && t.Resource == metric.OverflowName {
			r.unsearched = append(r.unsearched, t.App)
		}
		return !match
	})
}

// overflowed returns the gaps in which the answer may lack calls that are in an overflow row.
func (r *Reading) overflowed(ctx context.Context) (gaps []store.Gap, err error) {
	apps, lacking := r.unsearched, spans{r.windows()}
	if len(r.asked) > 0 {
		apps = []string{r.App}
		lacking, err = r.withoutIDs(ctx)
	}
	for _, app := range apps {
		for _, s := range lacking {
			gaps = append(gaps, store.Gap{App: app, From: s.from, To: s.to, Cause: CauseOverflow})
		}
	}
	return gaps, err
}

// withoutIDs returns the windows in which the app has an overflow row, while one of the
// resources that were asked for had no id. It needs the reading's runs to be known.
func (r *Reading) withoutIDs(ctx context.Context) (found spans, err error) {
	var keys []registry.Key
	for _, name := range r.asked {
		if name != "" {
			keys = append(keys, registry.Key{Kind: registry.Endpoint, Service: registry.ID(r.filter.App), Name: name})
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	records, err := r.dictionary.Read(ctx, keys...)
	end := r.From
	for _, record := range records {
		end = min(max(end, record.Registered.Add(idSpreads).Unix()), r.To)
	}
	// Before the minutes' horizon there are only whole hours.
	seconds := max(r.From, min(r.state.Minutes.Start(), ceil(end, hour)))
	for _, part := range []struct{ from, to, unit int64 }{{r.From, min(seconds, r.To), hour}, {seconds, end, 1}} {
		if err != nil || part.from >= part.to {
			continue
		}
		earlier := *r
		earlier.From, earlier.To = part.from, part.to
		err = walk{Reading: &earlier, unit: part.unit, rows: []metric.Resource{metric.Overflow}, visit: func(_ uint32, _ metric.Resource, second int64, _ *metric.Summary) {
			found = append(found, Scope{From: second, To: second + part.unit}.windows())
		}}.run(ctx)
	}
	return found.joined(), err
}
