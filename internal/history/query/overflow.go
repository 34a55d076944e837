package query

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// CauseOverflow is the cause for time in which calls of a requested resource may have been summed in the overflow row.
const CauseOverflow = "overflow"

// idPropagationDelay is how long after its registration a name's id is known to every worker.
const idPropagationDelay = registry.RefusalLifetime + 10*time.Second

// Search returns the totals that match. The names in an overflow row cannot be searched, so if that row is left
// out, its app's coverage becomes incomplete. A later query for series by name replaces that with a more exact
// check.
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

// withoutIDs returns the windows in which the app has an overflow row, and a requested resource had no id yet.
// It must run after the reading's first walk.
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
		end = min(max(end, record.Registered.Add(idPropagationDelay).Unix()), r.To)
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
