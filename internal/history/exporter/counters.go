package exporter

import (
	"cmp"
	"context"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// measures are in the order of a rollup.Count.
var measures = [len(rollup.Count{})]struct {
	name, help string
	perUnit    float64
}{
	{"pass", "Calls that were let through", 1},
	{"block", "Calls that a rule of any kind rejected", 1},
	{"success", "Calls that finished, failed ones included", 1},
	{"exception", "Calls that failed", 1},
	{"response_seconds", "Response time of the calls that finished", 1000},
}

// A level is the metric families of apps, of inbound traffic or of resources: one family for each measure.
type level [len(measures)]family

func (p *page) level(name, help string) (l level) {
	for i, m := range measures {
		l[i] = p.family(dto.MetricType_COUNTER, name+"_"+m.name+"_total", m.help+", "+help)
	}
	return l
}

func (l level) add(of labels, count rollup.Count) {
	for i, f := range l {
		f.add(of, float64(count[i])/measures[i].perUnit)
	}
}

// addCounters adds the apps' counters. There is no series for the sum of the resources outside the top: it would
// fall or jump whenever the top changed.
func (s scrape) addCounters(ctx context.Context, p *page) error {
	// The progress is read first, so it is never ahead of the counters.
	state, err := rollup.ReadState(ctx, s.Store, store.BlockFilter{Epoch: s.dictionary.Epoch()})
	if err != nil {
		return err
	}
	all, err := rollup.ReadCounters(ctx, s.Store, s.dictionary.Epoch(), state.Through-metric.Window(shownFor/metric.WindowLength))
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b rollup.Counters) int { return cmp.Compare(a.App, b.App) })
	appIDs, tops := make([]uint32, len(all)), make([][]rollup.ResourceCount, len(all))
	var resourceIDs []metric.Resource
	for i, counters := range all {
		if tops[i], err = counters.Top(s.Resources); err != nil {
			return err
		}
		appIDs[i] = counters.App
		for _, r := range tops[i] {
			resourceIDs = append(resourceIDs, r.Resource)
		}
	}
	appNames, err := names.Apps(ctx, s.dictionary, appIDs...)
	if err != nil {
		return err
	}
	resourceNames, err := names.Resources(ctx, s.dictionary, resourceIDs...)
	if err != nil {
		return err
	}

	p.gauge("counted_timestamp_seconds", "Time up to which all apps are counted.").add(nil, float64(state.Through.Start()))
	var (
		counted  = p.gauge("app_counted_timestamp_seconds", "End of the app's last minute that is counted.")
		leftOut  = p.gauge("app_resources_left_out", "Resources that count in the app's totals but have no series.")
		app      = p.level("app", "over all of the app's resources.")
		inbound  = p.level("inbound", "of the app's inbound traffic.")
		resource = p.level("resource", "for the app's top resources.")
	)
	for i, counters := range all {
		of := ofApp(appNames[counters.App])
		counted.add(of, float64(counters.Through.Start()))
		leftOut.add(of, float64(counters.Resources-len(tops[i])))
		app.add(of, counters.Total[metric.AllResources])
		if count, logged := counters.Total[metric.InboundTotal]; logged {
			inbound.add(of, count)
		}
		for _, r := range tops[i] {
			resource.add(of.with("resource", shorten(resourceNames[r.Resource])), r.Count)
		}
	}
	return nil
}
